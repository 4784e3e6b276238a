//! The sandbox's first process: it carries out the steps, starts the program and waits.
//!
//! It is a copy of a threaded process, so from `fork` on nothing here allocates, locks or
//! unwinds. `unshare` would not do: it fails in a process that has threads.

use std::ffi::{CStr, CString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::libc::{self, c_char, c_int, c_void};
use nix::mount::{MntFlags, mount, umount2};
use nix::sched::CloneFlags;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{self, Pid};

use super::setup::{Setup, Step};

/// Where a failed step is reported.
const REPORT: c_int = 3;

struct Program {
    argv: Vec<*const c_char>,
    env: Vec<*const c_char>,
    /// The number by which a failure to start it is reported.
    step: usize,
}

pub(super) fn start(
    namespaces: CloneFlags,
    setup: &Setup,
    streams: Option<(OwnedFd, OwnedFd)>,
    report: OwnedFd,
) -> nix::Result<Pid> {
    let pointers = |strings: &[CString]| -> Vec<*const c_char> {
        strings
            .iter()
            .map(|s| s.as_ptr())
            .chain([ptr::null()])
            .collect()
    };
    let mut program = Program {
        argv: pointers(&setup.argv),
        env: pointers(&setup.env),
        step: setup.steps.len(),
    };
    // 64 KiB, aligned as a stack must be.
    let mut stack: Vec<u128> = Vec::with_capacity(4096);
    if let Some(init) = fork(namespaces)? {
        return Ok(init);
    }

    let _ = prctl::set_pdeathsig(Signal::SIGKILL);
    keep_only(streams.as_ref(), &report);
    umask(Mode::S_IWGRP | Mode::S_IWOTH);
    for (number, step) in setup.steps.iter().enumerate() {
        if let Err(errno) = perform(step) {
            fail(number, errno);
        }
    }
    // It borrows this process's memory until `execve`. A copy takes longer the larger the graph.
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    let (top, program) = (
        stack.spare_capacity_mut().as_mut_ptr_range().end,
        &raw mut program,
    );
    // SAFETY: this process sleeps while the child uses the stack and `program`.
    match Errno::result(unsafe { libc::clone(execute, top.cast(), flags, program.cast()) }) {
        Ok(child) => wait_for(Pid::from_raw(child)),
        Err(errno) => fail(setup.steps.len(), errno),
    }
}

extern "C" fn execute(program: *mut c_void) -> c_int {
    let _ = SigSet::empty().thread_set_mask();
    // SAFETY: `start` passes a live `Program`, whose arrays end in null.
    unsafe {
        let Program { argv, env, step } = &*program.cast();
        // Ignored signals would be inherited, and builds would depend on how rstore was started.
        for signal in 1..32 {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::execve(argv[0], argv.as_ptr(), env.as_ptr());
        fail(*step, Errno::last())
    }
}

/// Whether the kernel grants these namespaces.
pub(super) fn probe(namespaces: CloneFlags) -> nix::Result<()> {
    match fork(namespaces)? {
        Some(child) => nix::sys::wait::waitpid(child, None).map(drop),
        None => exit(0),
    }
}

pub(super) fn shell_status(status: c_int) -> i32 {
    if libc::WIFEXITED(status) {
        libc::WEXITSTATUS(status)
    } else {
        128 + libc::WTERMSIG(status)
    }
}

fn fork(namespaces: CloneFlags) -> nix::Result<Option<Pid>> {
    let flags = libc::c_long::from(namespaces.bits() | libc::SIGCHLD);
    // SAFETY: with no new stack this is `fork`, less glibc's handlers, which take locks.
    let pid = Errno::result(unsafe {
        libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize)
    })?;
    Ok((pid != 0).then(|| Pid::from_raw(pid as libc::pid_t)))
}

fn exit(status: i32) -> ! {
    // SAFETY: ends the process without running the parent's destructors or handlers.
    unsafe { libc::_exit(status) }
}

fn fail(step: usize, errno: Errno) -> ! {
    let report = ((step as u64) << 32 | errno as u64).to_ne_bytes();
    // SAFETY: the pointer and length are those of a live array.
    unsafe { libc::write(REPORT, report.as_ptr().cast(), report.len()) };
    exit(127)
}

/// Leaves open only the three standard streams and the report pipe.
fn keep_only(streams: Option<&(OwnedFd, OwnedFd)>, report: &OwnedFd) {
    // SAFETY: this process never returns to the code that owns the closed descriptors.
    unsafe {
        if let Some((input, output)) = streams {
            libc::dup2(input.as_raw_fd(), 0);
            libc::dup2(output.as_raw_fd(), 1);
            libc::dup2(output.as_raw_fd(), 2);
        }
        libc::dup2(report.as_raw_fd(), REPORT);
        libc::fcntl(REPORT, libc::F_SETFD, libc::FD_CLOEXEC);
        if libc::syscall(libc::SYS_close_range, REPORT + 1, c_int::MAX, 0) != 0 {
            // Kernels before 5.9.
            for descriptor in REPORT + 1..libc::sysconf(libc::_SC_OPEN_MAX).min(1 << 20) as c_int {
                libc::close(descriptor);
            }
        }
        // If rstore died before the death signal was set, the pipe has no reader.
        let mut pipe = libc::pollfd {
            fd: REPORT,
            events: 0,
            revents: 0,
        };
        if libc::poll(&mut pipe, 1, 0) > 0 {
            exit(127);
        }
    }
}

fn perform(step: &Step) -> nix::Result<()> {
    match step {
        Step::Map(file, text) => write_file(file, OFlag::empty(), text),
        Step::Mount {
            source,
            target,
            kind,
            flags,
        } => mount(
            source.as_deref(),
            target.as_c_str(),
            *kind,
            *flags,
            None::<&CStr>,
        ),
        Step::Folder(path) => unistd::mkdir(path.as_c_str(), Mode::from_bits_truncate(0o755)),
        Step::LastingFolder(path) => match unistd::mkdir(path.as_c_str(), Mode::S_IRWXU) {
            Err(Errno::EEXIST) => Ok(()),
            other => other,
        },
        Step::File(path, text) => write_file(path, OFlag::O_CREAT | OFlag::O_EXCL, text),
        Step::Link { target, link } => {
            unistd::symlinkat(target.as_c_str(), nix::fcntl::AT_FDCWD, link.as_c_str())
        }
        Step::EnterRoot(root) => {
            unistd::chdir(root.as_c_str())?;
            // Stacks the old root on the new one, from where it is taken off.
            unistd::pivot_root(c".", c".")?;
            umount2(c".", MntFlags::MNT_DETACH)
        }
        Step::EnterFolder(path) => unistd::chdir(path.as_c_str()),
        Step::NameHost => unistd::sethostname("localhost"),
        Step::RaiseLoopback => raise_loopback(),
        Step::LeaveTerminal => unistd::setsid().map(drop),
        Step::DropPrivileges => drop_privileges(),
        Step::Filter(program) => apply_filter(program),
    }
}

fn write_file(path: &CStr, flags: OFlag, text: &str) -> nix::Result<()> {
    let file = open(
        path,
        OFlag::O_WRONLY | flags,
        Mode::from_bits_truncate(0o644),
    )?;
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        rest = &rest[unistd::write(&file, rest)?..];
    }
    Ok(())
}

fn apply_filter(program: &[seccompiler::sock_filter]) -> nix::Result<()> {
    let program = libc::sock_fprog {
        len: program.len() as u16,
        filter: program.as_ptr().cast_mut().cast(),
    };
    // Without the flag, kernels before 5.16 slow a filtered process against speculation.
    let (mode, flag) = (
        libc::SECCOMP_SET_MODE_FILTER,
        libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW,
    );
    // SAFETY: the kernel only reads the program, whose steps have its layout.
    Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, mode, flag, &program) }).map(drop)
}

fn raise_loopback() -> nix::Result<()> {
    // SAFETY: `ifreq` is plain data, and outlives the call that reads it.
    unsafe {
        let socket = Errno::result(libc::socket(libc::AF_INET, libc::SOCK_DGRAM, 0))?;
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as c_char, b'o' as c_char]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        let raised = Errno::result(libc::ioctl(socket, libc::SIOCSIFFLAGS, &request));
        libc::close(socket);
        raised.map(drop)
    }
}

fn drop_privileges() -> nix::Result<()> {
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
    prctl::set_no_new_privs()?;
    // Or a build could reach rstore's memory and binary through /proc/1.
    prctl::set_dumpable(false)?;
    let (header, none): ([u32; 2], [u32; 6]) = ([CAPABILITY_VERSION_3, 0], [0; 6]);
    // SAFETY: the arrays have the layout of the kernel's header and its two data words.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &header, &none) }).map(drop)
}

/// Reaps orphans until the program ends. Leaving then ends whatever it left running.
fn wait_for(program: Pid) -> ! {
    // SAFETY: nothing else uses this descriptor.
    unsafe { libc::close(REPORT) };
    loop {
        let mut status = 0;
        // SAFETY: the pointer is to a live local.
        match Errno::result(unsafe { libc::wait(&mut status) }) {
            Ok(pid) if pid == program.as_raw() => exit(shell_status(status)),
            Ok(_) | Err(Errno::EINTR) => {}
            Err(_) => exit(127),
        }
    }
}
