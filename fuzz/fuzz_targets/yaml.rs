//! Any bytes as a flow file, through the YAML tree and every rule.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let checked = askflow::validate(&[askflow_fuzz::flow_file(bytes)], &Default::default());
    checked.iter().flat_map(|checked| &checked.findings).for_each(|finding| drop(finding.to_string()));
});
