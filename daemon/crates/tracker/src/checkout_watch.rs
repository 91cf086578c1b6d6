//! Says whether anything in a git checkout has changed. Unlike an index, it copies nothing.

use std::fs;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use rustix::io::ioctl_fionread;

use crate::watch::Watch;

/// The kernel limits a user's watches, and the indexes need them more.
const MAX_FOLDERS: usize = 2000;

pub struct CheckoutWatch {
    root: PathBuf,
    git_dir: PathBuf,
    /// The root's inode at the last look. No event tells when the root is replaced.
    root_inode: Option<u64>,
    /// This is `None` before the first look, and for a checkout that is too large.
    watch: Option<Watch>,
}

impl CheckoutWatch {
    /// Touches no file.
    pub fn new(root: PathBuf, git_dir: PathBuf) -> Self {
        Self { root, git_dir, root_inode: None, watch: None }
    }

    /// Whether a file outside the ignored folders, git's index or `HEAD` may have changed since the
    /// last call.
    pub fn has_changed(&mut self) -> bool {
        let root_inode = self.current_root_inode();
        if root_inode != self.root_inode {
            self.root_inode = root_inode;
            self.watch = self.add_folders(Watch::new());
            return true;
        }
        let Some(mut watch) = self.watch.take() else { return true };
        let touched = watch.take_touched();
        let may_add_folders = |path: &PathBuf| path.is_dir() || path.ends_with(".gitignore");
        if touched.as_ref().is_none_or(|touched| touched.iter().any(may_add_folders)) {
            self.watch = self.add_folders(watch);
            return true;
        }
        self.watch = Some(watch);
        touched.is_some_and(|touched| !touched.is_empty())
    }

    /// Whether nothing has happened since the last call of [`Self::has_changed`]. Unlike that, this
    /// never walks the checkout, and uses up no news.
    pub fn is_quiet(&self) -> bool {
        self.descriptor().is_some_and(|events| ioctl_fionread(events) == Ok(0))
            && self.current_root_inode() == self.root_inode
    }

    /// This can be read once something has happened. A checkout that isn't watched has none.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.watch.as_ref()?.descriptor()
    }

    fn current_root_inode(&self) -> Option<u64> {
        fs::metadata(&self.root).ok().map(|root| root.ino())
    }

    fn add_folders(&self, mut watch: Watch) -> Option<Watch> {
        if !can_enter(&self.root) {
            return None;
        }
        watch.add(&self.git_dir, fs::metadata(&self.git_dir).ok()?.dev());
        let folders = WalkBuilder::new(&self.root)
            .standard_filters(false)
            .git_ignore(true)
            .require_git(false)
            .filter_entry(|entry| {
                entry.file_type().is_some_and(|kind| kind.is_dir()) && can_enter(entry.path())
            })
            .build();
        // Git can't see into a folder that can't be read either.
        for (count, folder) in folders.flatten().enumerate() {
            if count == MAX_FOLDERS || !watch.works() {
                return None;
            }
            if let Ok(metadata) = folder.metadata() {
                watch.add(folder.path(), metadata.dev());
            }
        }
        Some(watch)
    }
}

/// The walk opens each `.gitignore`, and would wait for ever on one that is a pipe.
fn can_enter(folder: &Path) -> bool {
    let has_odd_rules = fs::metadata(folder.join(".gitignore")).is_ok_and(|rules| !rules.is_file());
    !folder.ends_with(".git") && !has_odd_rules
}
