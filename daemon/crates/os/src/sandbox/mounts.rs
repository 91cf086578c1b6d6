//! The mounts of one command. Landlock can only grant whole trees, so these make the exceptions
//! inside a writable folder. They also stop `chmod` and `touch` outside, which Landlock doesn't.

use std::ffi::CString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::{env, io};

use anyhow::{Context, Result};
use nix::libc::{
    CLONE_NEWNS, MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY, MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_RDONLY,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};

use super::rules::Sandbox;
use super::syscalls::{attach, copy_tree, mount_new, restrict_tree, unshare};

/// What is mounted at one path.
enum Layer {
    /// A copy of the path from before all became read-only.
    Writable(OwnedFd),
    ReadOnly,
    StandIn(OwnedFd),
    Mask,
}

/// Gives the calling process its own view of the files.
pub fn arrange(sandbox: &Sandbox) -> Result<()> {
    let working_directory = env::current_dir()?;
    unshare(CLONE_NEWNS).context("can't make a mount namespace")?;
    let root = open(Path::new("/"))?;
    restrict_tree(&root, 0).context("can't make the mounts private")?;

    let layers = layers(sandbox)?;
    // The root of a process can't be mounted over.
    if !sandbox.writable.iter().any(|folder| folder == Path::new("/")) {
        restrict_tree(&root, MOUNT_ATTR_RDONLY).context("can't make the mounts read-only")?;
    }
    // The kernel refuses to rename what is a mount point anywhere in the namespace. These mounts
    // end up under the writable copies, so files still move in and out of a pinned folder.
    for path in &sandbox.pinned {
        at(path, |place| attach(&copy_tree(place)?, place))?;
    }
    replace_devices(sandbox.limits.memory_mib).context("can't mount /dev/shm and /dev/pts")?;
    for (path, layer) in layers {
        at(path, |place| layer.mount(place))?;
    }
    // The process would otherwise stay in the mount that is now covered.
    env::set_current_dir(&working_directory)
        .with_context(|| format!("can't enter {}", working_directory.display()))
}

/// Lists the layers, each after those above it. At the same path, the strictest comes last.
fn layers(sandbox: &Sandbox) -> Result<Vec<(&Path, Layer)>> {
    let mut layers = Vec::new();
    for path in sandbox.writable.iter().filter(|path| *path != Path::new("/")) {
        if let Some(tree) = at(path, copy_tree)? {
            layers.push((path.as_path(), Layer::Writable(tree)));
        }
    }
    if let Some(folder) = &sandbox.tmp {
        layers
            .extend(at(folder, copy_tree)?.map(|tree| (Path::new("/tmp"), Layer::Writable(tree))));
    }
    for (path, stand_in) in &sandbox.stand_ins {
        layers.extend(at(stand_in, copy_tree)?.map(|tree| (path.as_path(), Layer::StandIn(tree))));
    }
    layers.extend(sandbox.read_only.iter().map(|path| (path.as_path(), Layer::ReadOnly)));
    layers.extend(sandbox.masked.iter().map(|path| (path.as_path(), Layer::Mask)));
    layers.sort_by_key(|(path, _)| *path);
    Ok(layers)
}

impl Layer {
    fn mount(&self, place: &OwnedFd) -> io::Result<()> {
        let (tree, flags) = match self {
            Self::Writable(tree) => return attach(tree, place),
            Self::ReadOnly => (copy_tree(place)?, MOUNT_ATTR_RDONLY),
            Self::StandIn(tree) => (tree.try_clone()?, MOUNT_ATTR_RDONLY),
            Self::Mask if is_folder(place)? => {
                let place = CString::new(format!("/proc/self/fd/{}", place.as_raw_fd()))?;
                return mount_new(c"tmpfs", &place, MS_RDONLY, c"mode=000");
            }
            // Root would read a file of mode 000 as empty, and git would stage it so. Nobody can
            // open a device on a mount that forbids devices.
            Self::Mask => {
                (copy_tree(&open(Path::new("/dev/null"))?)?, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV)
            }
        };
        restrict_tree(&tree, flags)?;
        attach(&tree, place)
    }
}

/// The machine's `/dev/pts` and `/dev/shm` hold the user's terminals, and the shared memory of other programs.
fn replace_devices(memory_mib: u64) -> Result<()> {
    if Path::new("/dev/shm").is_dir() {
        let options = CString::new(format!("size={memory_mib}m"))?;
        mount_new(c"tmpfs", c"/dev/shm", MS_NOSUID | MS_NODEV, &options)?;
    }
    mount_new(c"devpts", c"/dev/pts", MS_NOSUID | MS_NOEXEC, c"newinstance,ptmxmode=0666")?;
    Ok(())
}

/// Does something at a path, unless nothing is there that the command could reach.
fn at<T>(path: &Path, action: impl FnOnce(&OwnedFd) -> io::Result<T>) -> Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    let done = match open(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | PermissionDenied) => {
            return Ok(None);
        }
        place => place.and_then(|place| action(&place)),
    };
    done.map(Some).with_context(|| format!("can't mount {}", path.display()))
}

/// Follows no link, since a running job could have put one in the way.
fn open(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

fn is_folder(place: &OwnedFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(fstat(place)?.st_mode).is_dir())
}
