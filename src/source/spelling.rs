//! "Did you mean" hints.

/// The candidate that `word` most likely misspells.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = if word.len() <= 4 { 1 } else { 2 };
    let lower = word.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| *candidate != word && candidate.len().abs_diff(word.len()) <= allowed && word.len() <= 80)
        .map(|candidate| (strsim::osa_distance(&lower, candidate), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// Names the likely word, or else lists some of the known ones.
pub fn hint<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const COMPARED: usize = 500;
    const LISTED: usize = 20;
    let known: Vec<&str> =
        candidates.into_iter().take(COMPARED).collect::<indexmap::IndexSet<_>>().into_iter().collect();
    match nearest(word, known.iter().copied()) {
        Some(likely) => format!("did you mean `{likely}`?"),
        None if known.is_empty() => "none is declared".to_owned(),
        None if known.len() > LISTED => format!("known: {}, ...", known[..LISTED].join(", ")),
        None => format!("known: {}", known.join(", ")),
    }
}
