//! The steps that make a sandbox, worked out beforehand.
//!
//! They run in a copy of a threaded process, which may not allocate or take a lock.

use std::collections::HashSet;
use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::mount::MsFlags;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{getegid, geteuid};
use rstore_core::IoContext;
use seccompiler::BpfProgram;

use super::{Mount, Request, filter};
use crate::error::{Error, Result};

pub(super) enum Step {
    /// Writes to the process's own ID maps.
    Map(&'static CStr, String),
    Mount {
        source: Option<CString>,
        target: CString,
        kind: Option<&'static CStr>,
        flags: MsFlags,
    },
    Folder(CString),
    /// A folder that an earlier script's sandbox may have left.
    LastingFolder(CString),
    File(CString, String),
    Link {
        target: CString,
        link: CString,
    },
    EnterRoot(CString),
    EnterFolder(CString),
    NameHost,
    RaiseLoopback,
    LeaveTerminal,
    DropPrivileges,
    Filter(BpfProgram),
}

pub(super) struct Setup {
    pub steps: Vec<Step>,
    pub argv: Vec<CString>,
    pub env: Vec<CString>,
    /// Where the new root is from the steps' point of view: `/` once they have entered it.
    root: PathBuf,
    folders: HashSet<PathBuf>,
}

fn c_string(text: impl AsRef<OsStr>) -> Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes()).doing("pass on", text.as_ref())?)
}

impl Setup {
    pub fn new(request: &Request, interactive: bool) -> Result<Self> {
        let variables = request
            .env
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let mut setup = Self {
            steps: vec![
                Step::Map(c"/proc/self/setgroups", "deny".to_owned()),
                Step::Map(c"/proc/self/uid_map", format!("1000 {} 1", geteuid())),
                Step::Map(c"/proc/self/gid_map", format!("1000 {} 1", getegid())),
                Step::NameHost,
            ],
            argv: request.argv.iter().map(c_string).collect::<Result<_>>()?,
            env: variables.map(c_string).collect::<Result<_>>()?,
            root: request.mount_point.clone(),
            folders: HashSet::new(),
        };
        setup.mount_all(request)?;
        setup
            .steps
            .push(Step::EnterRoot(c_string(&request.mount_point)?));
        setup.root = PathBuf::from("/");
        // Only now, when no link can lead to the host's files.
        setup.furnish(request)?;
        let sealed = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY;
        setup.mount(None, c"/".into(), None, sealed);

        setup
            .steps
            .push(Step::EnterFolder(c_string(&request.directory)?));
        setup
            .steps
            .extend((!request.socket_filter).then_some(Step::RaiseLoopback));
        setup
            .steps
            .extend((!interactive).then_some(Step::LeaveTerminal));
        setup.steps.push(Step::DropPrivileges);
        setup.steps.push(Step::Filter(filter::no_keyrings()));
        if request.socket_filter || interactive {
            let program = filter::program(request.socket_filter, interactive).map_err(|error| {
                Error::Sandbox {
                    step: format!("make a seccomp filter ({error})"),
                    errno: nix::libc::ENOSYS,
                    hint: "use an x86_64 host",
                }
            })?;
            setup.steps.push(Step::Filter(program));
        }
        Ok(setup)
    }

    fn mount_all(&mut self, request: &Request) -> Result<()> {
        self.mount(
            None,
            c"/".into(),
            None,
            MsFlags::MS_REC | MsFlags::MS_PRIVATE,
        );
        self.mount_new(c"tmpfs", "/", MsFlags::empty())?;
        self.mount_new(c"tmpfs", "/dev/shm", MsFlags::MS_NOSUID | MsFlags::MS_NODEV)?;
        // Read-only, since a build that root starts would own the kernel's settings.
        let plain = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
        self.mount_new(c"proc", "/proc", plain | MsFlags::MS_RDONLY)?;
        for device in ["null", "zero", "full", "random", "urandom"] {
            let inside = format!("/dev/{device}");
            // A device can be written through a read-only mount; its mode cannot be changed.
            self.bind(&Mount {
                outside: PathBuf::from(&inside),
                inside,
                writable: false,
            })?;
        }
        request.mounts.iter().try_for_each(|mount| self.bind(mount))
    }

    fn furnish(&mut self, request: &Request) -> Result<()> {
        let standard_files = [
            (
                "/etc/passwd",
                "builder:x:1000:1000::/build:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
            ),
            ("/etc/group", "builder:x:1000:\nnogroup:x:65534:\n"),
            ("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n"),
        ];
        let files = request
            .files
            .iter()
            .map(|(path, text)| (path.as_str(), text.as_str()));
        for (path, text) in standard_files.into_iter().chain(files) {
            let path = self.place(path)?;
            self.steps.push(Step::File(path, text.to_owned()));
        }
        let standard_links = [
            ("/dev/fd", "/proc/self/fd"),
            ("/dev/stdin", "/proc/self/fd/0"),
            ("/dev/stdout", "/proc/self/fd/1"),
            ("/dev/stderr", "/proc/self/fd/2"),
        ];
        let links = request
            .links
            .iter()
            .map(|(link, target)| (link.as_str(), target.as_str()));
        for (link, target) in standard_links.into_iter().chain(links) {
            let (link, target) = (self.place(link)?, c_string(target)?);
            self.steps.push(Step::Link { target, link });
        }
        Ok(())
    }

    /// Makes the folders above a path in the sandbox, and says how the steps reach it.
    fn place(&mut self, inside: &str) -> Result<CString> {
        let inside = Path::new(inside.trim_start_matches('/'));
        let mut folder = PathBuf::new();
        for name in inside.parent().into_iter().flatten() {
            folder.push(name);
            if self.folders.insert(folder.clone()) {
                self.steps
                    .push(Step::Folder(c_string(self.root.join(&folder))?));
            }
        }
        c_string(self.root.join(inside))
    }

    fn mount(
        &mut self,
        source: Option<CString>,
        target: CString,
        kind: Option<&'static CStr>,
        flags: MsFlags,
    ) {
        self.steps.push(Step::Mount {
            source,
            target,
            kind,
            flags,
        });
    }

    fn mount_new(&mut self, kind: &'static CStr, inside: &str, flags: MsFlags) -> Result<()> {
        let target = self.place(inside)?;
        self.steps
            .extend((inside != "/").then(|| Step::Folder(target.clone())));
        self.mount(Some(kind.into()), target, Some(kind), flags);
        Ok(())
    }

    fn bind(&mut self, mount: &Mount) -> Result<()> {
        let inside = PathBuf::from(mount.inside.trim_start_matches('/'));
        // /tmp is on the host's disk, where scripts write, so no mount points are made deep in it.
        let in_tmp = inside
            .ancestors()
            .find(|it| it.parent() == Some("tmp".as_ref()));
        if let Some(top) = in_tmp.filter(|top| *top != inside && self.folders.insert(top.into())) {
            let top = c_string(self.root.join(top))?;
            self.steps.push(Step::LastingFolder(top.clone()));
            self.mount(Some(c"tmpfs".into()), top, Some(c"tmpfs"), MsFlags::empty());
        }
        let target = self.place(&mount.inside)?;
        self.steps.push(match mount.outside.is_dir() {
            true if in_tmp == Some(&inside) => Step::LastingFolder(target.clone()),
            true => Step::Folder(target.clone()),
            false => Step::File(target.clone(), String::new()),
        });
        self.folders.insert(inside);
        self.mount(
            Some(c_string(&mount.outside)?),
            target.clone(),
            None,
            MsFlags::MS_BIND,
        );
        if !mount.writable {
            // The kernel refuses a remount that would drop any of these.
            let found = statvfs(&mount.outside)
                .doing("examine", &mount.outside)?
                .flags();
            let mut flags =
                MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | MsFlags::MS_NOSUID;
            flags.set(MsFlags::MS_NODEV, found.contains(FsFlags::ST_NODEV));
            flags.set(MsFlags::MS_NOEXEC, found.contains(FsFlags::ST_NOEXEC));
            self.mount(None, target, None, flags);
        }
        Ok(())
    }

    /// The error for a failed step. The number after the last stands for the program itself.
    pub fn explain(&self, step: usize, errno: Errno) -> Error {
        const RESTRICTED: &str = "on Ubuntu, ask for the sysctl kernel.apparmor_restrict_unprivileged_userns=0, \
             or for an AppArmor profile that allows rstore `userns`; a container must allow mounts";
        let show = |path: &CStr| {
            path.to_string_lossy()
                .replace(rstore_core::LOGICAL_STORE, "STORE")
        };
        let (step, hint) = match self.steps.get(step) {
            Some(Step::Map(file, _)) => (format!("write {}", show(file)), RESTRICTED),
            Some(Step::Mount {
                kind: Some(kind), ..
            }) if *kind == c"proc" => (
                "mount /proc".to_owned(),
                "a container must leave /proc unmasked (Docker: --security-opt systempaths=unconfined)",
            ),
            Some(Step::Mount { source, target, .. }) => (
                format!("mount {}", show(source.as_ref().unwrap_or(target))),
                RESTRICTED,
            ),
            Some(Step::Folder(path) | Step::File(path, _) | Step::Link { link: path, .. }) => (
                format!("create {}", show(path)),
                "check that the derivation's `links` do not overlap",
            ),
            Some(_) => ("isolate a process".to_owned(), RESTRICTED),
            None => (
                format!("run {}", show(&self.argv[0])),
                "`shell` must be an executable in an input, and static unless `links` gives its loader",
            ),
        };
        Error::Sandbox {
            step,
            errno: errno as i32,
            hint,
        }
    }
}
