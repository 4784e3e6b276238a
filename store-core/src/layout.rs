//! Where everything lies in a store. No path in a store is joined outside this module.

use std::path::{Path, PathBuf};

use crate::{BuildKey, CheckKey, ObjectId, StoreName};

#[derive(Clone, Debug)]
pub struct Layout {
    root: PathBuf,
}

impl Layout {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether there is a store here.
    pub fn is_made(&self) -> bool {
        self.format().exists()
    }

    pub fn config(&self) -> PathBuf {
        self.root.join("config.toml")
    }

    /// The number of the group that works in the store, if one does.
    pub(crate) fn group(&self) -> PathBuf {
        self.root.join("group")
    }

    /// All that a store makes at its top, but for its `format`.
    pub(crate) fn top_level(&self) -> impl Iterator<Item = PathBuf> {
        let names = "compiler-cache downloads generations group index.sqlite jobs last lock \
            logical logs manifests profiles provenance realisations records releases roots store work";
        names.split(' ').map(|name| self.root.join(name))
    }

    pub fn objects(&self) -> PathBuf {
        self.root.join("store")
    }

    pub fn object(&self, id: &ObjectId) -> PathBuf {
        self.objects().join(id.to_string())
    }

    /// Pinned files, by SHA-256, before they become objects or are unpacked into one.
    pub fn downloads(&self) -> PathBuf {
        self.root.join("downloads")
    }

    pub fn work(&self) -> PathBuf {
        self.root.join("work")
    }

    pub fn compiler_cache(&self, name: &StoreName) -> PathBuf {
        self.compiler_caches().join(name.as_str())
    }

    pub(crate) fn compiler_caches(&self) -> PathBuf {
        self.root.join("compiler-cache")
    }

    /// The link that users name. It leads to the current generation's link.
    pub fn profile(&self, name: &StoreName) -> PathBuf {
        self.profiles().join(name.as_str())
    }

    pub(crate) fn profiles(&self) -> PathBuf {
        self.root.join("profiles")
    }

    pub(crate) fn all_generations(&self) -> PathBuf {
        self.root.join("generations")
    }

    pub(crate) fn generations(&self, name: &StoreName) -> PathBuf {
        self.all_generations().join(name.as_str())
    }

    /// A link to the generation's object, until it is retired.
    pub(crate) fn generation(&self, name: &StoreName, number: u32) -> PathBuf {
        self.generations(name).join(number.to_string())
    }

    pub(crate) fn generation_record(&self, name: &StoreName, number: u32) -> PathBuf {
        self.generation(name, number).with_extension("json")
    }

    pub(crate) fn module_settings(&self, name: &StoreName) -> PathBuf {
        self.generations(name).join("modules.json")
    }

    /// A release that has been fetched and tried, and that the profile may switch to.
    pub(crate) fn staged(&self, name: &StoreName) -> PathBuf {
        self.generations(name).join("staged.json")
    }

    /// The last sequence number that this store gave a release.
    pub(crate) fn published(&self, release: &StoreName) -> PathBuf {
        self.root.join("releases").join(release.as_str())
    }

    pub fn submissions(&self) -> PathBuf {
        self.root.join("jobs")
    }

    /// The record, journals and output of one build's Slurm jobs.
    pub fn submission(&self, name: &StoreName) -> PathBuf {
        self.submissions().join(name.as_str())
    }

    pub fn build_log(&self, name: &StoreName, key: BuildKey) -> PathBuf {
        self.logs_of(name).join(format!("{key}.log"))
    }

    pub fn check_log(&self, name: &StoreName, key: CheckKey) -> PathBuf {
        self.logs_of(name).join(format!("{key}.check.log"))
    }

    pub fn logs_of(&self, name: &StoreName) -> PathBuf {
        self.logs().join(name.as_str())
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.root.join("logs")
    }

    pub(crate) fn format(&self) -> PathBuf {
        self.root.join("format")
    }

    pub(crate) fn lock(&self) -> PathBuf {
        self.root.join("lock")
    }

    pub(crate) fn index(&self) -> PathBuf {
        self.root.join("index.sqlite")
    }

    pub(crate) fn twins(&self) -> PathBuf {
        self.root.join("logical")
    }

    pub(crate) fn twin(&self, id: &ObjectId) -> PathBuf {
        self.twins().join(id.to_string())
    }

    pub(crate) fn manifest(&self, id: &ObjectId) -> PathBuf {
        self.root.join("manifests").join(id.to_string())
    }

    pub(crate) fn object_record(&self, id: &ObjectId) -> PathBuf {
        self.root.join("records/objects").join(id.to_string())
    }

    /// Those whose files are written under a temporary name, and never collected.
    pub(crate) fn record_folders(&self) -> [PathBuf; 5] {
        [
            "manifests",
            "records/objects",
            "records/builds",
            "records/checks",
            "last",
        ]
        .map(|name| self.root.join(name))
    }

    /// The folders that say what has been built and checked.
    pub(crate) fn build_knowledge(&self) -> [PathBuf; 3] {
        ["records", "provenance", "realisations"].map(|name| self.root.join(name))
    }

    pub(crate) fn build_records(&self) -> PathBuf {
        self.root.join("records/builds")
    }

    pub(crate) fn build_record(&self, key: BuildKey) -> PathBuf {
        self.build_records().join(key.to_string())
    }

    pub(crate) fn replacements(&self) -> PathBuf {
        self.root.join("records/replacements")
    }

    pub(crate) fn check_record(&self, key: CheckKey) -> PathBuf {
        self.root.join("records/checks").join(key.to_string())
    }

    /// One file for each build key that gave this object.
    pub(crate) fn provenance(&self, id: &ObjectId) -> PathBuf {
        self.root.join("provenance").join(id.to_string())
    }

    /// One file for each derivation whose checks this object has passed.
    pub(crate) fn realisations(&self, id: &ObjectId) -> PathBuf {
        self.root.join("realisations").join(id.to_string())
    }

    pub(crate) fn last_build(&self, name: &StoreName) -> PathBuf {
        self.root.join("last").join(name.as_str())
    }

    pub(crate) fn link_roots(&self) -> PathBuf {
        self.root.join("roots/links")
    }

    /// Hard links to the links themselves.
    pub(crate) fn anchors(&self) -> PathBuf {
        self.root.join("roots/anchors")
    }

    pub(crate) fn anchor(&self, id: &ObjectId, inode: u64) -> PathBuf {
        self.anchors().join(format!("{id}@{inode}"))
    }

    /// Pins, and generations that were published as modules.
    pub(crate) fn claims(&self) -> PathBuf {
        self.root.join("roots/claims")
    }

    /// The one folder that every user may write.
    pub(crate) fn leases(&self) -> PathBuf {
        self.root.join("roots/leases")
    }

    /// Names of leases that were dropped by someone who may not remove their files.
    pub(crate) fn dropped_leases(&self) -> PathBuf {
        self.root.join("roots/dropped")
    }

    /// For each unfinished build, the inputs that it needs to go on.
    pub(crate) fn unfinished(&self) -> PathBuf {
        self.root.join("roots/unfinished")
    }

    pub(crate) fn process_roots(&self) -> PathBuf {
        self.root.join("roots/running")
    }
}
