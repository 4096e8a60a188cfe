//! Delimited text with its line endings made plain, and its quotes checked.
//!
//! The `csv` crate reads a stray quote as the start of a cell that swallows the rows below, and counts only `\n`.

use std::io::{Error, Read, Result};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    CellStart,
    Bare,
    Quoted,
    /// A quote inside quotes: it ends them, unless another follows.
    Closing,
    /// After a `\r` that ended a row.
    Returned,
}

pub struct Checked<R> {
    text: std::io::Chain<R, &'static [u8]>,
    delimiter: u8,
    place: Place,
    line: u64,
    /// The line on which the current quotes opened.
    opened: u64,
}

impl<R: Read> Checked<R> {
    /// Every row of what it gives ends in `\n`.
    pub fn new(text: R, delimiter: u8) -> Self {
        Self { text: text.chain(&b"\n"[..]), delimiter, place: Place::CellStart, line: 1, opened: 0 }
    }

    fn stray(&self) -> Error {
        Error::other(format!("row {}: a quote is not closed where its cell ends", self.opened))
    }

    /// The byte to pass on for this one.
    fn take(&mut self, byte: u8) -> Result<Option<u8>> {
        let before = self.place;
        self.place = match (before, byte) {
            (Place::Quoted, b'"') => Place::Closing,
            (Place::Quoted, _) | (Place::Closing, b'"') => Place::Quoted,
            (Place::CellStart | Place::Returned, b'"') => {
                self.opened = self.line;
                Place::Quoted
            }
            (_, b'\r') => Place::Returned,
            _ if byte == b'\n' || byte == self.delimiter => Place::CellStart,
            (Place::Closing, _) if self.line > self.opened => return Err(self.stray()),
            _ => Place::Bare,
        };
        let kept = if self.place == Place::Returned { b'\n' } else { byte };
        let kept = Some(kept).filter(|_| (before, byte) != (Place::Returned, b'\n'));
        self.line += u64::from(kept == Some(b'\n'));
        Ok(kept)
    }
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        loop {
            let (read, mut kept) = (self.text.read(buffer)?, 0);
            for at in 0..read {
                if let Some(byte) = self.take(buffer[at])? {
                    (buffer[kept], kept) = (byte, kept + 1);
                }
            }
            match (read, kept) {
                (0, _) if self.place == Place::Quoted => return Err(self.stray()),
                (1.., 0) => {}
                _ => return Ok(kept),
            }
        }
    }
}
