//! Finds a folder's files by a part of their path, for completion in a client.

use std::collections::BinaryHeap;
use std::path::Path;
use std::sync::Arc;

use cxagent_core::session::{Error, Result};
use cxagent_permission::repository_root;
use cxagent_protocol::{Files, FindFiles};
use ignore::WalkBuilder;

use crate::daemon::Daemon;
use crate::params::real_folder;

/// A client asks at each key, also in a home folder.
const MOST_VISITED: usize = 50_000;
const MOST_FOUND: u32 = 1000;

pub async fn find_files(_: Arc<Daemon>, request: FindFiles) -> Result<Files> {
    let folder = real_folder(&request.path)?;
    let limit = request.limit.unwrap_or(20).min(MOST_FOUND) as usize;
    let search = tokio::task::spawn_blocking(move || find(&folder, &request.query, limit));
    Ok(Files { files: search.await.map_err(Error::internal)? })
}

fn find(folder: &Path, query: &str, limit: usize) -> Vec<String> {
    let exact = folder.join(query).is_file().then(|| query.to_owned());
    let wanted = limit.saturating_sub(exact.iter().len());
    let entries = WalkBuilder::new(folder)
        .hidden(!query.starts_with('.') && !query.contains("/."))
        .require_git(repository_root(folder).is_some())
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
        .take(if wanted == 0 { 0 } else { MOST_VISITED });
    let lowercase = query.to_lowercase();
    let mut best = BinaryHeap::new();
    // What can't be read can't be attached either.
    for entry in
        entries.flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
    {
        if let Some(path) = entry.path().strip_prefix(folder).ok().and_then(Path::to_str)
            && path != query
            && let Some(rank) = rank(&path.to_lowercase(), &lowercase)
        {
            best.push((rank, path.len(), path.to_owned()));
            if best.len() > wanted {
                best.pop();
            }
        }
    }
    exact
        .into_iter()
        .chain(best.into_sorted_vec().into_iter().map(|(.., path)| path))
        .take(limit)
        .collect()
}

/// Lower is better.
fn rank(path: &str, query: &str) -> Option<usize> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut letters = path.chars();
    let has_letters_in_order = query.chars().all(|wanted| letters.any(|letter| letter == wanted));
    let tests =
        [name.starts_with(query), name.contains(query), path.contains(query), has_letters_in_order];
    tests.iter().position(|holds| *holds)
}
