//! Runs `git status` for the turns of all sessions.
//!
//! Git takes ten times as long as the rest of a turn's start, so its output is kept until
//! something in the checkout changes.

use std::collections::{HashSet, VecDeque};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use cxagent_os::{Env, Git};
use cxagent_tracker::CheckoutWatch;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::git_head::git_dir;

/// Each takes an inotify instance, of which a user has 128 by default.
const MAX_CHECKOUTS: usize = 16;
const MAX_STATUS_BYTES: usize = 64 * 1024;

/// The checkouts in which turns have started, the latest first.
#[derive(Default)]
pub struct GitStatuses(Mutex<VecDeque<Arc<Checkout>>>);

struct Checkout {
    root: PathBuf,
    watch: Mutex<CheckoutWatch>,
    /// The lock is held while git runs, so that turns which start together share its output.
    output: tokio::sync::Mutex<Option<String>>,
}

impl GitStatuses {
    /// Gives the output of `git status --porcelain -z` as it would be now.
    pub async fn get(&self, root: &Path, env: &Env) -> Result<String> {
        let checkout = self.checkout(root)?;
        let mut kept = checkout.output.lock().await;
        // This comes first, so that a cancel after the look leaves no stale output behind.
        let earlier = kept.take();
        let watched = checkout.clone();
        let has_changed = spawn_blocking(move || watched.watch.lock().has_changed()).await?;
        let output = match earlier {
            Some(output) if !has_changed => output,
            _ => run_git(root, env).await?,
        };
        *kept = Some(output.clone());
        Ok(output)
    }

    fn checkout(&self, root: &Path) -> Result<Arc<Checkout>> {
        let mut checkouts = self.0.lock();
        let index = checkouts.iter().position(|checkout| checkout.root == root);
        let checkout = match index.and_then(|index| checkouts.remove(index)) {
            Some(checkout) => checkout,
            None => {
                let git_dir = git_dir(root).context("its .git can't be read")?;
                let watch = Mutex::new(CheckoutWatch::new(root.into(), git_dir));
                Arc::new(Checkout { root: root.into(), watch, output: Default::default() })
            }
        };
        checkouts.push_front(checkout.clone());
        checkouts.truncate(MAX_CHECKOUTS);
        Ok(checkout)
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
