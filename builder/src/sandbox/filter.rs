//! System calls that a sandbox refuses where a namespace does not do the job.

use std::collections::BTreeMap;

use nix::libc;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

/// On x86-64 the same calls can also be made with this bit set.
const X32: i64 = 0x4000_0000;
const X32_IOCTL: i64 = X32 | 514;

/// Keyrings are in no namespace, and hold such things as Kerberos tickets. Every build has
/// this filter, so it is written out: seccompiler's would kill any 32-bit program.
pub(super) fn no_keyrings() -> BpfProgram {
    use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_SUB};
    const X86_64: u32 = 0xc000_003e;
    const I386_ADD_KEY: u32 = 286;
    let jump = |code: u32, k: u32, jt: u8, jf: u8| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let step = |code: u32, k: u32| jump(code, k, 0, 0);
    let (call, architecture) = (step(BPF_LD | BPF_ABS, 0), step(BPF_LD | BPF_ABS, 4));
    vec![
        architecture,
        jump(BPF_JMP | BPF_JEQ, X86_64, 3, 0),
        call.clone(),
        step(BPF_ALU | BPF_SUB, I386_ADD_KEY),
        step(BPF_JMP, 3),
        call,
        step(BPF_ALU | BPF_AND, !X32 as u32),
        step(BPF_ALU | BPF_SUB, libc::SYS_add_key as u32),
        // `request_key` and `keyctl` come just after `add_key`.
        jump(BPF_JMP | BPF_JGT, 2, 1, 0),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW),
    ]
}

pub(super) fn program(sockets: bool, terminal: bool) -> Result<BpfProgram, BackendError> {
    let when = |argument: u8, test: SeccompCmpOp, value: u64| {
        SeccompRule::new(vec![SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Dword,
            test,
            value,
        )?])
    };
    let mut refused: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    if sockets {
        for abi in [0, X32] {
            // Unix sockets too: abstract ones belong to the host's network namespace.
            refused.insert(libc::SYS_socket | abi, Vec::new());
            refused.insert(
                libc::SYS_socketpair | abi,
                vec![
                    when(0, Ne, libc::AF_UNIX as u64)?,
                    // One of a datagram pair can send to any address. SOCK_RAW makes the same.
                    when(1, MaskedEq(0xe), libc::SOCK_DGRAM as u64)?,
                ],
            );
            // io_uring can open sockets without the calls above.
            refused.insert(libc::SYS_io_uring_setup | abi, Vec::new());
        }
    }
    if terminal {
        // These would type into the caller's terminal.
        for call in [libc::SYS_ioctl, X32_IOCTL] {
            refused.insert(
                call,
                vec![when(1, Eq, libc::TIOCSTI)?, when(1, Eq, libc::TIOCLINUX)?],
            );
        }
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, architecture)?.try_into()
}
