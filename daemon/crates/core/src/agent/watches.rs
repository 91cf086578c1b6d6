//! The baselines of the commands and jobs that run now, in all sessions.
//!
//! They are kept together, since what a person lets one call do must not look planted to another.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::planted::Baseline;

pub type Watch = Arc<Mutex<Baseline>>;

#[derive(Default)]
pub struct Watches {
    /// Each has its project.
    live: Mutex<Vec<(PathBuf, Weak<Mutex<Baseline>>)>>,
    /// The projects in which an approved command runs, which may make whatever it likes.
    paused: Mutex<Vec<Weak<PathBuf>>>,
    /// This is held while paths are taken back, so that each is moved and reported once.
    pub(super) moving: tokio::sync::Mutex<()>,
}

impl Watches {
    /// The watch lasts as long as the value that is returned.
    pub(super) fn start(&self, project: &Path, baseline: Baseline) -> Watch {
        let watch = Arc::new(Mutex::new(baseline));
        self.live.lock().push((project.into(), Arc::downgrade(&watch)));
        watch
    }

    pub(super) fn of(&self, project: &Path) -> Vec<Watch> {
        let mut live = self.live.lock();
        live.retain(|(_, watch)| watch.strong_count() > 0);
        let here = live.iter().filter(|(watched, _)| watched == project);
        here.filter_map(|(_, watch)| watch.upgrade()).collect()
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
