//! The system calls that make and join a network namespace. All are safe between fork and exec.

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, mem};

use nix::errno::Errno;
use nix::libc;

/// Moves this process to a new network that has only loopback. A user namespace lets anyone make one.
pub fn isolate() -> io::Result<()> {
    // SAFETY: these calls get no pointer but one to `request`, for which all zeroes are valid, and nothing
    // else owns the new socket.
    unsafe {
        Errno::result(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNET))?;
        let socket = OwnedFd::from_raw_fd(Errno::result(libc::socket(libc::AF_INET, libc::SOCK_DGRAM, 0))?);
        let mut request: libc::ifreq = mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        Errno::result(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request))?;
    }
    Ok(())
}

/// Moves this process into the namespace that an open file of `/proc/PID/ns` stands for.
pub fn join(namespace: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: the call reads no memory.
    Errno::result(unsafe { libc::setns(namespace.as_raw_fd(), 0) })?;
    Ok(())
}
