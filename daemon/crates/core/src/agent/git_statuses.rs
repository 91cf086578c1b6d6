//! Runs `git status` for the turns of all sessions.
//!
//! Git takes twenty times as long as the rest of a turn's start. So its output is kept until
//! something in the checkout changes, and is renewed while a person writes the next prompt.

use std::collections::{HashSet, VecDeque};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cxagent_os::descriptor::until_readable;
use cxagent_os::{Env, Git};
use cxagent_tracker::CheckoutWatch;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::git_head::git_dir;
use crate::session::SessionHandle;

/// Each takes an inotify instance, of which a user has 128 by default.
const MAX_CHECKOUTS: usize = 16;
const MAX_STATUS_BYTES: usize = 64 * 1024;
/// Changes come in bursts, and one run of git serves a whole burst.
const SETTLING_TIME: Duration = Duration::from_millis(500);
/// Between turns, git rests this many times as long as it has run.
const REST_FACTOR: u32 = 50;
/// Nobody is about to prompt a session that has been unused for this long.
const MAX_ABSENCE: Duration = Duration::from_secs(15 * 60);

/// The checkouts in which turns have started, the latest first.
#[derive(Default)]
pub struct GitStatuses(Mutex<VecDeque<Entry>>);

struct Entry {
    checkout: Arc<Checkout>,
    /// The task that renews the output between turns.
    renewal: Option<AbortOnDropHandle<()>>,
}

pub(super) struct Checkout {
    root: PathBuf,
    watch: Mutex<CheckoutWatch>,
    /// The lock is held while git runs, so that turns which start together share its output.
    output: tokio::sync::Mutex<Option<String>>,
    /// The session that last started a turn here.
    session: Mutex<Weak<SessionHandle>>,
}

impl GitStatuses {
    /// Gives the checkout in which a session starts a turn, unless its `.git` can't be read.
    pub(super) fn enter(&self, root: &Path, session: &Arc<SessionHandle>) -> Option<Arc<Checkout>> {
        let mut entries = self.0.lock();
        let index = entries.iter().position(|entry| entry.checkout.root == root);
        let entry = match index.and_then(|index| entries.remove(index)) {
            Some(entry) => entry,
            None => Entry { checkout: Arc::new(Checkout::new(root)?), renewal: None },
        };
        let checkout = entry.checkout.clone();
        *checkout.session.lock() = Arc::downgrade(session);
        entries.push_front(entry);
        entries.truncate(MAX_CHECKOUTS);
        Some(checkout)
    }

    /// Keeps the output ready for the next turn of a session that has become idle.
    pub fn renew_for(&self, session: &Arc<SessionHandle>) {
        let is_its =
            |entry: &&mut Entry| entry.checkout.session.lock().as_ptr() == Arc::as_ptr(session);
        if let Some(entry) = self.0.lock().iter_mut().find(is_its)
            && entry.renewal.as_ref().is_none_or(AbortOnDropHandle::is_finished)
        {
            let checkout = entry.checkout.clone();
            entry.renewal = Some(AbortOnDropHandle::new(tokio::spawn(async move {
                if let Err(error) = checkout.renew_while_awaited().await {
                    tracing::debug!("git status is not renewed: {error:#}");
                }
            })));
        }
    }
}

impl Checkout {
    fn new(root: &Path) -> Option<Self> {
        Some(Self {
            root: root.into(),
            watch: Mutex::new(CheckoutWatch::new(root.into(), git_dir(root)?)),
            output: tokio::sync::Mutex::default(),
            session: Mutex::default(),
        })
    }

    /// Gives what [`Self::status`] would, if that is known without waiting.
    pub fn known_status(&self) -> Option<String> {
        let kept = self.output.try_lock().ok()?;
        if self.watch.try_lock()?.is_quiet() { kept.clone() } else { None }
    }

    /// Gives the output of `git status --porcelain -z` as it would be now.
    pub async fn status(self: &Arc<Self>, env: &Env) -> Result<String> {
        let mut kept = self.output.lock().await;
        // This comes first, so that a cancel after the look leaves no stale output behind.
        let earlier = kept.take();
        let checkout = self.clone();
        let has_changed = spawn_blocking(move || checkout.watch.lock().has_changed()).await?;
        let output = match earlier {
            Some(output) if !has_changed => output,
            _ => run_git(&self.root, env).await?,
        };
        *kept = Some(output.clone());
        Ok(output)
    }

    /// Runs git after each change. A turn looks for changes itself, so it never relies on this.
    async fn renew_while_awaited(self: &Arc<Self>) -> Result<()> {
        loop {
            let events = self.events()?;
            if self.known_status().is_some() {
                until_readable(events.as_fd()).await?;
            }
            sleep(SETTLING_TIME).await;
            let Some(env) = self.env_of_next_prompt() else { return Ok(()) };
            let started_at = Instant::now();
            self.status(&env).await?;
            sleep(started_at.elapsed() * REST_FACTOR).await;
        }
    }

    /// Gives a descriptor that can be read once something has happened in the checkout.
    fn events(&self) -> Result<OwnedFd> {
        let watch = self.watch.try_lock().context("the checkout is being walked")?;
        Ok(watch.descriptor().context("the checkout is not watched")?.try_clone_to_owned()?)
    }

    /// There is none unless the session is idle, and a client that has lately used it is still there.
    fn env_of_next_prompt(&self) -> Option<Env> {
        let session = self.session.lock().upgrade()?;
        let is_idle = session.state().turns.running.is_none();
        let is_awaited = is_idle && session.clients() > 0 && session.unused_for() < MAX_ABSENCE;
        if is_awaited { Some(session.env()) } else { None }
    }
}

async fn run_git(root: &Path, env: &Env) -> Result<String> {
    // Nobody asked for this call, so even a trusted repository's programs don't run.
    let git = Git::unfiltered(root, env);
    let ran = git.run(&["status", "--porcelain", "-z", "--no-renames"], MAX_STATUS_BYTES).await?;
    let output = String::from_utf8_lossy(&ran.stdout).into_owned();
    // The wrapper says on stderr that it has left the filters out.
    if ran.stderr.is_empty() { Ok(output) } else { without_fresh_filtered(&git, &output).await }
}

/// Git distrusts the time of a file that it wrote in the same second as the index, and compares the
/// content. Without its filter, such as that of LFS, the file then seems modified.
async fn without_fresh_filtered(git: &Git<'_>, output: &str) -> Result<String> {
    let index = git.git_dir().await?.join("index");
    let Ok(index) = index.metadata() else { return Ok(output.into()) };
    let is_fresh = |name: &&str| {
        let file = git.cwd.join(name).symlink_metadata();
        file.is_ok_and(|file| {
            file.mtime() == index.mtime() && file.mtime_nsec() <= index.mtime_nsec()
        })
    };
    let modified = output.split('\0').filter_map(|entry| entry.strip_prefix(" M "));
    let fresh = Vec::from_iter(modified.filter(is_fresh));
    if fresh.is_empty() {
        return Ok(output.into());
    }
    let answer = git.text(&[&["check-attr", "-z", "filter", "--"], &fresh[..]].concat()).await?;
    let fields = Vec::from_iter(answer.split('\0'));
    let mut unchanged = HashSet::new();
    for [name, _, filter] in fields.as_chunks::<3>().0 {
        if !matches!(*filter, "unspecified" | "unset") {
            unchanged.insert(format!(" M {name}\0"));
        }
    }
    Ok(output.split_inclusive('\0').filter(|entry| !unchanged.contains(*entry)).collect())
}
