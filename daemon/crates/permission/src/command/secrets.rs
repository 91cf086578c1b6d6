//! Finds the secret files that a command would show, and keeps them out of its searches.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cxagent_os::Env;
use cxagent_protocol::repository::repository_root;

use super::read_only::{Coverage, Search};
use super::step::{NamedPath, Step};
use super::{programs, read_only, search};
use crate::boundary::{Boundary, Place};
use crate::path::real_path;
use crate::rule::{CommandPattern, READ_FILE};

/// The programs that can be told to pass over a file, with the start of the option that does it.
const SEARCHERS: [(&str, &str); 4] =
    [("grep", "--exclude="), ("egrep", "--exclude="), ("fgrep", "--exclude="), ("rg", "--iglob=!")];
/// A search that meets more secret files than this asks.
const MAX_LEFT_OUT: usize = 200;
const MAX_MENTIONED: usize = 5;
const LISTING_TIMEOUT: Duration = Duration::from_secs(5);

/// Gives the secret files that the steps' searches can be made to pass over, and sets `secret` in
/// each step that would still show one. `is_clear` says that the steps are more than a guess.
pub fn find(steps: &mut [Step], is_clear: bool, boundary: &Boundary) -> BTreeSet<PathBuf> {
    let takes_options = is_clear && steps.iter().all(takes_last_options);
    let mut left_out = BTreeSet::new();
    for step in steps {
        step.secret = named(step, boundary);
        let found: Vec<_> =
            step.searches.iter().flat_map(|search| on_disk(search, boundary)).collect();
        let can_leave_out = takes_options
            && is_searcher(step)
            && left_out.len() + found.len() <= MAX_LEFT_OUT
            && found.iter().all(|file| plain_name(file).is_some());
        if can_leave_out {
            left_out.extend(found);
        } else if step.secret.is_none() {
            step.secret = found.into_iter().next();
        }
    }
    left_out
}

/// Gives shell text that makes a command's searches pass over `left_out`, and says so.
pub fn prelude(left_out: &BTreeSet<PathBuf>, cwd: &Path) -> String {
    if left_out.is_empty() {
        return String::new();
    }
    let show = |file: &PathBuf| file.strip_prefix(cwd).unwrap_or(file).display().to_string();
    let note = left_out_note(&left_out.iter().map(show).collect::<Vec<_>>());
    let mut prelude = format!("printf '%s\\n' {} >&2\n", CommandPattern::quote(&[note]));
    let names: BTreeSet<_> = left_out.iter().filter_map(|file| plain_name(file)).collect();
    for (program, option) in SEARCHERS {
        let options: Vec<_> = names.iter().map(|name| format!("{option}{name}")).collect();
        let options = CommandPattern::quote(&options);
        // The options come last, where they outrank the command's own. With POSIXLY_CORRECT,
        // grep would take them for files.
        prelude +=
            &format!("{program}() (unset POSIXLY_CORRECT; command {program} \"$@\" {options})\n");
    }
    prelude
}

/// Tells the model which secret files a search passed over.
pub fn left_out_note(files: &[String]) -> String {
    let count = files.len();
    let mut list = files[..count.min(MAX_MENTIONED)].join(", ");
    if count > MAX_MENTIONED {
        list += &format!(" and {} more", count - MAX_MENTIONED);
    }
    format!(
        "[Left out, as such files usually hold secrets: {list}. Reading one needs the user's approval.]"
    )
}

fn is_searcher(step: &Step) -> bool {
    let program = step.part.argv.first();
    program.is_some_and(|program| SEARCHERS.iter().any(|(searcher, _)| searcher == program))
}

/// The prelude changes every search in the command, so each must take options at its end.
fn takes_last_options(step: &Step) -> bool {
    !is_searcher(step) || (step.only_reads && !step.part.argv.iter().any(|word| word == "--"))
}

/// Gives the file's name, unless a glob would give some of its characters a meaning.
fn plain_name(file: &Path) -> Option<&str> {
    let name = file.file_name()?.to_str()?;
    let is_plain = |letter: char| letter.is_alphanumeric() || "._-+@".contains(letter);
    if name.chars().all(is_plain) { Some(name) } else { None }
}

/// Finds a secret file that the step names, and whose content it would show.
fn named(step: &Step, boundary: &Boundary) -> Option<PathBuf> {
    let shows_arguments = !(step.only_reads && programs::shows_no_content(&step.part.argv));
    let arguments: &[NamedPath] = if shows_arguments { &step.arguments } else { &[] };
    let inputs = step.redirections.iter().filter(|named| !named.may_write());
    let is_guarded = |named: &&NamedPath| {
        // What another program names may be a file that it is about to make.
        let is_there = !named.may_write() || named.path.exists();
        let is_secret = boundary.is_secret(&named.path) || boundary.is_secret(&named.written);
        is_secret && is_there && !boundary.allows(READ_FILE, &named.path)
    };
    arguments.iter().chain(inputs).find(is_guarded).map(|named| named.path.clone())
}

/// Lists the secret files under the root of a search, each by the path at which the search meets
/// it.
fn on_disk(search: &Search<PathBuf>, boundary: &Boundary) -> Vec<PathBuf> {
    // A search outside the working directory needs an approval anyway, and may be of the whole
    // disk.
    let is_inside = boundary.place(&search.root, false) == Place::Inside;
    if search.coverage == Coverage::Tracked || !is_inside || !boundary.withholds_secrets() {
        return Vec::new();
    }
    let mut found = Vec::new();
    // The root is a path that the command names.
    for entry in search::walk(search).filter(|entry| entry.depth() > 0) {
        let leads_to_one = search.coverage == Coverage::Linked
            && entry.path_is_symlink()
            && real_path(entry.path()).is_ok_and(|real| boundary.withholds(READ_FILE, &real));
        if leads_to_one || boundary.withholds(READ_FILE, entry.path()) {
            found.push(entry.into_path());
        }
        if found.len() > MAX_LEFT_OUT {
            break;
        }
    }
    found.sort();
    found
}

/// Finds a secret file whose content a git command would show. Git itself is asked, so that a
/// tracked secret file stands only in the way of the commands that touch it.
pub async fn shown_by_git(step: &Step, env: &Env, boundary: &Boundary) -> Option<PathBuf> {
    let search = step.searches.iter().find(|search| search.coverage == Coverage::Tracked)?;
    let is_inside = |path: &Path| boundary.place(path, false) == Place::Inside;
    let stays_inside = step.arguments.iter().all(|named| is_inside(&named.path));
    if !stays_inside || !boundary.withholds_secrets() {
        return None;
    }
    let words = read_only::listing_of_git(&step.part.argv)?;
    let root = repository_root(&search.root).unwrap_or(&search.root);
    let env = &boundary.safe_env(env);
    let listed = cxagent_os::git_within(
        LISTING_TIMEOUT,
        &search.root,
        env,
        &words,
        search::MAX_LISTING_BYTES,
    );
    // If git ends with an error, the command itself will show nothing either.
    let listing = match listed.await {
        Ok(listed) if listed.dropped == 0 => listed.stdout,
        _ => return Some(root.into()),
    };
    for name in listing.split(|byte| *byte == 0) {
        // `git grep` puts the revision before a name, and `git show` may print a whole file.
        let name = name.rsplit(|byte| *byte == b':').next().unwrap_or(name).trim_ascii_start();
        let file = root.join(OsStr::from_bytes(name));
        if !name.contains(&b'\n') && boundary.withholds(READ_FILE, &file) {
            return Some(file);
        }
    }
    None
}
