//! Decides what a rewind or a redo does to each path. It changes nothing.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use cxagent_core::session::{Recorded, Version};

use super::disk::{Pinned, version_at};

/// The changes of one path, in the order in which they are taken off the disk.
#[derive(Default)]
pub struct Chain<'a> {
    /// Each pair has the version to find, and the version to leave.
    moves: Vec<(&'a Version, &'a Version)>,
    /// The indexes of the changes in the record.
    pub indexes: Vec<usize>,
    pub is_uncertain: bool,
    /// Whether the file tools made all of the changes.
    pub is_edit: bool,
}

pub type Chains<'a> = BTreeMap<&'a Path, Chain<'a>>;

/// The chains that undo changes, which are given oldest first.
pub fn backward(changes: &[Recorded]) -> Chains<'_> {
    let mut chains = Chains::new();
    for recorded in changes.iter().rev() {
        add(&mut chains, recorded, &recorded.change.after, &recorded.change.before);
    }
    chains
}

/// The chains that make changes again.
pub fn forward(changes: &[Recorded]) -> Chains<'_> {
    let mut chains = Chains::new();
    for recorded in changes {
        add(&mut chains, recorded, &recorded.change.before, &recorded.change.after);
    }
    chains
}

fn add<'a>(chains: &mut Chains<'a>, recorded: &'a Recorded, from: &'a Version, to: &'a Version) {
    let new = || Chain { is_edit: true, ..Chain::default() };
    let chain = chains.entry(&recorded.change.path).or_insert_with(new);
    chain.moves.push((from, to));
    chain.indexes.push(recorded.index);
    chain.is_uncertain |= recorded.is_uncertain;
    chain.is_edit &= recorded.is_edit;
}

impl<'a> Chain<'a> {
    pub fn start(&self) -> &'a Version {
        self.moves[0].0
    }

    pub fn end(&self) -> &'a Version {
        self.moves[self.moves.len() - 1].1
    }

    /// The version that the chain leads to from `now`. It is `None` if someone else has changed the
    /// path, after the changes or between them.
    pub fn follow(&self, now: &Version) -> Option<Version> {
        let mut version = now.clone();
        for (from, to) in &self.moves {
            if version.has_content_of(from) {
                version = take_move(&version, from, to);
            } else if !version.has_content_of(to) {
                return self.resume(now);
            }
            // Otherwise the write never landed, or has been taken back.
        }
        Some(version)
    }

    /// A crash may have come after the path was put right, or between the removal of a folder and
    /// the file that takes its place.
    fn resume(&self, now: &Version) -> Option<Version> {
        let is_swap =
            self.start().is_folder() != self.end().is_folder() && *self.start() != Version::Absent;
        if now.has_content_of(self.end()) {
            Some(now.clone())
        } else if is_swap && *now == Version::Absent {
            Some(self.end().clone())
        } else {
            None
        }
    }
}

/// A mode that someone else has set is no conflict, and stays.
fn take_move(now: &Version, from: &Version, to: &Version) -> Version {
    let mut next = to.clone();
    if let (Version::File { mode: Some(present), .. }, Version::File { mode, .. })
    | (Version::Folder { mode: Some(present) }, Version::Folder { mode }) = (now, &mut next)
        && (from.mode() != Some(*present) || mode.is_none())
    {
        *mode = Some(*present);
    }
    next
}

pub enum Verdict {
    /// The path is as it should be.
    Settled,
    Write {
        now: Version,
        target: Version,
    },
    /// Someone else has changed the path.
    Conflict,
    /// Someone else may have made the change, and nobody has asked for it to be undone.
    Uncertain,
    /// One of the two contents was not kept, so a write would lose it.
    Unkept,
    /// The old content was kept, but what would have to make way for it was not.
    InTheWay,
    /// A folder stays, because it holds something that does.
    NotEmpty,
}

pub struct Step<'a> {
    pub chain: Chain<'a>,
    pub verdict: Verdict,
}

/// A folder comes before all that is in it.
pub struct Plan<'a>(pub BTreeMap<&'a Path, Step<'a>>);

impl<'a> Plan<'a> {
    /// Looks at the disk, and blocks. Changes of uncertain origin count only if `is_requested`.
    pub fn new(chains: Chains<'a>, is_requested: bool) -> Result<Self> {
        let mut plan = Self(BTreeMap::new());
        for (path, chain) in chains {
            let verdict = plan.judge(path, &chain, is_requested);
            let verdict = verdict.with_context(|| format!("can't read {}", path.display()))?;
            plan.0.insert(path, Step { chain, verdict });
        }
        plan.keep_full_folders();
        Ok(plan)
    }

    fn judge(&self, path: &Path, chain: &Chain, is_requested: bool) -> io::Result<Verdict> {
        if chain.start().is_like(chain.end()) {
            return Ok(Verdict::Settled);
        }
        if matches!(chain.end(), Version::Unkept { .. }) {
            return Ok(Verdict::Unkept);
        }
        let (now, target) = if matches!(chain.start(), Version::Unkept { .. }) {
            // What has no copy is never replaced, but its place can be filled once it is free.
            let is_free =
                path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
            match chain.follow(chain.start()) {
                Some(target) if is_free => (Version::Absent, Some(target)),
                None | Some(Version::Absent) => return Ok(Verdict::Unkept),
                Some(_) => return Ok(Verdict::InTheWay),
            }
        } else {
            let now = version_at(path)?;
            let target = chain.follow(&now);
            (now, target)
        };
        Ok(match target {
            None | Some(Version::Unkept { .. }) => Verdict::Conflict,
            Some(target) if target.is_like(&now) => Verdict::Settled,
            Some(_) if chain.is_uncertain && !is_requested => Verdict::Uncertain,
            Some(_) if now == Version::Absent && !self.has_folder_for(path)? => Verdict::Conflict,
            Some(target) => Verdict::Write { now, target },
        })
    }

    fn has_folder_for(&self, path: &Path) -> io::Result<bool> {
        let folder = path.parent().unwrap_or(path);
        match self.target(folder) {
            Some(target) => Ok(target.is_folder()),
            None => Ok(Pinned::folder(folder)?.is_some()),
        }
    }

    fn target(&self, path: &Path) -> Option<&Version> {
        match &self.0.get(path)?.verdict {
            Verdict::Write { target, .. } => Some(target),
            _ => None,
        }
    }

    fn keep_full_folders(&mut self) {
        let mut doomed = Vec::new();
        for (path, step) in self.0.iter().rev() {
            if let Verdict::Write { now, target } = &step.verdict
                && now.is_folder()
                && !target.is_folder()
            {
                doomed.push((*path, target.is_file()));
            }
        }
        for (folder, is_in_the_way) in doomed {
            if !self.empties(folder)
                && let Some(step) = self.0.get_mut(folder)
            {
                step.verdict = if is_in_the_way { Verdict::Conflict } else { Verdict::NotEmpty };
            }
        }
    }

    fn empties(&self, folder: &Path) -> bool {
        let goes = |entry: fs::DirEntry| self.target(&entry.path()) == Some(&Version::Absent);
        fs::read_dir(folder).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(goes)))
    }

    /// The paths of the files and links for which `is_wanted` holds.
    pub fn files(&self, is_wanted: impl Fn(&Verdict) -> bool) -> Vec<PathBuf> {
        let is_file = |chain: &Chain| chain.start().is_file() || chain.end().is_file();
        let steps =
            self.0.iter().filter(|(_, step)| is_file(&step.chain) && is_wanted(&step.verdict));
        steps.map(|(path, _)| path.to_path_buf()).collect()
    }

    /// The indexes of the changes for which `is_wanted` holds.
    pub fn indexes(&self, is_wanted: impl Fn(&Verdict) -> bool) -> Vec<usize> {
        let steps = self.0.values().filter(|step| is_wanted(&step.verdict));
        steps.flat_map(|step| step.chain.indexes.iter().copied()).collect()
    }

    /// All that is to be written, folders too.
    pub fn written_paths(&self) -> HashSet<PathBuf> {
        let steps = self.0.iter().filter(|(_, step)| step.verdict.is_write());
        steps.map(|(path, _)| path.to_path_buf()).collect()
    }
}

impl Verdict {
    pub fn is_write(&self) -> bool {
        matches!(self, Self::Write { .. })
    }

    /// Whether nothing will be at the path.
    pub fn clears(&self) -> bool {
        matches!(self, Self::Write { target: Version::Absent, .. })
    }

    /// Whether a file or link will be gone, though a folder may take its place.
    pub fn is_removal(&self) -> bool {
        matches!(self, Self::Write { target, .. } if !target.is_file())
    }

    pub fn is_done(&self) -> bool {
        matches!(self, Self::Settled | Self::Write { .. })
    }
}
