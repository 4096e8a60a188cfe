use super::Outcome;
use crate::compile::diagram::escaped;

pub fn junit(outcomes: &[Outcome]) -> String {
    let xml = |text: &str| escaped(text, "&#");
    let case = |outcome: &Outcome| {
        let failure = outcome
            .failure
            .iter()
            .map(|why| format!(r#"<failure message="{}">{}</failure>"#, xml(why), xml(&outcome.transcript.join("\n"))));
        let Outcome { name, file, line, seconds, .. } = outcome;
        format!(
            r#"    <testcase name="{}" classname="{1}" file="{1}" line="{line}" time="{seconds:.3}">{2}</testcase>"#,
            xml(name),
            xml(file),
            failure.collect::<String>()
        )
    };
    let (failures, cases) = (
        outcomes.iter().filter(|outcome| outcome.failure.is_some()).count(),
        outcomes.iter().map(case).collect::<Vec<_>>(),
    );
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"askflow\" tests=\"{}\" failures=\"{failures}\" errors=\"0\">\n{}\n  </testsuite>\n</testsuites>\n",
        outcomes.len(),
        cases.join("\n")
    )
}
