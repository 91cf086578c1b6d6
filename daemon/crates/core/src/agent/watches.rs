//! The baselines of the commands and jobs that run now, in all sessions.
//!
//! They are kept together, since what a person lets one call do must not look planted to another.
//! Each is on the disk too, so that the next daemon can make the check that a crash prevented.
//! A job's file stays through a restart, and the next daemon goes on in the same one.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use cxagent_os::make_private_dir;
use cxagent_permission::Inventory;
use cxagent_tracker::{Place, Viewer};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::planted::{Baseline, Planted, StoredBaseline};
use crate::session::new_short_id;

const HEARTBEAT: Duration = Duration::from_secs(2);
/// This long after the last heartbeat, the commands of a daemon that crashed have been killed.
const LAST_BREATH: Duration = Duration::from_secs(7);
/// A job runs on without a heartbeat while the new program, and then perhaps the old one, starts.
const LONGEST_HANDOVER: Duration = Duration::from_mins(5);
const LAST_CHECKS: Duration = Duration::from_secs(3);

/// How a project is looked over. Two sessions' rules protect different paths, so a baseline can
/// only be compared with what is seen in the same way.
#[derive(Clone)]
pub struct Outlook {
    pub session: String,
    pub project: PathBuf,
    pub cwd: PathBuf,
    /// This is empty if the project can have no index.
    pub view: Option<(Place, Viewer)>,
}

pub struct Watch {
    pub outlook: Outlook,
    /// After a crash, what was made later than this is not the command's.
    pub ended_by: Option<SystemTime>,
    baseline: Mutex<Baseline>,
    file: PathBuf,
    is_handed_over: AtomicBool,
    _heartbeat: Option<AbortOnDropHandle<()>>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    session: String,
    project: OsString,
    baseline: StoredBaseline,
    #[serde(default)]
    is_handed_over: bool,
}

pub struct Watches {
    folder: PathBuf,
    live: Mutex<Vec<Weak<Watch>>>,
    /// The projects in which an approved command runs, which may make whatever it likes.
    paused: Mutex<Vec<Weak<PathBuf>>>,
    /// This is held while paths are taken back, so that each is moved and reported once.
    pub(super) moving: tokio::sync::Mutex<()>,
}

impl Watch {
    pub fn baseline(&self) -> MutexGuard<'_, Baseline> {
        self.baseline.lock()
    }

    pub fn planted(&self, inventory: &Inventory) -> Vec<Planted> {
        let mut planted = self.baseline.lock().planted(inventory);
        if let Some(end) = self.ended_by {
            planted.retain(|planted| {
                let made = planted.path.symlink_metadata().and_then(|found| found.created());
                !made.is_ok_and(|made| made > end)
            });
        }
        planted
    }

    pub fn change(&self, change: impl FnOnce(&mut Baseline)) {
        let mut baseline = self.baseline.lock();
        change(&mut baseline);
        if let Err(error) = self.save(&baseline) {
            tracing::warn!("can't write {}: {error}", self.file.display());
        }
    }

    /// Leaves the file to the next daemon, and gives its name.
    pub fn hand_over(&self) -> String {
        self.is_handed_over.store(true, SeqCst);
        self.change(|_| {});
        self.name()
    }

    fn name(&self) -> String {
        self.file.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Nothing is synced, since each command would wait for that.
    fn save(&self, baseline: &Baseline) -> Result<()> {
        let Outlook { session, project, .. } = self.outlook.clone();
        let is_handed_over = self.is_handed_over.load(SeqCst);
        let baseline = baseline.store();
        let stored = Stored { session, project: project.into(), baseline, is_handed_over };
        let folder = self.file.with_file_name("");
        make_private_dir(&folder)?;
        let mut next = NamedTempFile::with_prefix_in(self.name(), folder)?;
        next.write_all(&serde_json::to_vec(&stored)?)?;
        next.persist(&self.file)?;
        Ok(())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if !*self.is_handed_over.get_mut() {
            forget(&self.file);
        }
    }
}

impl Watches {
    pub(super) fn new(state_dir: &Path) -> Self {
        Self {
            folder: state_dir.join("watches"),
            live: Mutex::default(),
            paused: Mutex::default(),
            moving: tokio::sync::Mutex::default(),
        }
    }

    /// The watch lasts as long as the value that is returned.
    pub(super) fn start(&self, outlook: Outlook, baseline: Baseline) -> Arc<Watch> {
        self.start_as(&new_short_id(), outlook, baseline)
    }

    /// Does the same in the file of this name, which the last daemon may have handed over.
    pub(super) fn start_as(&self, name: &str, outlook: Outlook, baseline: Baseline) -> Arc<Watch> {
        let file = self.folder.join(name);
        let heartbeat = AbortOnDropHandle::new(tokio::spawn(beat(file.clone())));
        let watch = Watch {
            outlook,
            ended_by: None,
            baseline: Mutex::new(baseline),
            file,
            is_handed_over: false.into(),
            _heartbeat: Some(heartbeat),
        };
        watch.change(|_| {});
        let watch = Arc::new(watch);
        self.live.lock().push(Arc::downgrade(&watch));
        watch
    }

    pub(super) fn of(&self, project: &Path) -> Vec<Arc<Watch>> {
        let mut live = self.live.lock();
        live.retain(|watch| watch.strong_count() > 0);
        let all = live.iter().filter_map(Weak::upgrade);
        all.filter(|watch| watch.outlook.project == project).collect()
    }

    /// Gives the watches that the last daemon left, and that no job has taken up. They have no
    /// view yet.
    pub(super) fn left_over(&self) -> Vec<Watch> {
        let live: Vec<_> = self.live.lock().iter().filter_map(Weak::upgrade).collect();
        let mut watches = Vec::new();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            // The name of a file that is being saved begins like that of its watch.
            let name = entry.file_name();
            if live.iter().any(|watch| name.to_string_lossy().starts_with(&watch.name())) {
                continue;
            }
            match load(&entry.path()) {
                Ok(watch) => watches.push(watch),
                Err(error) => {
                    tracing::warn!("can't read {}: {error}", entry.path().display());
                    forget(&entry.path());
                }
            }
        }
        watches
    }

    /// Waits a little for the last check of the jobs that have just been ended.
    pub async fn until_checked(&self) {
        let is_live = || self.live.lock().iter().any(|watch| watch.strong_count() > 0);
        let checked = async {
            while is_live() {
                sleep(Duration::from_millis(20)).await;
            }
        };
        if timeout(LAST_CHECKS, checked).await.is_err() {
            tracing::warn!("what the last jobs did was not checked");
        }
    }

    /// The pause lasts as long as the value that is returned.
    pub(super) fn pause(&self, project: &Path) -> Arc<PathBuf> {
        let pause = Arc::new(project.to_owned());
        let mut paused = self.paused.lock();
        paused.retain(|pause| pause.strong_count() > 0);
        paused.push(Arc::downgrade(&pause));
        pause
    }

    pub(super) fn is_paused(&self, project: &Path) -> bool {
        self.paused.lock().iter().filter_map(Weak::upgrade).any(|paused| *paused == project)
    }
}

fn load(file: &Path) -> Result<Watch> {
    let Stored { session, project, baseline, is_handed_over } =
        serde_json::from_slice(&fs::read(file)?)?;
    let afterlife = if is_handed_over { LONGEST_HANDOVER } else { LAST_BREATH };
    let project = PathBuf::from(project);
    Ok(Watch {
        outlook: Outlook { session, cwd: project.clone(), project, view: None },
        ended_by: Some(file.metadata()?.modified()? + afterlife),
        baseline: Mutex::new(Baseline::restore(baseline).for_other_rules()),
        file: file.to_owned(),
        is_handed_over: false.into(),
        _heartbeat: None,
    })
}

async fn beat(file: PathBuf) {
    loop {
        sleep(HEARTBEAT).await;
        if let Err(error) = File::open(&file).and_then(|file| file.set_modified(SystemTime::now()))
        {
            return tracing::warn!("can't touch {}: {error}", file.display());
        }
    }
}

fn forget(file: &Path) {
    if let Err(error) = fs::remove_file(file) {
        tracing::warn!("can't remove {}: {error}", file.display());
    }
}
