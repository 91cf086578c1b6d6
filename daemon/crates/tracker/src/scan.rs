//! Compares the disk with the index. It reads no file's content, and changes no entry.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cxagent_protocol::repository::is_repository;
use ignore::{IncrementalIgnore, WalkBuilder};

use crate::entry::{Entry, Kind};
use crate::error::{Error, Result};
use crate::store::Tree;
use crate::tracked::Tracked;
use crate::watch::Watch;

/// Outside a repository, a folder that holds one of these is taken as ignored.
const CACHE_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// A path whose entry may be out of date. The new entry has no digest yet.
pub struct Difference {
    pub path: PathBuf,
    pub old: Option<Box<Entry>>,
    pub new: Option<Entry>,
    /// Whether the path only enters or leaves the index, because the ignore rules have changed.
    pub is_silent: bool,
}

pub struct Scan<'a> {
    pub tree: &'a Tree,
    pub watch: &'a mut Watch,
    /// These folders are taken as ignored.
    pub excluded: &'a [PathBuf],
    pub tracked: &'a Tracked,
    /// These files are read again even if their metadata is as it was.
    pub touched: &'a BTreeSet<PathBuf>,
    /// Whether known folders are matched against the ignore rules again. Otherwise each stays what
    /// it was, so that a command can't hide its changes by editing `.gitignore`.
    pub applies_new_rules: bool,
    /// The scan lists no more new paths than this.
    pub room: u64,
    pub ignore_rules: Option<IncrementalIgnore>,
    /// A new folder comes before what is in it, and a removed one after.
    pub differences: Vec<Difference>,
}

impl Scan<'_> {
    pub fn whole_tree(&mut self, root: &Metadata) -> Result<()> {
        let path = &self.tree.root;
        self.watch.add(path, root.dev());
        let names = list(path).map_err(|error| Error::unreadable(path, &error))?;
        self.compare_children(path, names, self.tree.children(path)?, false)
    }

    /// Looks at the touched paths, and at all that lies under them.
    pub fn touched_paths(&mut self) -> Result<()> {
        let mut last: Option<&Path> = None;
        for path in self.touched {
            if last.is_some_and(|last| path.starts_with(last)) {
                continue;
            }
            match self.kind_of_parent(path)? {
                Some(Kind::Folder) => self.compare(path.clone(), self.tree.entry(path)?, false)?,
                Some(Kind::Ignored) => {
                    let old = self.tree.entry(path)?;
                    if old.is_some() || self.tracked.includes(path) {
                        self.compare_tracked(path.clone(), old, false)?;
                    }
                }
                // An event can come from a folder that has left the index since.
                _ => continue,
            }
            last = Some(path);
        }
        Ok(())
    }

    fn kind_of_parent(&self, path: &Path) -> Result<Option<Kind>> {
        let Some(folder) = path.parent() else { return Ok(None) };
        if folder == self.tree.root {
            return Ok(Some(Kind::Folder));
        }
        Ok(self.tree.entry(folder)?.map(|entry| entry.kind))
    }

    fn compare(&mut self, path: PathBuf, old: Option<Entry>, is_silent: bool) -> Result<()> {
        let metadata = match fs::symlink_metadata(&path) {
            Ok(metadata) => metadata,
            Err(error) if is_gone(&error) => return self.remove(path, old, is_silent),
            // What can't be seen is never taken as removed.
            Err(error) if is_out_of_reach(&error) => return Ok(()),
            Err(error) => return Err(Error::unreadable(&path, &error)),
        };
        if old.is_none() {
            let Some(room) = self.room.checked_sub(1) else { return Ok(()) };
            self.room = room;
        }
        let kind = if path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git")) {
            Kind::Repository
        } else if metadata.is_dir() {
            return self.compare_folder(path, old, &metadata, is_silent);
        } else if metadata.is_file() {
            Kind::File
        } else if metadata.is_symlink() {
            Kind::Link
        } else {
            // Sockets, FIFOs and devices have nothing that could be brought back.
            return self.remove(path, old, is_silent);
        };
        self.remove_children(&path, old.as_ref(), is_silent)?;
        self.note(path, old, Entry::new(kind, &metadata), is_silent);
        Ok(())
    }

    fn compare_folder(
        &mut self,
        path: PathBuf,
        old: Option<Entry>,
        metadata: &Metadata,
        is_silent: bool,
    ) -> Result<()> {
        let was_listed = old.as_ref().is_some_and(|old| old.kind == Kind::Folder);
        let was_ignored = old.as_ref().is_some_and(|old| old.kind == Kind::Ignored);
        // A folder that was left out because it was closed may be open now.
        let has_new_mode = old.as_ref().is_some_and(|old| old.mode != metadata.mode() & 0o7777);
        let keeps_its_kind =
            (was_listed || (was_ignored && !has_new_mode)) && !self.applies_new_rules;
        let is_ignored = if keeps_its_kind { was_ignored } else { self.is_ignored(&path) };
        let mut names = None;
        if !is_ignored {
            self.watch.add(&path, metadata.dev());
            match list(&path) {
                Ok(listed) => names = Some(listed),
                Err(error) if is_gone(&error) => return self.remove(path, old, is_silent),
                Err(error) if is_out_of_reach(&error) && was_listed => {
                    self.note(path, old, Entry::new(Kind::Folder, metadata), is_silent);
                    return Ok(());
                }
                Err(error) if is_out_of_reach(&error) => {}
                Err(error) => return Err(Error::unreadable(&path, &error)),
            }
        }
        let Some(names) = names else {
            return self.compare_ignored(path, old, metadata, is_silent);
        };
        let is_silent = is_silent || was_ignored;
        let known = self.known_children(&path, old.as_ref())?;
        self.note(path.clone(), old, Entry::new(Kind::Folder, metadata), is_silent);
        self.compare_children(&path, names, known, is_silent)
    }

    /// Looks at an ignored folder, and at what git tracks in it.
    fn compare_ignored(
        &mut self,
        path: PathBuf,
        old: Option<Entry>,
        metadata: &Metadata,
        is_silent: bool,
    ) -> Result<()> {
        let was_listed = old.as_ref().is_some_and(|old| old.kind == Kind::Folder);
        let mut known = self.known_children(&path, old.as_ref())?;
        let mut names = BTreeSet::new();
        if !self.excluded.contains(&path) {
            names = self.tracked.names_in(&path);
        }
        // After a crash git has not been asked yet, and the index alone knows the tracked files.
        if !self.applies_new_rules && !was_listed {
            names.extend(known.keys().cloned());
        }
        let mut new = Entry::new(Kind::Ignored, metadata);
        new.was_listed = was_listed || old.as_ref().is_some_and(|old| old.was_listed);
        new.holds_tracked = !names.is_empty();
        if new.holds_tracked {
            self.watch.add(&path, metadata.dev());
        }
        self.note(path.clone(), old, new, is_silent || was_listed);
        for name in names {
            let old = known.remove(&name);
            // A file that git has only begun to track is not new.
            let is_silent = old.is_none() && (is_silent || self.applies_new_rules);
            self.compare_tracked(path.join(name), old, is_silent)?;
        }
        for (name, untracked) in known {
            self.remove(path.join(name), Some(untracked), true)?;
        }
        Ok(())
    }

    /// Looks at a path in an ignored folder, where every folder is ignored too.
    fn compare_tracked(
        &mut self,
        path: PathBuf,
        old: Option<Entry>,
        is_silent: bool,
    ) -> Result<()> {
        match fs::symlink_metadata(&path) {
            Ok(folder) if folder.is_dir() => self.compare_ignored(path, old, &folder, is_silent),
            _ => self.compare(path, old, is_silent),
        }
    }

    fn known_children(
        &self,
        path: &Path,
        old: Option<&Entry>,
    ) -> Result<BTreeMap<OsString, Entry>> {
        match old.map(|old| old.kind) {
            Some(Kind::Folder | Kind::Ignored) => self.tree.children(path),
            _ => Ok(BTreeMap::new()),
        }
    }

    fn compare_children(
        &mut self,
        folder: &Path,
        mut names: BTreeSet<OsString>,
        mut known: BTreeMap<OsString, Entry>,
        is_silent: bool,
    ) -> Result<()> {
        // A listing can miss a name that is being replaced, so the known ones are looked up too.
        names.extend(known.keys().cloned());
        for name in names {
            let old = known.remove(&name);
            let is_silent = is_silent && old.is_none();
            self.compare(folder.join(&name), old, is_silent)?;
        }
        Ok(())
    }

    fn note(&mut self, path: PathBuf, old: Option<Entry>, new: Entry, is_silent: bool) {
        let is_current = old.as_ref().is_some_and(|old| {
            let needs_reading = old.is_racy || (old.has_content() && self.touched.contains(&path));
            old.looks_like(&new) && !needs_reading
        });
        if !is_current {
            let old = old.map(Box::new);
            self.differences.push(Difference { path, old, new: Some(new), is_silent });
        }
    }

    fn remove(&mut self, path: PathBuf, old: Option<Entry>, is_silent: bool) -> Result<()> {
        if old.is_some() {
            self.remove_children(&path, old.as_ref(), is_silent)?;
            self.differences.push(Difference {
                path,
                old: old.map(Box::new),
                new: None,
                is_silent,
            });
        }
        Ok(())
    }

    fn remove_children(&mut self, path: &Path, old: Option<&Entry>, is_silent: bool) -> Result<()> {
        for (name, child) in self.known_children(path, old)? {
            self.remove(path.join(name), Some(child), is_silent)?;
        }
        Ok(())
    }

    fn is_ignored(&mut self, folder: &Path) -> bool {
        let root = &self.tree.root;
        if self.excluded.iter().any(|excluded| excluded == folder) {
            return true;
        }
        let is_repository = is_repository(root);
        // A project without git has had no reason to list its caches.
        if !is_repository
            && (folder.ends_with("node_modules")
                || CACHE_MARKERS.iter().any(|marker| folder.join(marker).exists()))
        {
            return true;
        }
        // Reading the rules from a FIFO or a device would never end.
        let mut parents = folder.ancestors().skip(1).take_while(|parent| parent.starts_with(root));
        if parents
            .any(|parent| parent.join(".gitignore").metadata().is_ok_and(|rules| !rules.is_file()))
        {
            return false;
        }
        if self.ignore_rules.is_none() {
            let mut builder = WalkBuilder::new(root);
            builder.hidden(false).ignore(false).parents(false).require_git(is_repository);
            self.ignore_rules = builder.build_matchers().pop();
        }
        let relative = folder.strip_prefix(root).unwrap_or(folder);
        self.ignore_rules.as_mut().is_some_and(|rules| rules.matched(relative, true).is_ignore())
    }
}

fn list(folder: &Path) -> io::Result<BTreeSet<OsString>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
}

fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Whether a path is forbidden, or longer than the kernel takes.
fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidFilename)
}
