//! Keeps a server's program away from a folder that is not trusted.
//!
//! It runs outside the sandbox, and `python -m`, `npx`, `uv run` and their like prefer the code and
//! the settings in their working directory.

use std::env::{join_paths, split_paths};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use cxagent_permission::real_path;
use cxagent_protocol::repository::repository_root;

use super::names;
use super::stdio::Program;

const ADVICE: &str = "run `cxagent trust`, or give the server an absolute cwd";

/// Moves a program to a folder of its own, unless its config names an absolute one. An error is
/// the reason why it can't start.
pub fn isolate(
    program: &mut Program,
    name: &str,
    configured_cwd: Option<&Path>,
    untrusted: &Path,
    state_dir: &Path,
) -> Result<()> {
    drop_from_path(program, repository_root(untrusted).unwrap_or(untrusted));
    if configured_cwd.is_some_and(Path::is_absolute) {
        return Ok(());
    }
    // Elsewhere such a server would work on the wrong files without saying so.
    if configured_cwd.is_some() || program.argv.iter().any(|word| is_relative_path(word)) {
        bail!("it needs this folder, which is not trusted; {ADVICE}");
    }
    program.hint = Some(format!("if it needs this folder, which is not trusted, {ADVICE}"));
    move_to_own_folder(program, name, state_dir)
}

/// Each server has its own folder, so that what one writes can't become another's code.
pub fn move_to_own_folder(program: &mut Program, name: &str, state_dir: &Path) -> Result<()> {
    let own = state_dir.join("mcp-folders").join(names::with_digest(&names::valid(name), name));
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&own);
    made.map_err(|error| anyhow!("its folder {} can't be made: {error}", own.display()))?;
    program.cwd = own;
    Ok(())
}

/// Recognises `.`, `./x`, `../x` and `--root=.`.
pub fn is_relative_path(word: &str) -> bool {
    let value = word.split_once('=').map_or(word, |(_, value)| value);
    Path::new(value).starts_with(".") || Path::new(value).starts_with("..")
}

/// A shell may have put the project's `.venv/bin` or `node_modules/.bin` on the `PATH`.
pub fn drop_from_path(program: &mut Program, project: &Path) {
    // A session in the home folder, or above it, would lose the user's own programs.
    if holds_home(project, program) {
        return;
    }
    let Some(path) = program.env.get_mut("PATH") else { return };
    let is_outside = |folder: &PathBuf| {
        folder.is_absolute() && real_path(folder).is_ok_and(|real| !real.starts_with(project))
    };
    let kept = join_paths(split_paths(path).filter(is_outside)).unwrap_or_default();
    *path = kept.to_string_lossy().into_owned();
}

pub fn holds_home(project: &Path, program: &Program) -> bool {
    let home = program.env.get("HOME").and_then(|home| real_path(Path::new(home)).ok());
    home.is_some_and(|home| home.starts_with(project))
}
