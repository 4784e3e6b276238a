//! What `doctor` looks at in the shell, the machine and a program.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use rstore_core::{Advice, Generation, ObjectId, Store, StoreName, disk};
use rstore_derivations::{ExternalRecord, Standing};
use serde::Serialize;

use super::facts;
use super::fitness::{Fit, Judgement};
use crate::error::Result;
use crate::sandbox::Sandbox;

const VARIABLES: [&str; 8] = [
    "ROCM_PATH",
    "HIP_PATH",
    "HIP_CLANG_PATH",
    "HIP_DEVICE_LIB_PATH",
    "DEVICE_LIB_PATH",
    "HSA_PATH",
    "LLVM_PATH",
    "HIP_ROCCLR_HOME",
];

const LIBRARIES: &[&str] = &[
    "libamdhip64",
    "libhsa-runtime64",
    "libamd_comgr",
    "libhiprtc",
    "libomptarget",
];

/// Each search path, and how the names start that give a ROCm away in one of its folders.
const SEARCH_PATHS: [(&str, &[&str]); 5] = [
    ("PATH", &["hipcc", "amdclang"]),
    ("LD_LIBRARY_PATH", LIBRARIES),
    ("LIBRARY_PATH", LIBRARIES),
    ("CMAKE_PREFIX_PATH", &["amdgcn"]),
    ("CPATH", &["hip", "hsa"]),
];

#[derive(Serialize)]
pub struct Finding {
    pub text: String,
    /// How to mend it. What needs no mending has none.
    pub hint: Option<String>,
    /// It could not be told whether this is a problem.
    #[serde(rename = "unknown")]
    pub is_unknown: bool,
}

pub struct Examination {
    /// Only this program's libraries, and not the shell and the machine.
    pub program: Option<PathBuf>,
    /// The profile that should be in use. By default the loaded one, or else `default`.
    pub profile: Option<StoreName>,
    pub socket_filter: bool,
}

impl Examination {
    /// One who can only read the store hears nothing of building, nor of others' profiles.
    pub fn run(&self, store: &Store) -> Result<Vec<Finding>> {
        let is_reader = access(store.layout().root(), AccessFlags::W_OK).is_err();
        let who = if is_reader {
            "ask the store's owner to "
        } else {
            ""
        };
        if let Some(path) = &self.program {
            let mut findings = program(store, path)?;
            findings.extend(externals(store, store.object_at(path).as_slice(), who)?);
            return Ok(findings);
        }
        let generation = match &self.profile {
            Some(name) => Some(store.profile(name.clone()).current()?),
            None => in_use(store)?,
        };
        let mut objects = Vec::from_iter(generation.iter().map(|it| it.object.clone()));
        let mut findings = shell(objects.first().map(|id| store.path(id)));
        findings.extend(gpus(generation.as_ref(), who));
        findings.extend(match is_reader {
            true => vec![fine(
                "you only read this store, which needs no namespaces and no locks",
            )],
            false => building(store, self.socket_filter),
        });
        if self.profile.is_none() && !is_reader {
            let profiles = store.profiles()?;
            let current = profiles.iter().flat_map(|it| it.current());
            objects.extend(current.map(|it| it.object));
            objects.extend(store.object_at("result".as_ref()));
        }
        findings.extend(externals(store, &objects, who)?);
        Ok(findings)
    }
}

fn in_use(store: &Store) -> Result<Option<Generation>> {
    let loaded = variable("ROCM_PATH").and_then(|path| store.object_at(&path));
    for profile in store.profiles()? {
        let mut generations = profile.generations()?.into_iter();
        if let Some(found) =
            generations.rfind(|generation| Some(&generation.object) == loaded.as_ref())
        {
            return Ok(Some(found));
        }
    }
    Ok(store.profile("default".parse()?).current().ok())
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|it| !it.is_empty())
        .map(PathBuf::from)
}

fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|it| it.to_string())).join(separator)
}

fn fine(text: impl ToString) -> Finding {
    Finding {
        text: text.to_string(),
        hint: None,
        is_unknown: false,
    }
}

fn problem(text: impl ToString, hint: impl ToString) -> Finding {
    Finding {
        hint: Some(hint.to_string()),
        ..fine(text)
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or(path.to_owned())
}

/// Whatever in the environment leads to a ROCm other than `prefix`, or than the first found.
fn shell(prefix: Option<PathBuf>) -> Vec<Finding> {
    let prefix = prefix
        .or(variable("ROCM_PATH"))
        .or(variable("HIP_PATH"))
        .map(|path| real(&path));
    let is_foreign = |path: &Path| {
        prefix
            .as_ref()
            .is_none_or(|prefix| !real(path).starts_with(prefix))
    };
    let in_use = prefix
        .as_ref()
        .map_or("no profile is in use".to_owned(), |prefix| {
            format!("the ROCm in use is {}", prefix.display())
        });
    let mut found = Vec::new();
    for name in VARIABLES {
        if let Some(value) = variable(name).filter(|value| is_foreign(value)) {
            let text = format!("{name} is {}, but {in_use}", value.display());
            found.push(problem(
                text,
                format!("unload the module that sets it, or `unset {name}`"),
            ));
        }
    }
    if let Some(root) = variable("ROCM_PATH").filter(|root| !root.join("amdgcn/bitcode").is_dir()) {
        found.push(problem(
            format!(
                "ROCM_PATH is {}, which has no device libraries, so other clangs cannot offload",
                root.display()
            ),
            "point it at a whole ROCm, as a profile with `rocm` does, or unset it",
        ));
    }
    found.extend(kpack(is_foreign, &in_use));
    for (name, signs) in SEARCH_PATHS {
        let folders: BTreeSet<PathBuf> =
            env::split_paths(&variable(name).unwrap_or_default()).collect();
        for folder in folders.iter().filter(|folder| is_foreign(folder)) {
            let names = disk::names_in(folder).unwrap_or_default();
            if let Some(sign) = names.iter().find(|file| {
                signs
                    .iter()
                    .any(|sign| file.split('.').next() == Some(sign))
            }) {
                let text = format!("{name} has another ROCm's {sign}, in {}", folder.display());
                found.push(problem(
                    text,
                    format!("unload its module, or take that folder off {name}"),
                ));
            }
        }
    }
    // With a profile loaded, there is nothing more that a user could do about it.
    let is_loaded = variable("ROCM_PATH").is_some_and(|path| !is_foreign(&path));
    if !is_loaded && Path::new("/opt/rocm").exists() && is_foreign(Path::new("/opt/rocm")) {
        found.push(problem(
            "/opt/rocm exists, and many build scripts fall back to it",
            "load a profile before building, and check the result with `rstore doctor PROGRAM`",
        ));
    }
    if found.is_empty() {
        found.push(fine(format!("{in_use}, and no variable leads to another")));
    }
    found
}

/// The variables that keep AMD's libraries from the kernels that lie beside them.
fn kpack(is_foreign: impl Fn(&Path) -> bool, in_use: &str) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut report = |name: &str, effect: String| {
        found.push(problem(
            format!("{name} {effect}"),
            format!("`unset {name}`"),
        ));
    };
    if variable("ROCM_KPACK_DISABLE").is_some_and(|it| !it.to_string_lossy().starts_with('0')) {
        let effect = "is set, so AMD's libraries cannot load their kernels";
        report("ROCM_KPACK_DISABLE", effect.to_owned());
    }
    if let Some(files) = variable("ROCM_KPACK_PATH") {
        let files = files.display();
        let effect = format!("is {files}, so AMD's libraries look for their kernels nowhere else");
        report("ROCM_KPACK_PATH", effect);
    }
    let first = variable("ROCM_KPACK_PATH_PREFIX").unwrap_or_default();
    let mut first = env::split_paths(&first).filter(|it| !it.as_os_str().is_empty());
    if let Some(file) = first.find(|file| is_foreign(file)) {
        let effect = format!("puts the kernels of {} first, but {in_use}", file.display());
        report("ROCM_KPACK_PATH_PREFIX", effect);
    }
    found
}

fn gpus(generation: Option<&Generation>, who: &str) -> Vec<Finding> {
    let gpus = facts::gpus();
    let driver = facts::driver().map_or("the amdgpu driver is not loaded".to_owned(), |version| {
        format!("the amdgpu driver's version is {version}")
    });
    if gpus.is_empty() {
        return vec![fine(format!("no AMD GPU is in sight, and {driver}"))];
    }
    let mut found = vec![fine(format!("GPUs: {}; {driver}", gpus.join(", ")))];
    if let Err(errno) = access("/dev/kfd", AccessFlags::R_OK | AccessFlags::W_OK) {
        found.push(problem(
            format!("/dev/kfd cannot be used: {}", errno.desc()),
            "ask to join its group (often `render` or `video`); in a job, ask for a GPU; in a container, pass the device",
        ));
    }
    let members = generation.map_or(&[][..], |generation| &generation.members);
    let hsa_xnack = env::var("HSA_XNACK").ok();
    for Judgement { fit, text, remedy } in facts::machine().judge(members, hsa_xnack.as_deref()) {
        found.push(match fit {
            Fit::Never => problem(text, format!("{who}{remedy}")),
            Fit::OnRequest => problem(text, remedy),
            Fit::Unknown => Finding {
                is_unknown: true,
                ..fine(text)
            },
            Fit::Fine => fine(text),
        });
    }
    found
}

/// Whether the host still has what these objects and their closures were built against.
fn externals(store: &Store, tops: &[ObjectId], who: &str) -> Result<Vec<Finding>> {
    let finding = |Standing {
                       external,
                       users,
                       difference,
                   }| {
        let users = joined(BTreeSet::from_iter(users.iter().map(|id| &id.name)), ", ");
        match difference {
            None => fine(format!(
                "the external {external} is unchanged since {users} was built"
            )),
            Some(how) => problem(
                format!("the external {external} has changed since {users} was built: {how}"),
                format!(
                    "{who}build or install {users} again, on a host that has the present {}",
                    external.name
                ),
            ),
        }
    };
    Ok(ExternalRecord::standing(store, tops)?
        .into_iter()
        .map(finding)
        .collect())
}

fn building(store: &Store, socket_filter: bool) -> Vec<Finding> {
    let sandbox = match Sandbox::probe(socket_filter) {
        Ok(()) => fine("the sandbox works"),
        Err(error) => problem(&error, error.hint().unwrap_or_default()),
    };
    let locks = match store.locks().has_locks() {
        Ok(true) => fine("the store's file system has locks"),
        Ok(false) => {
            let error = rstore_core::Error::NoLocks(store.layout().root().to_owned());
            problem(&error, error.hint().unwrap_or_default())
        }
        Err(error) => problem(&error, error.hint().unwrap_or_default()),
    };
    vec![sandbox, locks]
}

/// The ROCm libraries that a program would load, which should all be of one installation.
fn program(store: &Store, program: &Path) -> Result<Vec<Finding>> {
    let mut found = Vec::new();
    let mut installations = BTreeSet::new();
    for (name, place) in facts::libraries_of(program)? {
        match place.map(|place| real(&place)) {
            None => found.push(problem(
                format!("{name} is not found"),
                "link it again, or load the module that it was built with",
            )),
            Some(place) if LIBRARIES.iter().any(|library| name.starts_with(library)) => {
                let is_ours = place.starts_with(real(&store.layout().objects()));
                installations.insert(if is_ours {
                    None
                } else {
                    place.parent().map(Path::to_owned)
                });
                found.push(fine(format!("{name} comes from {}", place.display())));
            }
            Some(_) => {}
        }
    }
    if installations.len() > 1 {
        found.push(problem(
            "those come from more than one ROCm",
            "take the other off LD_LIBRARY_PATH, or link it again",
        ));
    }
    if found.is_empty() {
        found.push(fine(format!(
            "{} loads no HIP or HSA library as it starts",
            program.display()
        )));
    }
    Ok(found)
}
