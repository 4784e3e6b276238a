//! Generations as they travel between stores: alone, and as a release.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Error, Generation, Member, ObjectId, Result, StoreName};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub name: StoreName,
    /// It only grows, so that an old record cannot pass for a new one.
    pub sequence: u64,
    pub created: u64,
    /// The profile that it was made from.
    pub profile: StoreName,
    /// For nodes in none of `partitions`.
    pub default: Prefix,
    pub partitions: BTreeMap<String, Prefix>,
}

/// One generation. Its object's hash covers its whole closure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    pub object: ObjectId,
    pub members: Vec<Member>,
}

impl From<Generation> for Prefix {
    fn from(
        Generation {
            object, members, ..
        }: Generation,
    ) -> Self {
        Self { object, members }
    }
}

impl Prefix {
    /// The generation, and the recipes that it keeps.
    pub fn objects(&self) -> BTreeSet<ObjectId> {
        let recipes = self.members.iter().flat_map(|member| member.recipe.clone());
        let recipes = recipes.map(|recipe| recipe.object);
        recipes.chain([self.object.clone()]).collect()
    }
}

impl Release {
    pub(crate) fn prefixes(&self) -> impl Iterator<Item = &Prefix> {
        self.partitions.values().chain([&self.default])
    }

    pub(crate) fn objects(&self) -> BTreeSet<ObjectId> {
        self.prefixes().flat_map(Prefix::objects).collect()
    }

    /// What a node in these partitions gets.
    pub fn prefix_for(&self, partitions: &[String]) -> Result<&Prefix> {
        let mut mapped = partitions
            .iter()
            .filter_map(|name| self.partitions.get_key_value(name));
        let Some((first, prefix)) = mapped.next() else {
            return Ok(&self.default);
        };
        match mapped.find(|(_, other)| other.object != prefix.object) {
            None => Ok(prefix),
            Some((second, _)) => Err(Error::NotThere {
                problem: format!(
                    "{} has one build for {first} and another for {second}, and the node is in both",
                    self.name
                ),
                hint: "release it again with only one of the two mapped".to_owned(),
            }),
        }
    }
}
