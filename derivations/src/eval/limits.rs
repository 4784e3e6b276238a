//! How much one evaluation may use.

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub steps: u64,
    pub heap: usize,
    pub derivations: usize,
}

pub(crate) const LIMITS: Limits = Limits {
    steps: 50_000_000,
    heap: 1 << 30,
    derivations: 200_000,
};

pub(crate) const MAX_DEPTH: usize = 200;

/// Starlark's own, for comparing values. It neither names it nor lets it be set.
pub(crate) const MAX_VALUE_DEPTH: usize = if cfg!(debug_assertions) { 200 } else { 3000 };

impl Limits {
    pub fn heap_in_words(&self) -> String {
        let size = bytesize::ByteSize(self.heap as u64);
        format!("{size} ({} bytes)", self.heap)
    }
}
