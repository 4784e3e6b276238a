//! The files that make a target need a dependency at run time.

use std::collections::BTreeSet;

use rstore_core::{ObjectId, Store, TreePath};

use crate::Targets;
use crate::error::{Error, Result};

pub enum Dependency {
    /// Any object of this name.
    Named(String),
    Exactly(Box<Targets>),
}

/// One link of a chain of references.
pub struct Mention {
    pub from: ObjectId,
    pub to: ObjectId,
    pub files: Vec<TreePath>,
}

/// A shortest chain from the first of `targets`.
pub fn why(store: &Store, targets: &Targets, dependency: &Dependency) -> Result<Vec<Mention>> {
    // A mistyped hash has no record.
    let object =
        |of: &Targets| -> Result<ObjectId> { Ok(store.object_record(&of.objects(store)?[0])?.id) };
    let (target, top) = (&targets.list[0].typed, object(targets)?);
    let (name, exact) = match dependency {
        Dependency::Named(name) => (name, None),
        Dependency::Exactly(it) => (&it.list[0].typed, Some(object(it)?)),
    };
    let is_sought = |id: &ObjectId| {
        exact
            .as_ref()
            .map_or(id.name.as_str() == name, |it| it == id)
    };
    if let Some(chain) = store.chain(&top, is_sought)? {
        let mention = |pair: &[ObjectId]| {
            Ok(Mention {
                from: pair[0].clone(),
                to: pair[1].clone(),
                files: store.mentions(&pair[0], &pair[1])?,
            })
        };
        return chain.windows(2).map(mention).collect();
    }
    let mut inputs = targets.graph.in_order(&targets.derivations()).into_iter();
    if exact.is_some()
        || inputs.any(|drv| targets.graph[drv].name.as_str() == name)
        || store.objects()?.iter().any(is_sought)
    {
        return Err(Error::failed(
            format!("{target} does not need {name} at run time"),
            "`rstore info` lists its closure, and `rstore graph` what it is built from",
        ));
    }
    let closure = store.closure([&top])?;
    let names = BTreeSet::from_iter(closure.iter().map(|id| id.name.as_str()));
    Err(Error::wrong_request(
        format!("nothing in the store, or that {target} is built from, is named {name:?}"),
        format!("its closure holds: {}", Vec::from_iter(names).join(", ")),
    ))
}
