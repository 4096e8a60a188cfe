//! A module of `src/lib.rs` uses only those declared above it.

mod common;

#[test]
fn no_module_uses_a_later_one() {
    let root = std::fs::read_to_string(common::repo("src/lib.rs")).unwrap();
    let order: Vec<_> = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    assert!(order.len() > 10);
    for (index, module) in order.iter().enumerate() {
        for file in walkdir::WalkDir::new(common::repo("src").join(module)).into_iter().flatten() {
            let source = std::fs::read_to_string(file.path()).unwrap_or_default();
            for later in &order[index + 1..] {
                assert!(!source.contains(&format!("crate::{later}::")), "{} uses {later}", file.path().display());
            }
        }
    }
}
