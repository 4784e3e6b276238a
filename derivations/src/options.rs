//! The options that a user gives to a recipe file.

use std::collections::BTreeMap;

use crate::GfxSet;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub gfx: Option<GfxSet>,
    pub set: BTreeMap<String, String>,
    /// Given earlier, perhaps to another recipe file, so those that this one lacks are left out.
    pub kept: BTreeMap<String, String>,
}
