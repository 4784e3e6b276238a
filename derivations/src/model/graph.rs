//! Derivations by their hashes. A hash covers its inputs' hashes, so there can be no cycle.

use std::collections::{HashMap, HashSet};
use std::ops::Index;

use rstore_core::DerivationHash;

use crate::{Derivation, Error};

#[derive(Debug, Default)]
pub struct Graph(HashMap<DerivationHash, Derivation>);

impl Graph {
    pub(crate) fn insert(&mut self, derivation: Derivation) -> DerivationHash {
        let hash = DerivationHash::of(&derivation);
        self.0.entry(hash).or_insert(derivation);
        hash
    }

    /// Stops any plan that needs this derivation.
    pub(crate) fn refuse(&mut self, hash: DerivationHash, reason: String, hint: &str) {
        if let Some(derivation) = self.0.get_mut(&hash) {
            derivation.refusal = Some((reason, Some(hint.to_owned())));
        }
    }

    pub fn contains(&self, hash: DerivationHash) -> bool {
        self.0.contains_key(&hash)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub fn absorb(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The targets and all below them, each after its inputs.
    pub fn in_order(&self, targets: &[DerivationHash]) -> Vec<DerivationHash> {
        let mut order = Vec::new();
        let mut seen = HashSet::new();
        // No recursion: a chain of derivations may be deeper than the stack.
        let mut stack: Vec<(DerivationHash, bool)> =
            targets.iter().rev().map(|t| (*t, false)).collect();
        while let Some((hash, expanded)) = stack.pop() {
            if expanded {
                order.push(hash);
            } else if seen.insert(hash) {
                stack.push((hash, true));
                stack.extend(self[hash].inputs().into_iter().map(|input| (input, false)));
            }
        }
        order
    }

    /// Each target, after the inputs that its `meta` names as `parts`.
    pub fn with_parts(&self, targets: &[DerivationHash]) -> Vec<DerivationHash> {
        let mut all = Vec::new();
        for &target in targets {
            let names = self[target].meta.get("parts").map_or("", String::as_str);
            let is_part =
                |it: &DerivationHash| names.split(' ').any(|name| self[*it].name.as_str() == name);
            all.extend(self[target].build_inputs().into_iter().filter(is_part));
            all.push(target);
        }
        all
    }

    /// Fails if anything that the targets need cannot be built, naming the topmost.
    pub fn admit(&self, targets: &[DerivationHash]) -> Result<(), Error> {
        for hash in self.in_order(targets).into_iter().rev() {
            if let Some((reason, hint)) = self[hash].refusal.clone() {
                let name = self[hash].name.clone();
                return Err(Error::Refused { name, reason, hint });
            }
        }
        Ok(())
    }
}

impl Index<DerivationHash> for Graph {
    type Output = Derivation;

    fn index(&self, hash: DerivationHash) -> &Derivation {
        &self.0[&hash]
    }
}
