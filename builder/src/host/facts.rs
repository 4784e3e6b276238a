//! What this machine has. GPUs are read from sysfs, since tools can hang on a sick one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rstore_core::{IoContext, disk};
use rstore_derivations::GfxSet;

use super::fitness::Machine;
use super::gpu::Gpu;
use crate::Error;

const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";
const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

pub fn name() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// What follows `key` on the first line of a file that starts with it.
fn entry(file: &str, key: &str) -> String {
    let text = fs::read_to_string(file).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(key));
    value
        .unwrap_or("unknown")
        .trim_matches(['"', ':', ' ', '\t'])
        .to_owned()
}

/// The distribution and the kernel.
pub fn system() -> String {
    let kernel = entry("/proc/sys/kernel/osrelease", "");
    format!(
        "{}, Linux {kernel}",
        entry("/etc/os-release", "PRETTY_NAME=")
    )
}

pub fn processor() -> String {
    entry("/proc/cpuinfo", "model name")
}

fn gpus_in_sight() -> Vec<Gpu> {
    let read = |node: String| {
        Gpu::parse(&fs::read_to_string(format!("{TOPOLOGY}/{node}/properties")).ok()?)
    };
    let nodes = disk::names_in(Path::new(TOPOLOGY)).unwrap_or_default();
    nodes.into_iter().filter_map(read).collect()
}

/// The processor of each AMD GPU, such as `gfx90a`.
pub fn gpus() -> Vec<String> {
    gpus_in_sight().into_iter().map(|it| it.processor).collect()
}

pub(crate) fn machine() -> Machine {
    // -1 leaves it to the driver.
    let noretry = entry("/sys/module/amdgpu/parameters/noretry", "").parse::<u32>();
    Machine {
        gpus: gpus_in_sight(),
        driver: driver(),
        noretry: noretry.ok().map(|it| it != 0),
    }
}

/// Whether there are GPUs that this process may not look at, as in a job that asked for none.
pub fn has_hidden_gpus() -> bool {
    let nodes = disk::names_in(Path::new(TOPOLOGY)).unwrap_or_default();
    let read = |node: &String| fs::read(format!("{TOPOLOGY}/{node}/properties"));
    nodes.iter().any(|node| read(node).is_err())
}

/// The version of the amdgpu driver, if it is loaded.
pub fn driver() -> Option<String> {
    let read = |file: &str| Some(fs::read_to_string(file).ok()?.trim().to_owned());
    // Only AMD's own package of the driver has a version.
    let in_kernel = || {
        Some(format!(
            "that of Linux {}",
            read("/proc/sys/kernel/osrelease")?
        ))
    };
    let is_loaded = Path::new("/sys/module/amdgpu").exists();
    read("/sys/module/amdgpu/version").or_else(|| in_kernel().filter(|_| is_loaded))
}

/// Each library that a program would load as it starts, and from where. It is not run.
pub fn libraries_of(program: &Path) -> Result<Vec<(String, Option<PathBuf>)>, Error> {
    let mut loader = Command::new(LOADER);
    // Unlike --list, this goes on after a library that is missing.
    loader.env("LD_TRACE_LOADED_OBJECTS", "1");
    let said = loader
        .arg(program.canonicalize().doing("read", program)?)
        .output();
    let said = said.doing("run", LOADER)?;
    if !said.status.success() {
        let reason = std::io::Error::other("it is not a dynamically linked x86-64 program");
        return Ok(Err(reason).doing("examine", program)?);
    }
    let library = |line: &str| {
        let (name, place) = line.trim().split_once(" => ")?;
        let path = place.rsplit_once(" (").map(|(path, _)| PathBuf::from(path));
        Some((name.to_owned(), path))
    };
    Ok(String::from_utf8_lossy(&said.stdout)
        .lines()
        .filter_map(library)
        .collect())
}

/// What `--gfx native` means.
pub fn native_gfx() -> Result<GfxSet, Error> {
    let found: GfxSet = gpus().join(",").parse()?;
    match found.is_empty() {
        true => Err(Error::wrong_request(
            "--gfx native found no AMD GPU on this host",
            "name the targets, as in --gfx gfx90a, or run this on a GPU node",
        )),
        false => Ok(found),
    }
}

/// The ID of a group, given by its name or its number.
pub fn group_named(name: &str) -> Result<u32, Error> {
    let known = nix::unistd::Group::from_name(name).ok().flatten();
    let group = known.map(|group| group.gid.as_raw()).or(name.parse().ok());
    group.ok_or_else(|| {
        Error::wrong_request(
            format!("there is no group {name:?}"),
            "mend `group` in the store's config.toml; `id` lists your groups",
        )
    })
}
