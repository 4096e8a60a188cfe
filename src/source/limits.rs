//! The stated limits. `docs/limits.md` lists them for users.

const KIB: usize = 1024;
const MIB: usize = KIB * KIB;

pub const YAML_BYTES: usize = 2 * MIB;
pub const DEPTH: usize = 64;
/// What all the aliases of one file may expand to.
pub const ALIAS_BYTES: usize = 2 * MIB;
pub const BUNDLE_BYTES: usize = 64 * MIB;
pub const REPLY_BYTES: usize = 16 * KIB;
/// A tool response, an upload, or what one template produces.
pub const PAYLOAD_BYTES: usize = 8 * MIB;
pub const STEPS_PER_TURN: usize = 10_000;
pub const NESTED_CALLS: u32 = 16;
pub const EVENT_DEPTH: u32 = 8;
pub const EVENT_RUNS: i64 = 1_000;
pub const NAME_BYTES: usize = 200;

/// A limit as the manual writes it: `2 MiB`.
pub fn size(bytes: usize) -> String {
    if bytes >= MIB { format!("{} MiB", bytes / MIB) } else { format!("{} KiB", bytes / KIB) }
}
