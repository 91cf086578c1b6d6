//! Finds out what a merge would do, and whether a conflict has been settled. It changes no file.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use cxagent_os::Git;

use super::uncommitted::scratch_commit;

const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// The exit code with which git refuses an option that it doesn't know.
const BAD_USAGE: i32 = 129;
/// The last marker of a conflict that was left for the agent. Files that quote markers lack it.
const OWN_MARKER: &str = "^>{7,} refs/heads/";

#[derive(PartialEq)]
pub enum Forecast {
    /// The branch has all the work, whether it was merged, squashed or copied.
    NothingNew,
    Clean,
    Conflict(Vec<PathBuf>),
}

pub async fn forecast(git: &Git<'_>, tip: &str, work: &str) -> Result<Forecast> {
    let query = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", tip, work];
    let ran = git.run(&query, MAX_OUTPUT_BYTES).await?;
    let fields: Vec<_> =
        ran.stdout.split(|byte| *byte == 0).filter(|field| !field.is_empty()).collect();
    match (ran.status.code(), fields.as_slice()) {
        (Some(0), [tree]) => {
            let old_tree = git.text(&["rev-parse", &format!("{tip}^{{tree}}")]).await?;
            Ok(if *tree == old_tree.as_bytes() { Forecast::NothingNew } else { Forecast::Clean })
        }
        (Some(1), [_, names @ ..]) => {
            let files = names.iter().map(|name| PathBuf::from(OsStr::from_bytes(name))).collect();
            let is_old = was_squashed(git, tip, work).await?;
            Ok(if is_old { Forecast::NothingNew } else { Forecast::Conflict(files) })
        }
        (Some(BAD_USAGE), _) => bail!("A merge needs git 2.38 or later."),
        _ => bail!("git failed: {}", String::from_utf8_lossy(&ran.stderr).trim()),
    }
}

/// Whether a commit of the branch left every file that the work changes as the work has it. Later
/// changes to the same lines make such work look like a conflict.
async fn was_squashed(git: &Git<'_>, tip: &str, work: &str) -> Result<bool> {
    let base = git.text(&["merge-base", tip, work]).await?;
    let squashed = scratch_commit(git, &format!("{work}^{{tree}}"), &[&base]).await?;
    // This pairs commits by their patches, but overlooks white space.
    let range = format!("{tip}...{squashed}");
    let twins = git.text(&["rev-list", "--left-only", "--cherry-mark", &range]).await?;
    let changed = changed_files(git, &base, work).await?;
    for twin in twins.lines() {
        let Some(twin) = twin.strip_prefix('=') else { continue };
        if changed_files(git, twin, work).await?.iter().all(|name| !changed.contains(name)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Lists the conflicts of an earlier merge in the worktree that `work` has not settled. An agent
/// may not be allowed to run `git add`, so a file also counts as settled once it has been edited.
pub async fn unsettled(git: &Git<'_>, tip: &str, work: &str) -> Result<Vec<PathBuf>> {
    let mut unmerged = git.paths(&["diff-files", "-z", "--name-only", "--diff-filter=U"]).await?;
    if !unmerged.is_empty() {
        let edited = changed_files(git, "AUTO_MERGE", work).await?;
        unmerged.retain(|name| !edited.contains(name) || has_marker(&git.cwd.join(name)));
    }
    // A file can also have been staged or committed with its markers.
    let search = ["diff-tree", "-r", "-z", "--name-only", "-G", OWN_MARKER, tip, work];
    let marked = git.paths(&search).await?;
    unmerged.extend(marked.into_iter().filter(|name| has_marker(&git.cwd.join(name))));
    unmerged.sort();
    unmerged.dedup();
    Ok(unmerged)
}

pub async fn changed_files(git: &Git<'_>, from: &str, to: &str) -> Result<Vec<PathBuf>> {
    git.paths(&["diff-tree", "-r", "-z", "--name-only", from, to, "--"]).await
}

fn has_marker(file: &Path) -> bool {
    let is_marker = |line: &[u8]| line.starts_with(b"<<<<<<<") || line.starts_with(b">>>>>>>");
    file.is_file()
        && fs::read(file).is_ok_and(|content| content.split(|byte| *byte == b'\n').any(is_marker))
}
