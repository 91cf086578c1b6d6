//! Reads where git's `HEAD` is, without running git.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use cxagent_protocol::repository::repository_root;

use crate::config::read_text;

const BRANCH: &str = "ref: refs/heads/";
const SHOWN_DIGITS: usize = 10;
const MAX_PACKED_REFS_BYTES: u64 = 64 << 20;

/// Describes the commit and branch that a folder's repository is at. It gives `None` outside a
/// repository, and in one that can't be read.
pub fn git_head(folder: &Path) -> Option<String> {
    let git_dir = git_dir(repository_root(folder)?)?;
    let head = first_line(&git_dir.join("HEAD"))?;
    let Some(reference) = head.strip_prefix("ref: ") else {
        return short_id(&head);
    };
    let branch = reference.strip_prefix("refs/heads/")?;
    // A worktree shares the branches of its repository.
    let common = git_dir.join(first_line(&git_dir.join("commondir")).unwrap_or_default());
    let commit = first_line(&common.join(reference)).or_else(|| packed(&common, reference));
    let commit = commit.as_deref().and_then(short_id).unwrap_or_else(|| "no commit".into());
    Some(format!("{commit} on {branch:.100}"))
}

/// The branch that a folder's repository is on, in words for the model.
pub fn git_branch(folder: &Path) -> Option<String> {
    let head = read_head(folder)?;
    if head.starts_with(BRANCH) { branch_in(&head) } else { Some("none, HEAD is detached".into()) }
}

/// The name of the branch that a folder's repository is on, if it is on one.
pub fn current_branch(folder: &Path) -> Option<String> {
    branch_in(&read_head(folder)?)
}

fn read_head(folder: &Path) -> Option<String> {
    first_line(&git_dir(repository_root(folder)?)?.join("HEAD"))
}

fn branch_in(head: &str) -> Option<String> {
    let branch = head.strip_prefix(BRANCH)?.split_whitespace().next()?;
    // A repository that keeps its references in a table has this stand-in in the file.
    if branch == ".invalid" { None } else { Some(format!("{branch:.100}")) }
}

pub(super) fn git_dir(root: &Path) -> Option<PathBuf> {
    let dot_git = root.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    Some(root.join(first_line(&dot_git)?.strip_prefix("gitdir: ")?))
}

fn packed(git_dir: &Path, reference: &str) -> Option<String> {
    let path = git_dir.join("packed-refs");
    // Opening a pipe would block.
    if !path.is_file() {
        return None;
    }
    let file = File::open(path).ok()?.take(MAX_PACKED_REFS_BYTES);
    let ending = format!(" {reference}");
    let mut lines = BufReader::new(file).lines().map_while(Result::ok);
    lines.find_map(|line| line.strip_suffix(&ending).map(String::from))
}

fn first_line(path: &Path) -> Option<String> {
    Some(read_text(path).ok()?.lines().next()?.to_owned())
}

fn short_id(id: &str) -> Option<String> {
    let is_id = id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_id { Some(id[..SHOWN_DIGITS].into()) } else { None }
}
