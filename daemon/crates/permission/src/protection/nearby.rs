//! Searches for denied and secret files where the project's index doesn't look.
//!
//! The whole disk can't be searched for each command. So this goes a few levels into each folder
//! that it is given, and keeps the answer for a short while.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::build_output::is_build_output;
use crate::boundary::{Boundary, Place};
use crate::rule::READ_FILE;

const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 5000;
/// Each file that is found costs every command a mount.
const MAX_FOUND: usize = 100;
const LIFETIME: Duration = Duration::from_secs(30);

/// The folder that was searched, the project, and the deny rules.
type Key = (PathBuf, PathBuf, Vec<String>);

struct Search {
    started: Instant,
    found: Vec<PathBuf>,
}

static SEARCHES: LazyLock<Mutex<HashMap<Key, Search>>> = LazyLock::new(Mutex::default);

/// Lists the denied paths and secret files under `root`. It enters the project only if it starts
/// there.
pub fn search(root: &Path, boundary: &Boundary) -> Vec<PathBuf> {
    let rules = boundary.policy.deny.iter().map(ToString::to_string).collect();
    let key = (root.to_owned(), boundary.project().to_owned(), rules);
    let mut searches = SEARCHES.lock();
    searches.retain(|_, search| search.started.elapsed() < LIFETIME);
    if let Some(search) = searches.get(&key) {
        return search.found.clone();
    }
    drop(searches);
    let search = Search { started: Instant::now(), found: walk(root, boundary) };
    let found = search.found.clone();
    SEARCHES.lock().insert(key, search);
    found
}

/// Goes level by level, so that the limits leave out what is farthest away.
fn walk(root: &Path, boundary: &Boundary) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut folders = VecDeque::from([(root.to_owned(), 1)]);
    let mut entries = 0;
    while let Some((folder, depth)) = folders.pop_front() {
        if depth > 1 && is_build_output(&folder) {
            continue;
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            entries += 1;
            if entries > MAX_ENTRIES || found.len() == MAX_FOUND {
                return found;
            }
            let path = entry.path();
            if boundary.path_denial(READ_FILE, &path).is_some() || boundary.is_secret(&path) {
                found.push(path);
            } else if depth < MAX_DEPTH
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && entry.file_name() != ".git"
                && path != boundary.project()
                && boundary.place(&path, false) != Place::Private
            {
                folders.push_back((path, depth + 1));
            }
        }
    }
    found
}
