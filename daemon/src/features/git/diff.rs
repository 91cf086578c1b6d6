//! `/diff`, which shows the changes that git sees.

use anyhow::{bail, ensure};
use cxagent_core::session::{Error, Result};
use cxagent_os::{Captured, Git};
use cxagent_protocol::CommandOutput;
use cxagent_protocol::repository::repository_root;
use serde::Serialize;

use crate::invocation::{Invocation, report};

const MAX_DIFF_BYTES: usize = 1024 * 1024;
const MAX_NAMES_BYTES: usize = 16 * 1024;
/// Each new file takes a git call of its own. Further ones are only named.
const MAX_NEW_FILES: usize = 50;
const USAGE: &str = "use /diff [--staged] [REVISION] [PATH...]";

/// What the command's arguments ask to compare.
#[derive(Default)]
struct Selection {
    staged: bool,
    revisions: Vec<String>,
    paths: Vec<String>,
}

#[derive(Default, Serialize)]
struct Changes {
    diff: String,
    untracked: Vec<String>,
    cut: bool,
    /// What git remarked, and what was left out.
    notes: Vec<String>,
}

pub async fn run(invocation: Invocation) -> Result<CommandOutput> {
    let cwd = &invocation.session.cwd();
    if repository_root(cwd).is_none() {
        return Err(Error::invalid(format!("{} is not in a git repository", cwd.display())));
    }
    let agent = invocation.agent();
    let trusted = agent.folder()?.trusted == Some(true);
    let env = invocation.session.env();
    let was_contained = invocation.session.state().work.confinement.edits.is_some();
    let git = if was_contained { Git::unfiltered(cwd, &env) } else { Git::new(cwd, &env, trusted) };
    let invalid = |error: anyhow::Error| Error::invalid(format!("{error:#}"));
    let selection = Selection::parse(&git, &invocation.argument).await.map_err(invalid)?;
    let changes = gather(&git, &selection).await.map_err(invalid)?;
    report(changes.text(), &changes)
}

impl Selection {
    async fn parse(git: &Git<'_>, argument: &str) -> anyhow::Result<Self> {
        let mut selection = Self::default();
        let mut rest = argument;
        let (first, others) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
        if is_staged_flag(first) {
            selection.staged = true;
            rest = others.trim_start();
        }
        if rest.is_empty() {
            return Ok(selection);
        }
        // One path needs no quotes, whatever its name holds.
        if is_path(git, rest).await? {
            selection.paths.push(rest.into());
            return Ok(selection);
        }
        let Some(words) = shlex::split(rest) else { bail!("a quote is not closed; {USAGE}") };
        let mut parts = words.splitn(2, |word| word == "--");
        let before_dashes = parts.next().unwrap_or_default();
        let after_dashes = parts.next();
        for word in before_dashes {
            if is_staged_flag(word) {
                selection.staged = true;
            } else if word.starts_with('-') {
                bail!("there is no option {word}; {USAGE}");
            } else if after_dashes.is_none() && is_path(git, word).await? {
                selection.paths.push(word.clone());
            } else if is_revision(git, word).await? {
                selection.revisions.push(word.clone());
            } else {
                bail!("`{word}` is neither a revision nor a path that git knows; {USAGE}");
            }
        }
        selection.paths.extend_from_slice(after_dashes.unwrap_or_default());
        Ok(selection)
    }

    /// Tells whether the files on disk are one side of the comparison.
    fn involves_files(&self) -> bool {
        let is_range = self.revisions.len() > 1
            || self.revisions.iter().any(|revision| revision.contains(".."));
        !self.staged && !is_range
    }
}

fn is_staged_flag(word: &str) -> bool {
    word == "--staged" || word == "--cached"
}

/// Tells whether a word names a path. A deleted file and a pattern such as `*.py` count too.
async fn is_path(git: &Git<'_>, word: &str) -> anyhow::Result<bool> {
    if git.cwd.join(word).symlink_metadata().is_ok() {
        return Ok(true);
    }
    let listed = ["ls-files", "--cached", "--others", "--exclude-standard", "--", word];
    if !git.succeed(&listed, MAX_NAMES_BYTES).await?.stdout.is_empty() {
        return Ok(true);
    }
    let removed = ["diff", "--staged", "--name-only", "--", word];
    Ok(!git.run(&removed, 1).await?.stdout.is_empty())
}

async fn is_revision(git: &Git<'_>, word: &str) -> anyhow::Result<bool> {
    Ok(git.run(&["rev-parse", word, "--"], MAX_NAMES_BYTES).await?.status.success())
}

async fn gather(git: &Git<'_>, selection: &Selection) -> anyhow::Result<Changes> {
    let mut changes = Changes::default();
    let paths: Vec<_> = selection.paths.iter().map(String::as_str).collect();
    let mut sides = selection.revisions.clone();
    let is_plain = sides.is_empty() && !selection.staged;
    if is_plain {
        sides.push(last_commit(git).await?);
    } else if selection.staged {
        sides.insert(0, "--staged".into());
    }
    let sides: Vec<_> = sides.iter().map(String::as_str).collect();
    changes.add(tracked_diff(git, &sides, &paths).await?);
    if is_plain && changes.diff.is_empty() {
        // A change can be staged and then taken back in the file alone.
        changes.add(tracked_diff(git, &["--staged"], &paths).await?);
    }
    if selection.involves_files() {
        add_untracked(git, &paths, &mut changes).await?;
    }
    Ok(changes)
}

/// Returns `HEAD`, or the empty tree if there is no commit yet.
async fn last_commit(git: &Git<'_>) -> anyhow::Result<String> {
    if is_revision(git, "HEAD").await? {
        return Ok("HEAD".into());
    }
    let empty = git.succeed(&["hash-object", "-t", "tree", "--stdin"], MAX_NAMES_BYTES).await?;
    Ok(String::from_utf8_lossy(&empty.stdout).trim().into())
}

async fn tracked_diff(git: &Git<'_>, sides: &[&str], paths: &[&str]) -> anyhow::Result<Captured> {
    git.succeed(&[&["diff", "--no-color"], sides, &["--"], paths].concat(), MAX_DIFF_BYTES).await
}

/// Names the untracked files, and shows the content of those under a path that was given.
async fn add_untracked(git: &Git<'_>, paths: &[&str], changes: &mut Changes) -> anyhow::Result<()> {
    let mut query = vec!["ls-files", "-z", "--others", "--exclude-standard"];
    if paths.is_empty() {
        query.extend(["--directory", "--no-empty-directory", "--", ":/"]);
    } else {
        query.push("--");
        query.extend(paths);
    }
    let listed = git.succeed(&query, MAX_NAMES_BYTES).await?;
    let mut names = names_in(&listed);
    if listed.dropped > 0 {
        names.pop();
        changes.notes.push("[The list of untracked files is cut here.]".into());
    }
    if !paths.is_empty() {
        // A name that ends in a slash is a repository of its own.
        let files = names.iter().filter(|name| !name.ends_with('/'));
        for file in files.take(MAX_NEW_FILES) {
            let room = MAX_DIFF_BYTES.saturating_sub(changes.diff.len());
            let query = ["diff", "--no-color", "--no-index", "--", "/dev/null", file];
            let output = git.run(&query, room.max(MAX_NAMES_BYTES)).await?;
            let stderr = String::from_utf8_lossy(&output.stderr);
            // A difference gives the exit code 1.
            ensure!(matches!(output.status.code(), Some(0 | 1)), "git failed: {}", stderr.trim());
            changes.add(output);
            if changes.cut {
                break;
            }
        }
        if names.is_empty() && changes.diff.is_empty() {
            let query = [&["ls-files", "-z", "--others", "--directory", "--"], paths].concat();
            for name in names_in(&git.succeed(&query, MAX_NAMES_BYTES).await?) {
                changes.notes.push(format!("Ignored by git: {name}"));
            }
        }
    }
    changes.untracked = names;
    Ok(())
}

fn names_in(listed: &Captured) -> Vec<String> {
    String::from_utf8_lossy(&listed.stdout).split_terminator('\0').map(String::from).collect()
}

impl Changes {
    fn add(&mut self, output: Captured) {
        self.diff += &String::from_utf8_lossy(&output.stdout);
        self.cut |= output.dropped > 0;
        for line in String::from_utf8_lossy(&output.stderr).lines() {
            if !self.notes.iter().any(|note| note == line) {
                self.notes.push(line.into());
            }
        }
    }

    fn text(&self) -> String {
        let mut text = self.diff.clone();
        if text.is_empty() {
            text += "No tracked file has changes.\n";
        }
        if self.cut {
            text += "\n[The diff is cut here. Name a path to see less.]\n";
        }
        for path in &self.untracked {
            text += &format!("Untracked: {path}\n");
        }
        text += &self.notes.join("\n");
        text.trim_end().into()
    }
}
