//! The settings in a project's own files, and a person's approval of them.
//!
//! The agent may be able to write these files. So a change to them can only ever restrict it, until
//! a person has approved that change.

pub(super) mod files;
pub(super) mod keys;
mod records;
mod review;
pub(super) mod setting;
pub mod summary;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use cxagent_permission::{Folders, project_root, shared_git_dir};
use parking_lot::Mutex;

use self::records::Records;
use self::review::Inputs;
pub use self::review::Review;
use super::project_layer::{Observations, ProjectLayer, Setting};
use super::snapshot::Snapshot;

const MAX_CACHED_REVIEWS: usize = 16;

/// The files are read for each use, as the config is, and parsed only when they have changed.
pub struct Projects {
    folders: Arc<Folders>,
    records: Records,
    cache: Mutex<VecDeque<Cached>>,
}

struct Cached {
    personal: Arc<Snapshot>,
    inputs: Inputs,
    review: Arc<Review>,
}

impl Projects {
    pub fn new(state_dir: &Path, folders: Arc<Folders>) -> Self {
        Self { folders, records: Records::new(state_dir), cache: Mutex::default() }
    }

    /// Lays the settings of a folder's project over the person's config.
    pub fn review(&self, personal: Arc<Snapshot>, cwd: &Path) -> Arc<Review> {
        let inputs = self.read(&personal, cwd);
        let is_current =
            |cached: &&Cached| Arc::ptr_eq(&cached.personal, &personal) && cached.inputs == inputs;
        if let Some(cached) = self.cache.lock().iter().find(is_current) {
            return cached.review.clone();
        }
        let review = Arc::new(Review::new(personal.clone(), &inputs));
        let mut cache = self.cache.lock();
        cache.truncate(MAX_CACHED_REVIEWS - 1);
        cache.push_front(Cached { personal, inputs, review: review.clone() });
        review
    }

    /// Approves exactly the settings that the review found, and lets go of the guards that it kept.
    pub fn approve(&self, review: &Review) -> Result<()> {
        self.records.edit(&review.main, |record| {
            record.approved.retain(|setting| !setting.applies_in(&review.subfolder));
            record.approved.extend_from_slice(&review.present);
            record.held.clear();
            record.withdrawn.clear();
            record.declined = None;
        })
    }

    pub fn decline(&self, review: &Review) -> Result<()> {
        self.records.edit(&review.main, |record| record.declined = Some(review.digest.clone()))
    }

    /// Stores the restrictions that are new, and forgets the approval of the grants that are gone.
    pub fn store_observations(&self, project: &ProjectLayer) -> Result<()> {
        let Observations { folder, new_restrictions, withdrawn } = &project.observations;
        if new_restrictions.is_empty() && withdrawn.is_empty() {
            return Ok(());
        }
        self.records.edit(folder, |record| {
            let gone = record.approved.extract_if(.., |setting| withdrawn.contains(setting));
            record.withdrawn.extend(gone);
            record.held.retain(|setting| !new_restrictions.contains(setting));
            record.held.extend_from_slice(new_restrictions);
        })
    }

    /// Whether an instruction file of the project may import `target`, a real path outside it. If
    /// not, the import is from now on among the settings that wait for approval.
    pub fn allows_import(&self, cwd: &Path, importer: &Path, target: &Path) -> Result<bool> {
        let root = project_root(cwd);
        let import = Setting {
            file: importer.strip_prefix(root).unwrap_or(importer).display().to_string(),
            key: "import".into(),
            name: None,
            value: target.display().to_string().into(),
            starts_at_root: false,
        };
        let main = self.main_checkout(root);
        let record = self.records.read(&main)?.unwrap_or_default();
        let is_approved = record.approved.contains(&import);
        if !record.imports.contains(&import) {
            self.records.edit(&main, |record| {
                record.imports.retain(|known| *known != import);
                record.imports.push(import);
            })?;
        }
        Ok(is_approved)
    }

    fn read(&self, personal: &Snapshot, cwd: &Path) -> Inputs {
        let root = project_root(cwd);
        let main = self.main_checkout(root);
        let mut files = files::of_project(root, &main, cwd);
        files.extend(files::of_person(&personal.config.permissions.imported));
        let subfolder = cwd.strip_prefix(root).unwrap_or(cwd).into();
        let mut inputs = Inputs { root: root.into(), subfolder, main, files, ..Inputs::default() };
        if let Err(error) = self.read_records(&mut inputs, cwd) {
            inputs.failure = Some(format!("{error:#}"));
        }
        inputs
    }

    fn read_records(&self, inputs: &mut Inputs, cwd: &Path) -> Result<()> {
        inputs.record = self.records.read(&inputs.main)?.unwrap_or_default();
        inputs.record.approved.retain(|setting| setting.applies_in(&inputs.subfolder));
        for folder in cwd.ancestors().filter(|folder| *folder != inputs.main) {
            if let Some(record) = self.records.read(folder)? {
                inputs.enclosing.push((folder.into(), record));
            }
        }
        Ok(())
    }

    /// The checkout whose approval a worktree shares, whether a session or the person made it.
    fn main_checkout(&self, root: &Path) -> PathBuf {
        // If the stored folders can't be read, the gate says so before anything runs.
        let folder = self.folders.storage_folder(root).unwrap_or_else(|_| root.into());
        match shared_git_dir(&folder) {
            Some(git_dir) if git_dir.ends_with(".git") => {
                git_dir.parent().map_or(folder, Path::to_path_buf)
            }
            _ => folder,
        }
    }
}
