//! The real SDK, used from outside the sandbox as users use it. No kernel is run on a GPU.
//!
//! The first run builds it into `$RSTORE_TEST_STORE`, by default in the temporary folder.
//! `RSTORE_TEST_LLVM=source` tests the LLVM that is built from source.

mod bootstrap;
mod checks;
mod collection;
mod compiler_cache;
mod compilers;
mod debian;
mod environment;
mod external;
mod libraries;
mod like_opt_rocm;
mod math;
mod mpi;
mod package;
mod reproducible;
mod split;
mod targets;
mod transfer;
mod vendor;
mod vendor_rules;

use std::any::Any;
use std::sync::{LazyLock, PoisonError, RwLock};

use rstore_tests::{Ran, Site, tool};

/// A test that collects garbage has the one store to itself.
static TURN: RwLock<()> = RwLock::new(());

static OPTIONS: LazyLock<String> = LazyLock::new(|| {
    let llvm = std::env::var("RSTORE_TEST_LLVM").unwrap_or("prebuilt".into());
    format!("--set llvm={llvm} --gfx gfx90a,gfx1100")
});

struct Sdk {
    site: Site,
    rocm: String,
    /// A name that no other test or run uses.
    profile: String,
    _turn: Box<dyn Any>,
}

fn build(site: &Site, targets: &str) -> Ran {
    downloading(site, &format!("build --no-link {targets} {}", *OPTIONS))
}

/// With the caller's settings for downloads, which no other command gets.
fn downloading(site: &Site, arguments: &str) -> Ran {
    let mut command = site.command(arguments);
    let is_for_downloads =
        |name: &str| name.starts_with("SSL_") || name.to_lowercase().ends_with("_proxy");
    rstore_tests::run(command.envs(std::env::vars().filter(|(name, _)| is_for_downloads(name))))
}

fn in_lasting_store() -> Site {
    let mut site = Site::default();
    let lasting = std::env::temp_dir().join(format!("rstore-sdk-{}", nix::unistd::geteuid()));
    let store = std::env::var_os("RSTORE_TEST_STORE").map_or(lasting, Into::into);
    // Tests look for it in the real paths that rstore prints.
    site.store = store.canonicalize().unwrap_or(store);
    site
}

impl Sdk {
    fn new() -> Self {
        Self::with(Box::new(
            TURN.read().unwrap_or_else(PoisonError::into_inner),
        ))
    }

    fn alone() -> Self {
        Self::with(Box::new(
            TURN.write().unwrap_or_else(PoisonError::into_inner),
        ))
    }

    fn with(turn: Box<dyn Any>) -> Self {
        tool("/usr/bin/g++", "g++");
        let site = in_lasting_store();
        let recipes = concat!(env!("CARGO_MANIFEST_DIR"), "/../derivations/recipes");
        let copy = r#"cp -r "$0"/{bootstrap/v1,components/*,lib}/checks/* ."#;
        let mut bash = std::process::Command::new("bash");
        rstore_tests::run(bash.args(["-c", copy, recipes]).current_dir(site.path(""))).ok();
        let rocm = build(&site, "rocm").path();
        site.rstore(&format!("pin {}", rocm.display())).ok();
        let profile = format!("test{}", site.path("").file_name().unwrap().display());
        Self {
            rocm: rocm.display().to_string(),
            profile,
            site,
            _turn: turn,
        }
    }

    /// In the script, `$rocm` is the SDK, `$options` builds it and `$p` is a free profile.
    fn sh(&self, script: &str) -> Ran {
        let Self { rocm, profile, .. } = self;
        self.site.sh(&format!(
            "rocm={rocm} options='{}' p={profile}\n{script}",
            *OPTIONS
        ))
    }

    /// The targets of the code objects in a program.
    fn code_objects(&self, program: &str) -> Vec<String> {
        let list = format!(
            "$rocm/bin/llvm-objdump --offloading {program} | grep -o 'gfx[0-9a-f]*$' | sort"
        );
        self.sh(&list)
            .ok()
            .stdout
            .lines()
            .map(String::from)
            .collect()
    }
}
