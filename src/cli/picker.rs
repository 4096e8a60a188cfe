//! A list to pick from with the arrow keys. Typing narrows it, and what is typed can be sent as it stands.

use std::collections::BTreeSet;

use console::{Key, Style, Term, truncate_str};

use crate::value::simplified;

const ROWS: usize = 12;

pub enum Picking {
    These(Vec<usize>),
    Typed(String),
    /// Ctrl-C or Ctrl-D.
    Left,
}

pub struct Picker<'a> {
    labels: &'a [String],
    multiple: bool,
    typed: String,
    /// The labels that fit what is typed.
    shown: Vec<usize>,
    /// A place in `shown`. With none, Enter sends what is typed.
    cursor: Option<usize>,
    marked: BTreeSet<usize>,
}

impl<'a> Picker<'a> {
    pub fn new(labels: &'a [String], first: usize, multiple: bool) -> Self {
        let shown = (0..labels.len()).collect();
        Self { labels, multiple, typed: String::new(), shown, cursor: Some(first), marked: BTreeSet::new() }
    }

    pub fn ask(mut self) -> std::io::Result<Picking> {
        super::out::flush();
        let term = Term::stdout();
        loop {
            let (height, width) = term.size();
            let lines = self.lines(ROWS.min(usize::from(height).saturating_sub(3)).max(1));
            let cut = |line: &String| truncate_str(line, usize::from(width).saturating_sub(1), "…").into_owned();
            term.write_str(&lines.iter().map(cut).collect::<Vec<_>>().join("\n"))?;
            let key = term.read_key_raw()?;
            term.clear_line().and_then(|()| term.clear_last_lines(lines.len() - 1))?;
            if let Some(picking) = self.press(key) {
                return Ok(picking);
            }
        }
    }

    fn lines(&self, rows: usize) -> Vec<String> {
        let top = (self.cursor.unwrap_or(0) + 1).saturating_sub(rows);
        let row = |(place, index): (usize, &usize)| {
            let mark = if self.marked.contains(index) { "[x] " } else { "[ ] " };
            let label = format!("{}{}", if self.multiple { mark } else { "" }, self.labels[*index]);
            if self.cursor == Some(place) {
                Style::new().cyan().apply_to(format!("❯ {label}")).to_string()
            } else {
                format!("  {label}")
            }
        };
        let more = self.shown.len().saturating_sub(top + rows);
        let hint = match (more, self.cursor) {
            (_, None) => "Enter sends what you typed".to_owned(),
            (1.., _) => format!("{more} more; type to narrow"),
            _ if self.multiple => "Space marks, Enter sends".to_owned(),
            _ => "Arrows and Enter, or type".to_owned(),
        };
        let below = [Style::new().dim().apply_to(format!("  {hint}")).to_string(), format!("> {}", self.typed)];
        self.shown.iter().enumerate().skip(top).take(rows).map(row).chain(below).collect()
    }

    fn press(&mut self, key: Key) -> Option<Picking> {
        let (count, under) = (self.shown.len(), self.cursor.and_then(|place| self.shown.get(place).copied()));
        match key {
            Key::CtrlC | Key::Char('\u{4}') => return Some(Picking::Left),
            Key::Enter if !self.marked.is_empty() => {
                return Some(Picking::These(self.marked.iter().copied().collect()));
            }
            Key::Enter => {
                return Some(under.map_or(Picking::Typed(self.typed.clone()), |index| Picking::These(vec![index])));
            }
            Key::ArrowDown | Key::Tab if count > 0 => {
                self.cursor = Some(self.cursor.map_or(0, |place| (place + 1) % count))
            }
            Key::ArrowUp | Key::BackTab if count > 0 => {
                self.cursor = Some((self.cursor.unwrap_or(0) + count - 1) % count)
            }
            Key::Char(' ')
                if self.multiple
                    && self.typed.is_empty()
                    && let Some(index) = under =>
            {
                self.marked = &self.marked ^ &BTreeSet::from([index]);
            }
            Key::Escape | Key::Char('\u{15}') => self.retype(String::clear),
            Key::Backspace => self.retype(|typed| _ = typed.pop()),
            Key::Char(letter) if !letter.is_control() => self.retype(|typed| typed.push(letter)),
            _ => {}
        }
        None
    }

    /// Each typed word must start a word of the label. Only a sole match is picked by Enter alone.
    fn retype(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.typed);
        let typed = simplified(&self.typed);
        let fits = |index: &usize| {
            let label = simplified(&self.labels[*index]);
            typed.split_whitespace().all(|start| label.split_whitespace().any(|word| word.starts_with(start)))
        };
        self.shown = (0..self.labels.len()).filter(fits).collect();
        self.cursor = (typed.is_empty() || self.shown.len() == 1 && typed.contains(char::is_alphabetic)).then_some(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn enter_picks_a_sole_match_and_otherwise_sends_what_was_typed() {
        let labels = ["12:00", "14:00", "Dr Rao", "Dr Okafor"].map(str::to_owned);
        let after = |text: &str| {
            let mut picker = Picker::new(&labels, 0, false);
            match text.chars().map(Key::Char).chain([Key::Enter]).find_map(|key| picker.press(key)) {
                Some(Picking::These(found)) => labels[found[0]].clone(),
                Some(Picking::Typed(text)) => format!("typed {text}"),
                _ => String::new(),
            }
        };
        assert_eq!(
            ["", "ra", "2:00", "dr", "back"].map(after),
            ["12:00", "Dr Rao", "typed 2:00", "typed dr", "typed back"]
        );
    }
}
