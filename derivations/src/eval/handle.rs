//! A derivation as a recipe holds it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use allocative::Allocative;
use rstore_core::DerivationHash;
use starlark::any::ProvidesStaticType;
use starlark::starlark_simple_value;
use starlark::values::dict::AllocDict;
use starlark::values::{Heap, NoSerialize, StarlarkValue, Value, ValueLike, starlark_value};

use crate::Template;

/// An external's paths, as they go into strings.
#[derive(Debug)]
pub(crate) struct OnHost {
    pub path: String,
    pub library_folders: Vec<String>,
}

/// Putting it into a string makes it an input.
#[derive(Clone, Debug, ProvidesStaticType, NoSerialize, Allocative)]
pub(crate) struct Handle {
    #[allocative(skip)]
    pub hash: DerivationHash,
    pub name: String,
    pub gfx: Vec<String>,
    pub variant: BTreeMap<String, String>,
    pub meta: BTreeMap<String, String>,
    /// Only remembered, for helpers that make dependencies transitive.
    #[allocative(skip)]
    pub deps: Arc<[Handle]>,
    /// Only an external has this.
    #[allocative(skip)]
    pub on_host: Option<Arc<OnHost>>,
}
starlark_simple_value!(Handle);

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.on_host {
            Some(on_host) => f.write_str(&on_host.path),
            None => f.write_str(&Template::marker(self.hash)),
        }
    }
}

#[starlark_value(type = "derivation")]
impl<'v> StarlarkValue<'v> for Handle {
    fn get_attr(&self, attribute: &str, heap: Heap<'v>) -> Option<Value<'v>> {
        match attribute {
            "name" => Some(heap.alloc(self.name.as_str())),
            "gfx" => Some(heap.alloc(self.gfx.clone())),
            "variant" => Some(heap.alloc(AllocDict(self.variant.clone()))),
            "meta" => Some(heap.alloc(AllocDict(self.meta.clone()))),
            "deps" => Some(heap.alloc(self.deps.to_vec())),
            "external" => Some(heap.alloc(self.on_host.is_some())),
            "library_folders" => {
                let folders = self.on_host.as_ref().map(|it| it.library_folders.clone());
                Some(heap.alloc(folders.unwrap_or_default()))
            }
            _ => None,
        }
    }

    fn equals(&self, other: Value<'v>) -> starlark::Result<bool> {
        Ok(other
            .downcast_ref::<Self>()
            .is_some_and(|other| other.hash == self.hash))
    }
}
