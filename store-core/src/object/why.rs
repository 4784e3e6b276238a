//! Why one object refers to another.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rayon::prelude::*;

use crate::tree::manifest::Node;
use crate::tree::scan::{self, Scanner};
use crate::{IoContext, ObjectId, Result, Store, TreePath};

impl Store {
    /// A shortest chain of references from `top` to an object that passes `test`.
    pub fn chain(
        &self,
        top: &ObjectId,
        test: impl Fn(&ObjectId) -> bool,
    ) -> Result<Option<Vec<ObjectId>>> {
        let mut through: BTreeMap<ObjectId, ObjectId> = BTreeMap::new();
        let mut waiting = VecDeque::from([top.clone()]);
        while let Some(id) = waiting.pop_front() {
            if test(&id) {
                let upwards = std::iter::successors(Some(id), |id| through.get(id).cloned());
                return Ok(Some(
                    upwards.collect::<Vec<_>>().into_iter().rev().collect(),
                ));
            }
            for reference in self.object_record(&id)?.references {
                through.entry(reference).or_insert_with_key(|reference| {
                    waiting.push_back(reference.clone());
                    id.clone()
                });
            }
        }
        Ok(None)
    }

    /// The files and links of `id` that mention `reference`.
    pub fn mentions(&self, id: &ObjectId, reference: &ObjectId) -> Result<Vec<TreePath>> {
        let sought = BTreeSet::from([reference.clone()]);
        let scanner = Scanner::new(&sought);
        let mentions = |(path, node): (TreePath, Node)| {
            let found = match node {
                Node::Directory => BTreeSet::new(),
                Node::Symlink(target) => scanner.search(&target, 0).objects,
                Node::File(_) => {
                    let file = path.under(&self.path(id));
                    scan::read_file(&file, Some(&scanner))
                        .doing("read", file)?
                        .1
                }
            };
            Ok((!found.is_empty()).then_some(path))
        };
        let entries = self.manifest(id)?.entries.into_par_iter();
        entries
            .map(mentions)
            .filter_map(Result::transpose)
            .collect()
    }
}
