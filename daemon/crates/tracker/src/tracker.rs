//! All projects of a daemon, and the marks and claims that are open in them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::activity::{Activity, Author, OpenMark, PathTest, StoredMark};
use crate::content;
use crate::entry::since_epoch;
use crate::error::{Error, Result};
use crate::index::Limits;
use crate::project::Project;
use crate::store::{self, Store};
use crate::survey::Viewer;

/// A command has ended this many nanoseconds after the last heartbeat of a daemon that crashed.
const LAST_BREATH: i64 = 5_000_000_000;

pub struct Tracker {
    /// Each store has a folder in this one.
    folder: PathBuf,
    limits: Limits,
    activity: Arc<Activity>,
    projects: Mutex<HashMap<PathBuf, Arc<Project>>>,
    /// This lock is held while a store is opened or removed.
    stores: Mutex<HashMap<PathBuf, Weak<Store>>>,
}

/// Where a project is. Both paths are real ones.
#[derive(Clone)]
pub struct Place {
    pub root: PathBuf,
    /// Projects with the same family, such as the worktrees of a repository, share their copies.
    pub family: PathBuf,
}

/// While this exists, changes in the project go into its session's journal.
pub struct Mark {
    tracker: Arc<Tracker>,
    project: Arc<Project>,
    id: i64,
}

/// While this exists, no mark is blamed for changes to its paths.
pub struct Claim {
    tracker: Arc<Tracker>,
    paths: Arc<HashSet<PathBuf>>,
    id: i64,
}

/// A project in which a crash left something unfinished.
pub struct Recovered {
    pub project: Arc<Project>,
    /// The sessions whose journals may have changes.
    pub owed: BTreeSet<String>,
    /// Why some changes may be missing.
    pub failure: Option<Error>,
}

impl Tracker {
    /// Touches no file. The `excluded` folders are left out of every project.
    pub fn new(folder: PathBuf, mut excluded: Vec<PathBuf>, limits: Limits) -> Arc<Self> {
        excluded.push(folder.clone());
        let activity = Arc::new(Activity::new(excluded));
        Arc::new(Self {
            folder,
            limits,
            activity,
            projects: Mutex::default(),
            stores: Mutex::default(),
        })
    }

    /// Opens a project, whose copies then stay for as long as the session exists.
    pub fn project(&self, place: &Place, session: &str) -> Result<Arc<Project>> {
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        if home.is_some_and(|home| home.starts_with(&place.root)) {
            return Err(Error::Home(place.root.clone()));
        }
        let mut stores = self.stores.lock();
        let loaded = self.projects.lock().get(&place.root).cloned();
        let project = match loaded {
            Some(project) if !project.tree.store.is_damaged() => project,
            _ => {
                let name = content::digest(place.family.as_os_str().as_bytes());
                self.load(&open_store(&mut stores, &self.folder.join(name))?, &place.root)?
            }
        };
        if !project.users.lock().contains(session) {
            project.tree.add_user(session)?;
            project.users.lock().insert(session.into());
        }
        Ok(project)
    }

    fn load(&self, store: &Arc<Store>, root: &Path) -> Result<Arc<Project>> {
        let project = Arc::new(Project::new(store.tree(root)?, self.activity.clone(), self.limits));
        // The marks of a damaged index would take all that the new one finds for their own work.
        self.activity.marks.lock().retain(|_, mark| mark.root != root);
        self.projects.lock().insert(root.into(), project.clone());
        Ok(project)
    }

    /// Takes in what has changed so far, and then opens and stores a mark. If `is_late` is set by
    /// then, the command has not waited for this, and none of its changes is certain.
    pub fn begin(
        self: &Arc<Self>,
        project: Arc<Project>,
        author: Author,
        viewer: &Viewer,
        is_late: &AtomicBool,
    ) -> Result<Mark> {
        self.update_around(&project);
        let id = self.activity.new_id();
        project.with_index(|index| {
            index.prepare_for(viewer)?;
            let started = since_epoch(SystemTime::now());
            let has_gap = is_late.load(Relaxed);
            let stored = StoredMark { id, author, started, is_job: false, has_gap };
            project.tree.save_mark(&stored)?;
            self.open(stored, project.root(), viewer.hides.clone());
            Ok(())
        })?;
        Ok(Mark { tracker: self.clone(), project, id })
    }

    /// Opens a mark for a job of the last daemon. What has changed since that one's last look
    /// counts as the job's.
    pub fn resume_job(
        self: &Arc<Self>,
        project: Arc<Project>,
        author: Author,
        viewer: &Viewer,
        started: SystemTime,
    ) -> Result<Mark> {
        let id = self.activity.new_id();
        let started = since_epoch(started);
        let stored = StoredMark { id, author, started, is_job: true, has_gap: true };
        project.tree.save_mark(&stored)?;
        self.open(stored, project.root(), viewer.hides.clone());
        Ok(Mark { tracker: self.clone(), project, id })
    }

    fn open(&self, stored: StoredMark, root: &Path, hides: PathTest) {
        let job_paths = HashMap::new();
        let mark = OpenMark { stored, root: root.into(), hides, job_paths, failure: None };
        self.activity.marks.lock().insert(mark.stored.id, mark);
    }

    /// Claims paths for a writer that keeps its own record, with the folders that it must make.
    pub fn claim(self: &Arc<Self>, mut paths: HashSet<PathBuf>) -> Claim {
        for path in paths.clone() {
            paths.extend(
                path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Into::into),
            );
        }
        self.update_projects_of(&paths);
        let paths = Arc::new(paths);
        let id = self.activity.new_id();
        self.activity.claims.lock().insert(id, paths.clone());
        Claim { tracker: self.clone(), paths, id }
    }

    /// Whether any mark is open. If none is, a claim doesn't block.
    pub fn is_busy(&self) -> bool {
        !self.activity.marks.lock().is_empty()
    }

    fn marked_projects(&self, is_wanted: impl Fn(&OpenMark) -> bool) -> Vec<Arc<Project>> {
        let marks = self.activity.marks.lock();
        let roots: HashSet<_> =
            marks.values().filter(|mark| is_wanted(mark)).map(|mark| mark.root.clone()).collect();
        drop(marks);
        let projects = self.projects.lock();
        roots.iter().filter_map(|root| projects.get(root).cloned()).collect()
    }

    fn update_projects_of(&self, paths: &HashSet<PathBuf>) {
        let holds_any = |mark: &OpenMark| paths.iter().any(|path| path.starts_with(&mark.root));
        for project in self.marked_projects(holds_any) {
            project.update();
        }
    }

    /// Updates the projects inside and around one, whose changes its marks can be to blame for.
    fn update_around(&self, project: &Project) {
        let root = project.root();
        let overlaps = |mark: &OpenMark| {
            mark.root != root && (mark.root.starts_with(root) || root.starts_with(&mark.root))
        };
        for project in self.marked_projects(overlaps) {
            project.update();
        }
    }

    /// Finishes the marks that a crash left open. `hides` says what a session may not read.
    pub fn recover(&self, mut hides: impl FnMut(&str) -> PathTest) -> Vec<Recovered> {
        let mut recovered = Vec::new();
        self.for_each_store(|store| {
            for root in store.unfinished()? {
                recovered.push(self.finish_stored_marks(self.load(store, &root)?, &mut hides)?);
            }
            Ok(())
        });
        recovered
    }

    fn finish_stored_marks(
        &self,
        project: Arc<Project>,
        mut hides: impl FnMut(&str) -> PathTest,
    ) -> Result<Recovered> {
        let marks = project.tree.marks()?;
        let mut failure = None;
        if let Some(last_start) = marks.iter().map(|mark| mark.started).max() {
            for mark in &marks {
                self.open(mark.clone(), project.root(), hides(&mark.author.session));
            }
            let cut_off = project.last_beat().max(last_start) + LAST_BREATH;
            failure = project.with_index(|index| index.update_until_quiet(cut_off)).err();
            self.activity.marks.lock().clear();
        }
        let mut owed = BTreeSet::from_iter(project.tree.sessions_in_journal()?);
        for mark in marks {
            project.tree.remove_mark(mark.id)?;
            owed.insert(mark.author.session);
        }
        Ok(Recovered { project, owed, failure })
    }

    pub fn has_copies(&self) -> bool {
        fs::read_dir(&self.folder).is_ok_and(|mut stores| stores.next().is_some())
    }

    /// Deletes the copies that no existing session has used.
    pub fn remove_unused(&self, exists: impl Fn(&str) -> bool) {
        self.for_each_store(|store| {
            let (kept, gone): (Vec<_>, Vec<_>) =
                store.users()?.into_iter().partition(|(_, session)| exists(session));
            self.projects.lock().retain(|root, project| {
                !Arc::ptr_eq(&project.tree.store, store)
                    || kept.iter().any(|(used, _)| used == root)
            });
            if kept.is_empty() {
                return store::remove(&store.folder);
            }
            if gone.is_empty() {
                return Ok(());
            }
            store.forget(&gone.iter().map(|(_, session)| session.as_str()).collect::<Vec<_>>())
        });
    }

    /// Frees the memory and the watches of the projects that no session in memory uses.
    pub fn unload_unused(&self, is_loaded: impl Fn(&str) -> bool) {
        self.projects.lock().retain(|_, project| {
            Arc::strong_count(project) > 1
                || project.users.lock().iter().any(|user| is_loaded(user))
        });
    }

    /// A store that fails is logged, and keeps no other from its turn.
    fn for_each_store(&self, mut work: impl FnMut(&Arc<Store>) -> Result<()>) {
        // The folder doesn't exist until a command has needed it.
        let Ok(folders) = fs::read_dir(&self.folder) else { return };
        for folder in folders.flatten().map(|entry| entry.path()) {
            let mut stores = self.stores.lock();
            if let Err(error) = open_store(&mut stores, &folder).and_then(|store| work(&store)) {
                tracing::warn!("{}: {error}", folder.display());
            }
        }
    }
}

fn open_store(stores: &mut HashMap<PathBuf, Weak<Store>>, folder: &Path) -> Result<Arc<Store>> {
    match stores.get(folder).and_then(Weak::upgrade) {
        Some(store) if store.is_damaged() => store::remove(folder)?,
        Some(store) if folder.exists() => return Ok(store),
        _ => {}
    }
    let store = Store::open(folder)?;
    stores.retain(|_, store| store.strong_count() > 0);
    stores.insert(folder.into(), Arc::downgrade(&store));
    Ok(store)
}

impl Mark {
    /// Journals what has changed so far. An error says why some changes may be missing.
    pub fn update(&self) -> Result<()> {
        self.tracker.update_around(&self.project);
        self.project.update();
        let mut marks = self.tracker.activity.marks.lock();
        let mark = marks.get_mut(&self.id).ok_or(Error::Damaged)?;
        mark.failure.take().map_or(Ok(()), Err)
    }

    /// Notes that the call is over, and that what it started runs on.
    pub fn become_job(&self) -> Result<()> {
        let mut marks = self.tracker.activity.marks.lock();
        let Some(mark) = marks.get_mut(&self.id) else { return Ok(()) };
        mark.stored.is_job = true;
        let stored = mark.stored.clone();
        drop(marks);
        self.project.tree.save_mark(&stored)
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        self.tracker.activity.marks.lock().remove(&self.id);
        if let Err(error) = self.project.tree.remove_mark(self.id) {
            tracing::warn!("{error}");
        }
    }
}

impl Claim {
    /// Whether dropping this may have to wait for a scan.
    pub fn can_block(&self) -> bool {
        self.tracker.is_busy()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.tracker.update_projects_of(&self.paths);
        self.tracker.activity.claims.lock().remove(&self.id);
    }
}
