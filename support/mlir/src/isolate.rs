//! Runs code that may crash, spin or exhaust memory in a copy of this process, which can be lost.

use std::{
    fs,
    io::{self, ErrorKind, PipeWriter, Read, Write},
    mem,
    panic::{self, AssertUnwindSafe},
    ptr,
};

/// What the copy may use.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// Of processor time, so that a busy machine changes nothing.
    pub seconds: u64,
    /// Beside what this process has mapped already.
    pub bytes: u64,
}

/// A copy that waits for a lock uses no processor time, so it also ends after this many times its seconds.
const PATIENCE: u64 = 120;

/// What `work` gives, or `None` if it crashed or went past `allowance`. It must need no other thread.
pub fn isolated(allowance: Allowance, work: impl FnOnce() -> Vec<u8>) -> io::Result<Option<Vec<u8>>> {
    let most_bytes = mapped_bytes()?.saturating_add(allowance.bytes);
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: the copy never returns into its caller. The allocators work after a fork, and an alarm ends a wait for
    // any other lock that a lost thread held.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(io::Error::last_os_error());
    }
    if child == 0 {
        drop(reader);
        confine(allowance.seconds, most_bytes);
        let _ = panic::catch_unwind(AssertUnwindSafe(|| send(&work(), writer)));
        // SAFETY: this runs none of the handlers and destructors that belong to the original.
        unsafe { libc::_exit(0) }
    }
    drop(writer);
    let mut message = Vec::new();
    let received = reader.read_to_end(&mut message);
    drop(reader);
    // The status is not read: a host that ignores `SIGCHLD` has none to give.
    // SAFETY: the status may be null.
    while unsafe { libc::waitpid(child, ptr::null_mut(), 0) } < 0
        && io::Error::last_os_error().kind() == ErrorKind::Interrupted
    {}
    received?;
    Ok(unwrap_whole(message))
}

/// The length comes last, to show that all has arrived.
fn send(bytes: &[u8], mut pipe: PipeWriter) -> io::Result<()> {
    pipe.write_all(bytes)?;
    pipe.write_all(&bytes.len().to_le_bytes())
}

fn unwrap_whole(mut message: Vec<u8>) -> Option<Vec<u8>> {
    let (bytes, length) = message.split_last_chunk()?;
    let length = usize::from_le_bytes(*length);
    if bytes.len() != length {
        return None;
    }
    message.truncate(length);
    Some(message)
}

fn mapped_bytes() -> io::Result<u64> {
    let sizes = fs::read_to_string("/proc/self/statm")?;
    let pages: u64 = sizes.split(' ').next().unwrap_or_default().parse().map_err(io::Error::other)?;
    // SAFETY: it has no preconditions.
    Ok(pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64)
}

/// Makes this process end without a word or a core file at a crash, and at its limits.
fn confine(seconds: u64, most_bytes: u64) {
    // SAFETY: each call changes only this process, and is given live plain data, for which zeros are valid.
    unsafe {
        libc::close(libc::STDERR_FILENO);
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        for signal in [libc::SIGABRT, libc::SIGALRM, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSEGV] {
            libc::signal(signal, libc::SIG_DFL);
        }
        for (resource, most) in [(libc::RLIMIT_CPU, seconds), (libc::RLIMIT_AS, most_bytes)] {
            let mut limit: libc::rlimit = mem::zeroed();
            libc::getrlimit(resource, &mut limit);
            let most = most.min(limit.rlim_cur);
            libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most });
        }
        libc::alarm(seconds.saturating_mul(PATIENCE).try_into().unwrap_or(u32::MAX));
    }
}
