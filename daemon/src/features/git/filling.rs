//! Writes the files of a new worktree: those of its commit, its submodules, and the ignored files
//! that `.worktreeinclude` names.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};
use cxagent_core::config::{DecodedText, with_plain_line_ends};
use cxagent_os::Git;
use cxagent_permission::real_path;
use tempfile::NamedTempFile;

use super::submodules::Submodule;
use super::worktree_list::change_list;

const INCLUDE_FILE: &str = ".worktreeinclude";
const UNTRACKED: [&str; 4] = ["ls-files", "-z", "--others", "--exclude-standard"];

/// Writes the files of the commit. This is a step of its own, because a config can name filters
/// that hold only on the new branch, and those can be seen only from there.
pub async fn write_tracked(git: &Git<'_>) -> Result<()> {
    let mut git = git.clone();
    // A `core.worktree` in the config must not lead the files elsewhere.
    git.env = git.env.with("GIT_WORK_TREE", &git.cwd.to_string_lossy());

    // git-crypt looks for its keys in the git directory of each worktree.
    let git_dir = git.git_dir().await?;
    let keys = "../../git-crypt";
    if git_dir.join(keys).is_dir() {
        symlink(keys, git_dir.join("git-crypt"))?;
    }
    git.text(&["reset", "--hard", "--quiet", "--no-recurse-submodules"]).await?;
    Ok(())
}

/// Adds what a commit doesn't hold, from the checkout `original`. It gives a sentence for each
/// thing that is missing, since a session can often do without.
pub async fn complete(git: &Git<'_>, original: &Path) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Err(error) = add_submodules(git, original, &mut warnings).await {
        warnings.push(format!("Not all submodules are in the worktree: {error:#}"));
    }
    if let Err(error) = copy_included(git, original, &mut warnings).await {
        warnings.push(format!("Not all files of {INCLUDE_FILE} are in the worktree: {error:#}"));
    }
    warnings
}

async fn add_submodules(git: &Git<'_>, original: &Path, warnings: &mut Vec<String>) -> Result<()> {
    let mut pending = vec![(git.cwd.to_owned(), original.to_owned())];
    while let Some((copy, original)) = pending.pop() {
        for submodule in Submodule::all(&git.at(&copy)).await? {
            let folder = copy.join(&submodule.name);
            let cause = match submodule.folder_in(&original) {
                _ if !git.trusted => "the repository is not trusted".to_owned(),
                None => "it is empty in your checkout too".to_owned(),
                Some(source) => match add_submodule(&git.at(&source), &folder, &submodule).await {
                    Ok(()) => {
                        pending.push((folder, source));
                        continue;
                    }
                    Err(error) => format!("{error:#}"),
                },
            };
            let name = folder.strip_prefix(git.cwd)?.display();
            warnings.push(format!("The worktree lacks the submodule {name}: {cause}."));
        }
    }
    Ok(())
}

async fn add_submodule(source: &Git<'_>, folder: &Path, submodule: &Submodule) -> Result<()> {
    let path = folder.to_string_lossy();
    // The force takes the place of a worktree that was deleted by hand.
    let add = ["add", "--quiet", "--force", "--no-checkout", "--detach"];
    change_list(source, &[&add[..], &[&*path, submodule.commit.as_str()]].concat()).await?;
    write_tracked(&source.at(folder)).await
}

async fn copy_included(git: &Git<'_>, original: &Path, warnings: &mut Vec<String>) -> Result<()> {
    if !original.join(INCLUDE_FILE).is_file() {
        return Ok(());
    }
    // Git reads no UTF-16, which is what PowerShell writes, so it gets a decoded copy.
    let patterns = DecodedText::of_file(&original.join(INCLUDE_FILE))?.text;
    let list = NamedTempFile::new()?;
    fs::write(&list, with_plain_line_ends(&patterns))?;
    let list_path = list.path().to_string_lossy();
    let source = git.at(original);
    let query = ["ls-files", "-z", "--others", "--ignored", "--exclude-from", &list_path];
    let not_ignored = HashSet::<_>::from_iter(source.paths(&UNTRACKED).await?);
    let mut copied = HashSet::new();
    for name in source.paths(&query).await? {
        if !not_ignored.contains(&name)
            && copy(&name, original, git.cwd).with_context(|| name.display().to_string())?
        {
            copied.insert(name);
        }
    }
    // A merge would commit a copy that the worktree's own `.gitignore` lets through.
    for name in git.paths(&UNTRACKED).await?.iter().filter(|name| copied.contains(*name)) {
        fs::remove_file(git.cwd.join(name))?;
        let name = name.display();
        warnings.push(format!(
            "{name} was not copied, since git doesn't ignore it in the worktree. Commit .gitignore."
        ));
    }
    Ok(())
}

/// Copies a file or a link, and says whether it did. It replaces nothing, and writes through no link.
fn copy(name: &Path, from: &Path, to: &Path) -> Result<bool> {
    let (source, destination) = (from.join(name), to.join(name));
    let kind = source.symlink_metadata()?.file_type();
    let Some(parent) = destination.parent() else { return Ok(false) };
    if kind.is_dir() || destination.symlink_metadata().is_ok() || real_path(parent)? != parent {
        return Ok(false);
    }
    fs::create_dir_all(parent)?;
    if kind.is_symlink() {
        symlink(source.read_link()?, &destination)?;
    } else {
        fs::copy(&source, &destination)?;
    }
    Ok(true)
}
