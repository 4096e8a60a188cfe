//! The stored form of snapshots and log entries: a format byte, the JSON's length, and the JSON as an LZ4 block.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Result, StoreError};

const PACKED: u8 = 1;

/// What snapshots and log entries have in common, so that a short one compresses too. Stored data refers to these
/// bytes by position: a change needs a new [`PACKED`].
const DICTIONARY: &str = concat!(
    r#"{"id":,"flow":"","identity":{"role":"staff","name":"identity":{"role":"customer","name":""},"status":"comple"#,
    r#"ted","seq":1,"launched":true,"committed":["create "update "]}"status":"waiting","seq":,"launched":true,"fram"#,
    r#"es":[{"at":"","vars":{"":{"v":null,"s":"tool","f":"","dropped":true},"":{"v":"","s":"answer","f":"ask_","a":"#,
    r#"[""],"p":["ask_"]}},"wait":{"id":"wait_","kind":{"question":{"field":"","text":"","kind":"string","purpose":"#,
    r#""step","choices":[{"v":"~rrec_","l":"","i":{"id":"rec_","name":"","status":"","person_id":"","created_at":"~"#,
    r#"i1","version":1}},{"v":"}}},"trail":[{"step":"ask_","undo":{"":null}},{"step":"","undo":{}}]}],"steps":"even"#,
    r#"ts":[[null,"run.started",{"flow":"","inputs":{}}],["","message",{"text":"."}],["","run.completed",{"output":"#,
    r#"null}]],"steps":[["","tool.called",{"tool":"entity..create","params":{".update","params":{"id":"rec_.list",""#,
    r#"params":{"filter":{"status":""},"limit":},"sources":{"filter.":{"source":"pick","trusted":false,"from":"":{""#,
    r#"source":"constant","trusted":true},"":{"source":"answer","trusted":false,"from":"ask_"},"limit":{"source":"l"#,
    r#"iteral","trusted":true}},"stripped":[],"omitted":[]}],["","ask",{"field":"date","text":"","type":"choice","c"#,
    r#"hoices":[{"value":"T00:00:00Z","label":""},{"value":"rec_","label":"","description":""}],"suggested":null,"e"#,
    r#"rror":null,"note":"Only the first  are shown; there are more."}],"optional":true}],?","type":"string","choic"#,
    r#"es":[],"suggested":null,"error":null}],[null,"run.waiting",{"reason":"question","waits":[{"id":"wait_3","rea"#,
    r#"son":"question","step":"ask_"}]}]],"steps":[["ask_","done",1],["","waiting",1]]}{"at":"20Z","events":[["ask_"#,
    r#"","answer",{"field":"time","value":""#,
);

pub fn pack(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(4096);
    serde_json::to_writer(&mut json, value).expect("stored types have text keys, so they serialize");
    let mut packed = lz4_flex::block::compress_prepend_size_with_dict(&json, DICTIONARY.as_bytes());
    packed.insert(0, PACKED);
    packed
}

pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    let damaged = |why: &dyn ToString| StoreError::Damaged(why.to_string());
    let block = packed.strip_prefix(&[PACKED]).ok_or(StoreError::Newer("this run"))?;
    // LZ4 shrinks nothing below a 255th, so a greater length is damage, and must not be allocated.
    if lz4_flex::block::uncompressed_size(block).is_ok_and(|(length, rest)| length / 256 > rest.len()) {
        return Err(damaged(&"a run has an impossible length"));
    }
    let json = lz4_flex::block::decompress_size_prepended_with_dict(block, DICTIONARY.as_bytes())
        .map_err(|why| damaged(&why))?;
    // The values inside were within the depth limit when they came in, but the snapshot nests them further.
    let mut reader = serde_json::Deserializer::from_str(std::str::from_utf8(&json).map_err(|why| damaged(&why))?);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader).map_err(|why| damaged(&why))
}
