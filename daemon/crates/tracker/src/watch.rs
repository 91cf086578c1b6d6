//! Says which paths of a project may have changed. The kernel queues the events, so no thread
//! waits for them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// Other machines change these file systems unseen: NFS, three kinds of SMB, FUSE, 9P, Ceph, two
/// kinds of AFS, Lustre, GPFS and VirtualBox's shared folders.
const REMOTE_FILE_SYSTEMS: [u32; 12] = [
    0x6969,
    0x517b,
    0xff53_4d42,
    0xfe53_4d42,
    0x6573_5546,
    0x0102_1997,
    0x00c3_6400,
    0x5346_414f,
    0x6b41_4653,
    0x0bd0_0bd0,
    0x4750_4653,
    0x786f_4256,
];

/// A write through `mmap` raises no `MODIFY`, but the end of the mapping raises `CLOSE_WRITE`.
const EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

pub struct Watch {
    /// This is `None` once the watch has failed, and from then on every look is a full scan.
    inotify: Option<OwnedFd>,
    folders: HashMap<i32, PathBuf>,
    local_devices: HashSet<u64>,
}

impl Watch {
    pub fn new() -> Self {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
            .inspect_err(|error| tracing::warn!("can't watch a project for changes: {error}"))
            .ok();
        Self { inotify, folders: HashMap::new(), local_devices: HashSet::new() }
    }

    pub fn works(&self) -> bool {
        self.inotify.is_some()
    }

    /// This can be read while events wait.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.inotify.as_ref().map(AsFd::as_fd)
    }

    /// Watches a folder. This must come before the folder is listed, or a change could be missed.
    pub fn add(&mut self, folder: &Path, device: u64) {
        let Some(inotify) = &self.inotify else { return };
        match inotify::add_watch(inotify, folder, EVENTS) {
            // A folder that was moved keeps its descriptor.
            Ok(descriptor) => _ = self.folders.insert(descriptor, folder.into()),
            // The watch on its parent tells when the folder comes back or can be read.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return,
            Err(Errno::NOSPC) => return self.give_up(folder, "raise fs.inotify.max_user_watches"),
            Err(error) => return self.give_up(folder, &error.to_string()),
        }
        if self.local_devices.insert(device) && is_remote(folder) {
            self.give_up(folder, "it is on a network file system");
        }
    }

    /// Stops watching folders that have left the index.
    pub fn remove(&mut self, gone: &HashSet<&Path>) {
        let Some(inotify) = &self.inotify else { return };
        if gone.is_empty() {
            return;
        }
        for (descriptor, _) in self.folders.extract_if(|_, folder| gone.contains(&**folder)) {
            // The kernel has already dropped the watch of a deleted folder.
            _ = inotify::remove_watch(inotify, descriptor);
        }
    }

    /// The paths that events have named since the last call, or `None` if some may be missing.
    pub fn take_touched(&mut self) -> Option<BTreeSet<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
        let mut events = inotify::Reader::new(self.inotify.as_ref()?, &mut buffer);
        let mut touched = BTreeSet::new();
        let mut is_whole = true;
        loop {
            let event = match events.next() {
                Ok(event) => event,
                Err(Errno::INTR) => continue,
                Err(Errno::AGAIN) if is_whole => return Some(touched),
                Err(_) => return None,
            };
            is_whole &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            let Some(folder) = self.folders.get(&event.wd()) else { continue };
            if let Some(name) = event.file_name() {
                touched.insert(folder.join(OsStr::from_bytes(name.to_bytes())));
            } else if event.events().contains(ReadFlags::DELETE_SELF) {
                touched.extend(self.folders.remove(&event.wd()));
            }
        }
    }

    fn give_up(&mut self, folder: &Path, reason: &str) {
        let folder = folder.display();
        tracing::warn!(
            "can't watch {folder}, so its project is scanned for each command: {reason}"
        );
        self.inotify = None;
        self.folders = HashMap::new();
    }
}

fn is_remote(folder: &Path) -> bool {
    rustix::fs::statfs(folder)
        .is_ok_and(|stats| REMOTE_FILE_SYSTEMS.contains(&(stats.f_type as u32)))
}
