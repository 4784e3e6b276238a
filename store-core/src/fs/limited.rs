//! A reader that fails past a limit, where `Read::take` would end as if that were all.

use std::io::{self, Read};

pub struct Limited<R> {
    input: R,
    left: u64,
    refusal: String,
}

impl<R: Read> Limited<R> {
    /// `refusal` should name the limit.
    pub fn new(input: R, limit: u64, refusal: String) -> Self {
        Self {
            input,
            left: limit,
            refusal,
        }
    }
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        let left = self.left.checked_sub(count as u64);
        self.left = left.ok_or_else(|| io::Error::other(self.refusal.clone()))?;
        Ok(count)
    }
}

#[test]
fn the_limit_itself_is_allowed() {
    let read = |limit| io::read_to_string(Limited::new(&b"four"[..], limit, "too long".into()));
    assert_eq!(read(4).unwrap(), "four");
    assert_eq!(read(3).unwrap_err().to_string(), "too long");
}
