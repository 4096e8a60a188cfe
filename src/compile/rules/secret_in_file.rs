use super::{Findings, Level, Program, Rule};
use crate::source::Span;

pub const RULE: Rule = Rule {
    program: Some(check),
    ..Rule::named("secret-in-file", "A file holds what looks like a key, token or password.")
};

const PREFIXES: [&str; 14] = [
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "whsec_",
    "sk-",
    "ghp_",
    "gho_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "shpat_",
    "AKIA",
    "AIza",
];
const KEY_ENDINGS: [&str; 8] =
    ["secret", "password", "token", "api_key", "apikey", "secret_key", "access_key", "authorization"];

fn check(findings: &mut Findings, program: &Program) {
    for file in program.files.values() {
        let mut start = 0;
        for line in file.text().split('\n') {
            if holds_secret(line) {
                let help = "remove it; the operator binds a secret with `askflow apps configure --secret-env`";
                let indent = line.len() - line.trim_start().len();
                findings.add(
                    Level::Warning,
                    file,
                    Span::from(start + indent..start + line.len()),
                    "this looks like a secret",
                    help,
                );
            }
            start += line.len() + 1;
        }
    }
}

fn is_random(word: &str, least: usize) -> bool {
    word.len() >= least
        && word.bytes().any(|byte| byte.is_ascii_digit())
        && word.bytes().any(|byte| byte.is_ascii_alphabetic())
}

fn holds_secret(line: &str) -> bool {
    let by_prefix = || {
        let mut words = line.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"_-".contains(byte));
        words.any(|word| word.len() >= 18 && PREFIXES.iter().any(|prefix| word.starts_with(prefix.as_bytes())))
    };
    let by_key = || {
        let Some((key, value)) = line.split_once([':', '=']) else { return false };
        let value = value.trim().trim_matches(['"', '\'']).trim_start_matches("$literal:");
        let value = value.strip_prefix("Bearer ").or(value.strip_prefix("Basic ")).unwrap_or(value);
        is_random(value, 8) && !value.contains([' ', '{', '$']) && !value.contains("://") && {
            let key = key.trim().trim_matches(['"', '\'']).to_lowercase().replace('-', "_");
            KEY_ENDINGS.iter().any(|ending| key.ends_with(ending))
        }
    };
    line.len() > 12 && (by_prefix() || by_key() || line.contains("PRIVATE KEY-----"))
}
