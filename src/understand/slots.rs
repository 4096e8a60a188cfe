pub fn find_slots(_: &str, _: &crate::compile::Flow, _: &crate::compile::App, _: super::Hearing) -> crate::value::Map {
    Default::default()
}
