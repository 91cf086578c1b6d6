//! Finds a folder's files by a part of their path, for completion in a client.

use std::collections::BinaryHeap;
use std::path::Path;
use std::sync::Arc;

use cxagent_core::session::{Error, Result};
use cxagent_protocol::repository::repository_root;
use cxagent_protocol::{Files, FindFiles};
use ignore::WalkBuilder;

use crate::daemon::Daemon;
use crate::params::real_folder;

/// A client asks at each key press, even in a home folder, so the walk is bounded.
const MAX_VISITED_ENTRIES: usize = 50_000;
const DEFAULT_RESULTS: u32 = 20;
const MAX_RESULTS: u32 = 1000;

pub async fn find_files(_: Arc<Daemon>, request: FindFiles) -> Result<Files> {
    let folder = real_folder(&request.path)?;
    let limit = request.limit.unwrap_or(DEFAULT_RESULTS).min(MAX_RESULTS) as usize;
    let search = tokio::task::spawn_blocking(move || find(&folder, &request.query, limit));
    Ok(Files { files: search.await.map_err(Error::internal)? })
}

fn find(folder: &Path, query: &str, limit: usize) -> Vec<String> {
    let mut found = Vec::new();
    let named = folder.join(query);
    if limit > 0 && (named.is_file() || (query.ends_with('/') && named.is_dir())) {
        found.push(query.to_owned());
    }
    if found.len() < limit {
        found.extend(best_matches(folder, query, limit - found.len()));
    }
    found
}

/// The paths that match best, apart from one that equals the query. Shorter paths win a tie.
fn best_matches(folder: &Path, query: &str, limit: usize) -> Vec<String> {
    let wants_hidden = query.starts_with('.') || query.contains("/.");
    let entries = WalkBuilder::new(folder)
        .hidden(!wants_hidden)
        .require_git(repository_root(folder).is_some())
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
        .take(MAX_VISITED_ENTRIES);
    let lowercase = query.to_lowercase();
    let mut best = BinaryHeap::new();
    // Errors are skipped, since what can't be read can't be attached either.
    for entry in entries.flatten() {
        if entry.file_type().is_some_and(|kind| !kind.is_dir())
            && let Ok(relative) = entry.path().strip_prefix(folder)
            && let Some(path) = relative.to_str()
            && path != query
            && let Some(rank) = rank(&path.to_lowercase(), &lowercase)
        {
            best.push((rank, path.len(), path.to_owned()));
            if best.len() > limit {
                best.pop();
            }
        }
    }
    best.into_sorted_vec().into_iter().map(|(_, _, path)| path).collect()
}

/// How a path matches a query. The best kind of match comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    StartOfName,
    InName,
    InPath,
    LettersInOrder,
}

fn rank(path: &str, query: &str) -> Option<Rank> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut letters = path.chars();
    if name.starts_with(query) {
        Some(Rank::StartOfName)
    } else if name.contains(query) {
        Some(Rank::InName)
    } else if path.contains(query) {
        Some(Rank::InPath)
    } else if query.chars().all(|wanted| letters.any(|letter| letter == wanted)) {
        Some(Rank::LettersInOrder)
    } else {
        None
    }
}
