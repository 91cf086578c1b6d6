//! Tells the record which files git tracks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use cxagent_os::{Env, Git};
use cxagent_tracker::GitFiles;
use tokio::runtime::Handle;

use super::git_head::git_dir;

const MAX_LIST_BYTES: usize = 64 * 1024 * 1024;

/// Runs nothing yet. The tracker asks for the list when it needs it, on a thread that may block.
pub(super) fn git_files(root: &Path, env: Env) -> Option<GitFiles> {
    let index = git_dir(root)?.join("index");
    let root = root.to_owned();
    let list = move || {
        let listed =
            Handle::current().block_on(tokio::spawn(list_files(root.clone(), env.clone())));
        // The task is dropped when the daemon exits.
        let listed = listed.ok()?;
        let root = root.display();
        listed
            .inspect_err(|error| tracing::warn!("can't list what git tracks in {root}: {error}"))
            .ok()
    };
    Some(GitFiles { index, list: Arc::new(list) })
}

async fn list_files(root: PathBuf, env: Env) -> Result<Vec<u8>> {
    let git = Git::new(&root, &env, false);
    let listed = git.succeed(&["ls-files", "-z"], MAX_LIST_BYTES).await?;
    ensure!(listed.dropped == 0, "there are too many files");
    Ok(listed.stdout)
}
