//! Counting each file that objects share once.

use std::collections::HashMap;

use crate::id::hash::Digest;
use crate::{ObjectId, Store};

/// The store's distinct files by number, so that a sum over many of them hashes nothing.
#[derive(Default)]
pub(super) struct Files {
    numbers: HashMap<Digest, usize>,
    of_object: HashMap<ObjectId, Vec<usize>>,
    tallies: Vec<Tally>,
    sums: usize,
}

struct Tally {
    size: u64,
    /// The last sum that counted it.
    sum: usize,
}

impl Files {
    /// Calls `each` with the number and size of each distinct file of these objects.
    pub fn visit<'a>(
        &mut self,
        store: &Store,
        ids: impl IntoIterator<Item = &'a ObjectId>,
        mut each: impl FnMut(usize, u64),
    ) {
        self.sums += 1;
        for id in ids {
            if !self.of_object.contains_key(id) {
                self.learn(store, id);
            }
            for number in &self.of_object[id] {
                let tally = &mut self.tallies[*number];
                if std::mem::replace(&mut tally.sum, self.sums) != self.sums {
                    each(*number, tally.size);
                }
            }
        }
    }

    pub fn learn(&mut self, store: &Store, id: &ObjectId) {
        // `verify` reports a manifest that cannot be read.
        let manifest = store.manifest(id);
        let files = manifest.iter().flat_map(|manifest| manifest.files());
        let numbers = files.map(|(_, file)| {
            *self
                .numbers
                .entry(file.sharing_key(id.hash))
                .or_insert_with(|| {
                    self.tallies.push(Tally {
                        size: file.size,
                        sum: 0,
                    });
                    self.tallies.len() - 1
                })
        });
        let numbers = numbers.collect();
        self.of_object.insert(id.clone(), numbers);
    }
}
