//! The system calls for mounts and namespaces, as safe functions.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::libc;
use rustix::net::{AddressFamily, SocketType};

/// A mount and all mounts below it, named by a descriptor alone.
const WHOLE_TREE: libc::c_int = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;

pub fn unshare(namespaces: libc::c_int) -> io::Result<()> {
    // SAFETY: the call takes no pointer, and no caller unshares the table of descriptors.
    Errno::result(unsafe { libc::unshare(namespaces) })?;
    Ok(())
}

/// Joins these namespaces of the process that the descriptor stands for.
pub fn join(process: &OwnedFd, namespaces: libc::c_int) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    Errno::result(unsafe { libc::setns(process.as_raw_fd(), namespaces) })?;
    Ok(())
}

/// Copies what is at this place into a mount that is not attached anywhere yet.
pub fn copy_tree(place: &OwnedFd) -> io::Result<OwnedFd> {
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | WHOLE_TREE.cast_unsigned();
    // SAFETY: the path is a C string, and nothing else owns the descriptor that comes back.
    unsafe {
        let tree = libc::syscall(libc::SYS_open_tree, place.as_raw_fd(), c"".as_ptr(), flags);
        Ok(OwnedFd::from_raw_fd(Errno::result(tree)? as i32))
    }
}

pub fn attach(tree: &OwnedFd, place: &OwnedFd) -> io::Result<()> {
    let flags = libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_EMPTY_PATH;
    let (tree, place, empty) = (tree.as_raw_fd(), place.as_raw_fd(), c"".as_ptr());
    // SAFETY: both paths are C strings.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_move_mount, tree, empty, place, empty, flags)
    })?;
    Ok(())
}

/// Adds `MOUNT_ATTR_` flags to a tree of mounts, and cuts it off from the mounts of other
/// namespaces.
pub fn restrict_tree(tree: &OwnedFd, flags: u64) -> io::Result<()> {
    let propagation = libc::MS_PRIVATE;
    let change = libc::mount_attr { attr_set: flags, attr_clr: 0, propagation, userns_fd: 0 };
    let (tree, size) = (tree.as_raw_fd(), size_of_val(&change));
    // SAFETY: the path is a C string, and the size is that of the structure.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_mount_setattr, tree, c"".as_ptr(), WHOLE_TREE, &change, size)
    })?;
    Ok(())
}

/// Mounts a new, empty file system.
pub fn mount_new(
    kind: &CStr,
    place: &CStr,
    flags: libc::c_ulong,
    options: &CStr,
) -> io::Result<()> {
    let (kind, options) = (kind.as_ptr(), options.as_ptr().cast());
    // SAFETY: all pointers are to C strings.
    Errno::result(unsafe { libc::mount(kind, place.as_ptr(), kind, flags, options) })?;
    Ok(())
}

/// A new network has only the loopback interface, and that is down.
pub fn bring_up_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short },
    };
    request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    // SAFETY: this request reads one `ifreq`.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}
