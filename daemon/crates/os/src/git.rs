//! Runs git so that a repository's config runs no program unless the repository is trusted.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use cxagent_protocol::repository::is_repository;

use crate::capture::{Capture, Captured, capture};
use crate::env::Env;

/// A client that runs in a git hook has these, and they would lead git to the hook's own files.
const HOOK_VARIABLES: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: usize = 256 << 20;
/// The exit code of `git.sh` when it can't make git safe, and so does not start it.
const REFUSED: i32 = 126;

/// How `git.sh` wraps the git calls of a shell.
#[derive(Clone, Copy, Debug, Default)]
pub struct GitWrapper {
    /// The repository's filters run, and git looks into submodules.
    pub trusted: bool,
    /// The shell also makes calls that write. Those were approved, and run as they are.
    pub mixed: bool,
    pub sandboxed: bool,
    /// Not even the filters of the user's own config run, apart from that of LFS and, with trust,
    /// that of git-crypt.
    pub unfiltered: bool,
}

impl GitWrapper {
    /// Gives shell text that defines the function `git`.
    pub fn script(self) -> String {
        let Self { trusted, mixed, sandboxed, unfiltered } = self;
        let function = include_str!("git.sh");
        format!(
            "_cx_trusted={trusted} _cx_mixed={mixed} _cx_sandboxed={sandboxed} \
             _cx_unfiltered={unfiltered}\n{function}"
        )
    }
}

/// Where and how the daemon makes git calls of its own.
#[derive(Clone)]
pub struct Git<'a> {
    pub cwd: &'a Path,
    pub env: Env,
    pub trusted: bool,
    pub unfiltered: bool,
    pub timeout: Duration,
}

impl<'a> Git<'a> {
    pub fn new(cwd: &'a Path, env: &Env, trusted: bool) -> Self {
        let env = env.clone().without(&HOOK_VARIABLES.map(String::from));
        let env = env.with("GIT_TERMINAL_PROMPT", "0");
        Self { cwd, env, trusted, unfiltered: false, timeout: TIMEOUT }
    }

    /// Makes calls that can't run an agent's code. They have no sandbox, and even the user's own
    /// filter, such as `python -m NAME`, may load a file from the project.
    pub fn unfiltered(cwd: &'a Path, env: &Env) -> Self {
        Self { unfiltered: true, ..Self::new(cwd, env, false) }
    }

    /// Runs `git ARGS`, which start with the subcommand, and keeps `limit` bytes of its output.
    pub async fn run(&self, args: &[&str], limit: usize) -> Result<Captured> {
        let wrapper = GitWrapper {
            trusted: self.trusted,
            unfiltered: self.unfiltered,
            ..GitWrapper::default()
        };
        // With that variable, `git config` would show another file than the ones that git obeys.
        let script = format!("{}unset GIT_CONFIG; git \"$@\"", wrapper.script());
        let mut argv = vec!["/bin/sh".into(), "-c".into(), script, "sh".into()];
        argv.extend(args.iter().map(ToString::to_string));
        let options = Capture {
            cwd: Some(self.cwd.into()),
            limit,
            timeout: self.timeout,
            ..Capture::new(self.env.clone().without_programs_in(&projects_around(self.cwd)))
        };
        let ran = capture(&argv, options).await?;
        if ran.status.code() == Some(REFUSED) {
            bail!("{}", String::from_utf8_lossy(&ran.stderr).trim());
        }
        Ok(ran)
    }

    /// Does what [`Self::run`] does, but a failure of git is an error.
    pub async fn succeed(&self, args: &[&str], limit: usize) -> Result<Captured> {
        let ran = self.run(args, limit).await?;
        ensure!(
            ran.status.success(),
            "git failed: {}",
            String::from_utf8_lossy(&ran.stderr).trim()
        );
        Ok(ran)
    }

    /// Makes the same calls in another folder.
    pub fn at<'b>(&self, cwd: &'b Path) -> Git<'b> {
        let Self { trusted, unfiltered, timeout, .. } = *self;
        Git { cwd, env: self.env.clone(), trusted, unfiltered, timeout }
    }

    /// Gives the output of a call that must succeed, without its last line break.
    pub async fn text(&self, args: &[&str]) -> Result<String> {
        let output = self.whole_output(args).await?;
        Ok(String::from_utf8_lossy(&output).trim_end_matches('\n').into())
    }

    /// Gives the entries of a listing that was asked for with `-z`.
    pub async fn entries(&self, args: &[&str]) -> Result<Vec<Vec<u8>>> {
        let output = self.whole_output(args).await?;
        let entries = output.split(|byte| *byte == 0).filter(|entry| !entry.is_empty());
        Ok(entries.map(Vec::from).collect())
    }

    pub async fn paths(&self, args: &[&str]) -> Result<Vec<PathBuf>> {
        let entries = self.entries(args).await?;
        Ok(entries.iter().map(|entry| OsStr::from_bytes(entry).into()).collect())
    }

    async fn whole_output(&self, args: &[&str]) -> Result<Vec<u8>> {
        let ran = self.succeed(args, MAX_OUTPUT_BYTES).await?;
        ensure!(ran.dropped == 0, "git lists too many files");
        Ok(ran.stdout)
    }

    /// Runs a call that answers yes or no with the exit code 0 or 1.
    pub async fn holds(&self, args: &[&str]) -> Result<bool> {
        Ok(self.answer(args).await?.is_some())
    }

    /// Finds the commit that a branch, a tag or any other revision names.
    pub async fn find_commit(&self, revision: &str) -> Result<Option<String>> {
        // No argument of a program can hold a NUL.
        if revision.contains('\0') {
            return Ok(None);
        }
        let revision = format!("{revision}^{{commit}}");
        self.answer(&["rev-parse", "--verify", "--quiet", "--end-of-options", &revision]).await
    }

    /// Gives the output of a call, or nothing if it says no with the exit code 1.
    async fn answer(&self, args: &[&str]) -> Result<Option<String>> {
        let ran = self.run(args, MAX_OUTPUT_BYTES).await?;
        match ran.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&ran.stdout).trim_end().into())),
            Some(1) => Ok(None),
            _ => bail!("git failed: {}", String::from_utf8_lossy(&ran.stderr).trim()),
        }
    }

    pub async fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        self.holds(&["merge-base", "--is-ancestor", earlier, later]).await
    }

    pub async fn has_branch(&self, name: &str) -> Result<bool> {
        self.holds(&["show-ref", "--verify", "--quiet", &format!("refs/heads/{name}")]).await
    }

    /// The branch that is checked out.
    pub async fn branch(&self) -> Result<Option<String>> {
        let name = self.text(&["branch", "--show-current"]).await?;
        Ok(if name.is_empty() { None } else { Some(name) })
    }

    pub async fn git_dir(&self) -> Result<PathBuf> {
        let output = self.whole_output(&["rev-parse", "--absolute-git-dir"]).await?;
        Ok(OsStr::from_bytes(output.trim_ascii_end()).into())
    }
}

/// Gives a value for `GIT_CONFIG_PARAMETERS`, in which git hands each `KEY=VALUE` of `-c` to its
/// children. Git obeys `GIT_CONFIG_COUNT` only since 2.31, and lets these settings override it.
pub fn git_parameters(settings: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted =
        settings.into_iter().map(|text| format!("'{}'", text.as_ref().replace('\'', r"'\''")));
    quoted.collect::<Vec<_>>().join(" ")
}

/// Lists the folders around `cwd` in which an agent may write. These calls run outside the sandbox,
/// so they must take no program from there, although `PATH` often has a project's `.venv/bin`.
fn projects_around(cwd: &Path) -> Vec<PathBuf> {
    let mut projects = Vec::new();
    for folder in cwd.ancestors() {
        if folder == cwd || is_repository(folder) {
            projects.push(folder.to_owned());
        }
    }
    projects
}

/// Asks git what a command would see, and runs no configured program for that.
pub async fn git(cwd: &Path, env: &Env, args: &[&str], limit: usize) -> Result<Captured> {
    git_within(TIMEOUT, cwd, env, args, limit).await
}

/// Does what [`git`] does, with another timeout.
pub async fn git_within(
    timeout: Duration,
    cwd: &Path,
    env: &Env,
    args: &[&str],
    limit: usize,
) -> Result<Captured> {
    // `Git::new` would drop the hook's variables, which the command itself has.
    Git { cwd, env: env.clone(), trusted: false, unfiltered: true, timeout }.run(args, limit).await
}
