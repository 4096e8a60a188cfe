use std::sync::atomic::{AtomicI64, Ordering};

use serde::{Deserialize, Serialize};

use super::Text;

const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const DIGITS: usize = 13;
const RANDOM_BITS: u32 = 11;

/// The key of a stored row: the time in microseconds, then random bits, so that new rows sort last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id(pub i64);

impl Id {
    /// An id above every one that this process has made.
    pub fn fresh() -> Self {
        static LAST: AtomicI64 = AtomicI64::new(0);
        let drawn = jiff::Timestamp::now().as_microsecond() << RANDOM_BITS | fastrand::i64(0..1 << RANDOM_BITS);
        LAST.fetch_max(drawn, Ordering::Relaxed);
        Self(LAST.fetch_add(1, Ordering::Relaxed))
    }

    pub fn as_run(self) -> Text {
        self.spell("run_")
    }

    pub fn as_record(self) -> Text {
        self.spell("rec_")
    }

    pub fn of_run(text: &str) -> Option<Self> {
        Self::read(text.strip_prefix("run_")?)
    }

    pub fn of_record(text: &str) -> Option<Self> {
        Self::read(text.strip_prefix("rec_")?)
    }

    pub fn spell(self, prefix: &str) -> Text {
        let mut text = Text::new(prefix);
        text.extend((0..DIGITS).rev().map(|place| char::from(ALPHABET[(self.0 >> (5 * place)) as usize & 31])));
        text
    }

    fn read(digits: &str) -> Option<Self> {
        let add =
            |sum: i64, digit: u8| sum.checked_mul(32)?.checked_add(ALPHABET.iter().position(|d| *d == digit)? as i64);
        digits.bytes().try_fold(0, add).filter(|_| digits.len() == DIGITS).map(Self)
    }
}
