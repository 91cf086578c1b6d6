//! Brings a project's index up to date, and journals what the open marks are to blame for.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crate::activity::{Activity, PathTest};
use crate::content;
use crate::entry::{Entry, Kind, since_epoch};
use crate::error::{Error, Result};
use crate::origin::Origins;
use crate::scan::{Difference, Scan};
use crate::store::{Tree, Update};
use crate::survey::{Summary, Survey, Viewer};
use crate::tracked::Tracked;
use crate::watch::Watch;

/// One commit has at most this many paths and about this much content.
const BATCH_PATHS: usize = 1024;
const BATCH_BYTES: usize = 2 * 1024 * 1024;
/// A larger file that a job keeps writing gets no more copies, since each command would store one.
const MAX_CHURNED_BYTES: u64 = 1024 * 1024;
/// A project that was too large is not walked again this soon, unless its `.gitignore` changes.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(60);
const LONG_SCAN: Duration = Duration::from_millis(10);
const QUIET_TIME: Duration = Duration::from_millis(100);

/// The size of the largest project that gets an index.
#[derive(Clone, Copy)]
pub struct Limits {
    pub paths: u64,
    pub mebibytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { paths: 200_000, mebibytes: 2048 }
    }
}

pub struct Index {
    tree: Tree,
    activity: Arc<Activity>,
    limits: Limits,
    watch: Watch,
    summary: Summary,
    tracked: Tracked,
    /// The root's inode at the last update, if that succeeded. Otherwise the watch is not enough.
    scanned_root: Option<u64>,
    has_new_rules: bool,
    refusal: Option<Refusal>,
    changes_seen: u64,
}

struct Refusal {
    error: Error,
    at: Instant,
    rules_modified: Option<SystemTime>,
}

/// What one update does besides following the watch.
#[derive(Default)]
pub struct Pass<'a> {
    /// A session that is about to work here.
    pub viewer: Option<&'a Viewer>,
    pub applies_new_rules: bool,
    /// After a crash, the time by which the commands had ended.
    pub cut_off: Option<i64>,
}

impl Index {
    pub fn load(tree: Tree, activity: Arc<Activity>, limits: Limits) -> Result<Self> {
        Ok(Self {
            summary: Summary::load(&tree)?,
            tree,
            activity,
            limits,
            watch: Watch::new(),
            tracked: Tracked::default(),
            scanned_root: None,
            has_new_rules: true,
            refusal: None,
            changes_seen: 0,
        })
    }

    /// Makes the index ready for a session's command.
    pub fn prepare_for(&mut self, viewer: &Viewer) -> Result<()> {
        let began = Instant::now();
        self.catch_up(viewer)?;
        // What others did during a long scan must not be left for the command's mark.
        if began.elapsed() > LONG_SCAN && self.watch.works() {
            self.update(&Pass { viewer: Some(viewer), ..Pass::default() })?;
        }
        match self.summary.ignored_folder_around(&viewer.cwd) {
            Some(folder) => Err(Error::Ignored(folder.into())),
            None => Ok(()),
        }
    }

    /// New ignore rules take effect only here, and so does a change in what git tracks.
    fn catch_up(&mut self, viewer: &Viewer) -> Result<()> {
        if let Some(refusal) = self.refusal.take()
            && refusal.at.elapsed() < REFUSAL_LIFETIME
            && refusal.rules_modified == self.rules_modified()
        {
            return Err(self.refusal.insert(refusal).error.clone());
        }
        let pass = Pass { viewer: Some(viewer), ..Pass::default() };
        let mut updated = Ok(());
        // The marks that are open get their changes under the old rules.
        if !self.has_new_rules || self.activity.has_marks_in(&self.tree.root) {
            updated = self.update(&pass);
        }
        if let Some(git) = &viewer.git {
            let changed = self.tracked.refresh(&self.tree.root, git);
            self.has_new_rules |=
                changed.iter().any(|file| self.summary.is_in_ignored_folder(file));
        }
        if !self.has_new_rules {
            return updated;
        }
        self.update(&Pass { applies_new_rules: true, ..pass })
    }

    pub fn survey(&mut self, viewer: &Viewer) -> Result<Survey> {
        self.summary.survey(&self.tree, viewer)
    }

    /// After a failure, the marks that are open know that their record has a gap.
    pub fn update(&mut self, pass: &Pass) -> Result<()> {
        let Err(error) = self.try_update(pass) else { return Ok(()) };
        if matches!(error, Error::TooLarge { .. } | Error::NoRoom(_)) {
            let rules_modified = self.rules_modified();
            self.refusal =
                Some(Refusal { error: error.clone(), at: Instant::now(), rules_modified });
            self.has_new_rules = true;
        }
        let mut marks = self.activity.marks.lock();
        for mark in marks.values_mut().filter(|mark| mark.root == self.tree.root) {
            mark.stored.has_gap = true;
            mark.failure = Some(error.clone());
            if let Err(error) = self.tree.save_mark(&mark.stored) {
                tracing::warn!("{error}");
            }
        }
        Err(error)
    }

    /// Updates after a crash. A quick restart can find the commands still dying, so this goes on
    /// until nothing more changes, or until `cut_off`, by when they have been killed.
    pub fn update_until_quiet(&mut self, cut_off: i64) -> Result<()> {
        let pass = Pass { cut_off: Some(cut_off), ..Pass::default() };
        self.update(&pass)?;
        while since_epoch(SystemTime::now()) < cut_off {
            let seen = self.changes_seen;
            std::thread::sleep(QUIET_TIME);
            self.update(&pass)?;
            if self.changes_seen == seen {
                break;
            }
        }
        Ok(())
    }

    fn try_update(&mut self, pass: &Pass) -> Result<()> {
        let scanned_root = self.scanned_root.take();
        let root = fs::symlink_metadata(&self.tree.root)
            .map_err(|error| Error::unreadable(&self.tree.root, &error))?;
        let watched = self.watch.take_touched();
        let mut scans_all = pass.applies_new_rules
            || scanned_root != Some(root.ino())
            || watched.as_ref().is_none_or(|touched| touched.contains(&self.tree.root));
        let mut touched = watched.unwrap_or_default();
        touched.extend(self.written_by_other_names());
        if let Some(viewer) = pass.viewer {
            touched.extend(self.summary.miscopied(&self.tree, viewer)?);
        }
        let mut differences = self.scan(&root, &touched, scans_all, pass)?;
        // No event names the file from which a hard link was made.
        if !scans_all && differences.iter().any(is_new_hard_link) {
            scans_all = true;
            differences = self.scan(&root, &touched, scans_all, pass)?;
        }
        let edits_rules =
            differences.iter().any(|found| found.path.ends_with(".gitignore") && !is_reread(found));
        self.has_new_rules = !pass.applies_new_rules && (self.has_new_rules || edits_rules);

        let fits = self.check_limits(&differences);
        if fits.is_err() {
            // What happened to the known paths is still worth recording.
            differences.retain(|difference| difference.old.is_some());
        }
        self.apply(differences, pass)?;
        fits?;
        self.scanned_root = Some(root.ino());
        Ok(())
    }

    fn scan(
        &mut self,
        root: &Metadata,
        touched: &BTreeSet<PathBuf>,
        scans_all: bool,
        pass: &Pass,
    ) -> Result<Vec<Difference>> {
        let mut scan = Scan {
            tree: &self.tree,
            watch: &mut self.watch,
            excluded: &self.activity.excluded,
            tracked: &self.tracked,
            touched,
            applies_new_rules: pass.applies_new_rules,
            room: self.limits.paths + 1,
            ignore_rules: None,
            differences: Vec::new(),
        };
        if scans_all {
            scan.whole_tree(root)?;
        } else {
            scan.touched_paths()?;
        }
        Ok(scan.differences)
    }

    fn written_by_other_names(&self) -> Vec<PathBuf> {
        let mut written = Vec::new();
        for (path, old) in self.summary.linked() {
            let now = fs::symlink_metadata(path).map(|metadata| Entry::new(old.kind, &metadata));
            if old.is_racy || !now.is_ok_and(|now| now.looks_like(old)) {
                written.push(path.clone());
            }
        }
        written
    }

    /// This comes before any copy is made, so that a project that is too large takes no room.
    fn check_limits(&self, differences: &[Difference]) -> Result<()> {
        let Summary { mut entries, mut copied_bytes, .. } = self.summary;
        for Difference { old, new, .. } in differences {
            if let Some(new) = new {
                entries += 1;
                copied_bytes += new.copied_bytes();
            }
            if let Some(old) = old {
                entries = entries.saturating_sub(1);
                copied_bytes = copied_bytes.saturating_sub(old.copied_bytes());
            }
        }
        let too_large = |limit| Err(Error::TooLarge { root: self.tree.root.clone(), limit });
        if entries > self.limits.paths {
            return too_large(format!("{} files", self.limits.paths));
        }
        if copied_bytes > self.limits.mebibytes << 20 {
            return too_large(format!("{} MiB", self.limits.mebibytes));
        }
        let folder = &self.tree.store.folder;
        let growth = copied_bytes.saturating_sub(self.summary.copied_bytes);
        // The sessions' own database must not find the disk full.
        if growth > 0
            && rustix::fs::statvfs(folder)
                .is_ok_and(|disk| disk.f_bavail * disk.f_frsize < 2 * growth)
        {
            return Err(Error::NoRoom(folder.clone()));
        }
        Ok(())
    }

    fn apply(&mut self, differences: Vec<Difference>, pass: &Pass) -> Result<()> {
        let origins = Origins::new(&differences, pass.cut_off);
        let readers = self.readers(pass);
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        for Difference { path, old, new, is_silent } in differences {
            let old = old.map(|old| *old);
            let mut update = Update { path, old, new, content: None, blamed: Vec::new() };
            let is_bulky = update.new.as_ref().is_some_and(|new| new.size > MAX_CHURNED_BYTES);
            if !(is_bulky && self.activity.is_churned(&update.path)) {
                copy(&mut update, &readers)?;
            }
            if !is_silent && is_change(&update) {
                self.changes_seen += 1;
                update.blamed = self.activity.blame(&self.tree.root, &update.path);
            }
            let is_moved_in = origins.judge(&mut update);
            if !is_moved_in {
                note_maker(&mut update);
            }
            if update.old != update.new {
                batch_bytes += update.content.as_ref().map_or(0, Vec::len);
                batch.push(update);
            }
            if batch.len() == BATCH_PATHS || batch_bytes >= BATCH_BYTES {
                self.commit(&std::mem::take(&mut batch))?;
                batch_bytes = 0;
            }
        }
        if batch.is_empty() { Ok(()) } else { self.commit(&batch) }
    }

    fn commit(&mut self, updates: &[Update]) -> Result<()> {
        self.tree.apply(updates)?;
        let is_watched = |entry: &Option<Entry>| {
            entry.as_ref().is_some_and(|entry| entry.kind == Kind::Folder || entry.holds_tracked)
        };
        let mut unlisted = HashSet::new();
        for Update { path, old, new, .. } in updates {
            self.summary.update(path, old.as_ref(), new.as_ref());
            if is_watched(old) && !is_watched(new) {
                unlisted.insert(path.as_path());
            }
        }
        self.watch.remove(&unlisted);
        Ok(())
    }

    /// What each session that is at work here may not read.
    fn readers(&self, pass: &Pass) -> Vec<PathTest> {
        let marks = self.activity.marks.lock();
        let marks = marks.values().filter(|mark| mark.root == self.tree.root);
        let of_viewer = pass.viewer.map(|viewer| viewer.hides.clone());
        marks.map(|mark| mark.hides.clone()).chain(of_viewer).collect()
    }

    fn rules_modified(&self) -> Option<SystemTime> {
        fs::metadata(self.tree.root.join(".gitignore")).ok()?.modified().ok()
    }
}

/// Reads the new content, unless the file is too large or none of the readers may see it.
fn copy(update: &mut Update, readers: &[PathTest]) -> Result<()> {
    let Some(new) = &mut update.new else { return Ok(()) };
    let path: &Path = &update.path;
    let is_hidden = || new.kind == Kind::File && readers.iter().all(|hides| hides(path));
    if !new.has_content() || new.is_large() || is_hidden() {
        return Ok(());
    }
    let old_digest = update.old.as_ref().and_then(|old| old.digest.as_ref());
    match content::read(path, new)? {
        Some(content) => {
            new.digest = Some(content::digest(&content));
            if new.digest.as_ref() != old_digest {
                update.content = Some(content);
            }
        }
        // After `chmod 000` the old copy is still right.
        None if update.old.as_ref().is_some_and(|old| new.looks_unwritten_since(old)) => {
            new.digest = old_digest.cloned();
        }
        None => {}
    }
    Ok(())
}

fn note_maker(update: &mut Update) {
    let Some(new) = &mut update.new else { return };
    if new.digest.is_some() {
        return;
    }
    // What has a copy loses nothing by being replaced.
    let old = update.old.as_ref().filter(|old| old.digest.is_none());
    new.maker = match (old, update.blamed.as_slice()) {
        (Some(old), _) => old.maker.clone(),
        (None, [only]) => Some(only.author.session.as_str().into()),
        (None, _) => None,
    };
}

fn is_change(update: &Update) -> bool {
    match (&update.old, &update.new) {
        (Some(old), Some(new)) => !old.is_equivalent(new),
        _ => true,
    }
}

/// Whether the file is only read again to be sure.
fn is_reread(difference: &Difference) -> bool {
    matches!((&difference.old, &difference.new), (Some(old), Some(new)) if old.looks_like(new))
}

fn is_new_hard_link(Difference { old, new, .. }: &Difference) -> bool {
    let Some(new) = new else { return false };
    new.is_linked && old.as_ref().is_none_or(|old| !old.is_linked || old.inode != new.inode)
}
