//! Keeps a command's right to write in `.git` to git itself.
//!
//! A hook often runs the project's code, and would inherit that right. So git is given stand-ins for
//! the hooks. Each sends its call over a socket to a second shell, which has the sandbox of any other
//! command.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cxagent_core::tool::Workspace;
use cxagent_os::{Launch, Supervised, git_parameters, make_private_dir};
use cxagent_permission::Grant;
use tempfile::TempDir;
use tokio::task::JoinHandle;

/// Without these, git could run a program, obey files that pose as a repository, or prune.
const SETTINGS: [&str; 4] =
    ["core.fsmonitor=", "safe.bareRepository=explicit", "gc.auto=0", "maintenance.auto=false"];

/// The shell that runs one command's hooks, and the folder of their stand-ins, if it has hooks.
pub struct Hooks(Option<(Supervised, TempDir)>);

/// Changes the launch of a command that may write in `.git`, so that git runs nothing that a command
/// could have written. The hooks' output goes to `output`.
pub async fn guard(
    launch: &mut Launch,
    grant: &Grant,
    output: OwnedFd,
    workspace: &Workspace,
) -> Result<Hooks> {
    let (Some(access), Some(sandbox)) = (&grant.git_access, &launch.sandbox) else {
        return Ok(Hooks(None));
    };
    let mut hooks = None;
    if !access.hooks.is_empty() {
        // Commands can read the folder of outputs, but not write in it.
        let stand_ins = make_stand_ins(&access.hooks, &workspace.output_dir)?;
        let (for_git, for_shell) = UnixStream::pair()?;
        let shell = Supervised::spawn(Launch {
            cwd: launch.cwd.clone(),
            sandbox: Some(access.withdraw(sandbox.clone())),
            acts_for_agent: true,
            stdin: Some(for_shell.into()),
            stdout: Some(output.try_clone()?),
            stderr: Some(output),
            ..Launch::new(vec!["/bin/sh".into(), "-s".into()], launch.env.clone())
        });
        hooks = Some((shell.await.context("cannot start git's hooks")?, stand_ins));
        launch.stdin = Some(for_git.into());
    }
    let folder = hooks.as_ref().map_or(Path::new("/dev/null"), |(_, folder)| folder.path());
    // An earlier command could have put a `git` of its own there.
    let env = launch.env.clone().without_programs_in(&sandbox.writable);
    let hooks_path = format!("core.hooksPath={}", folder.display());
    let settings = git_parameters(SETTINGS.into_iter().chain([hooks_path.as_str()]));
    launch.env = env.with("GIT_CONFIG_PARAMETERS", &settings);
    Ok(Hooks(hooks))
}

impl Hooks {
    /// The socket arrives as the shell's input, and the stand-ins expect it as descriptor 9.
    pub fn prelude(&self) -> &'static str {
        if self.0.is_some() { "exec 9<&0 </dev/null\n" } else { "" }
    }

    /// Ends the shell, and all that the hooks left running, once the git calls are over.
    pub fn end_after(self, git: &Supervised) -> Option<JoinHandle<()>> {
        let (shell, stand_ins) = self.0?;
        let ended = git.ended();
        Some(tokio::spawn(async move {
            ended.await;
            shell.stop();
            shell.ended().await;
            drop(stand_ins);
        }))
    }
}

fn make_stand_ins(hooks: &[PathBuf], parent: &Path) -> Result<TempDir> {
    make_private_dir(parent)?;
    let folder = TempDir::with_prefix_in("hooks-", parent.canonicalize()?)?;
    let script = folder.path().join("stand-in.sh");
    fs::write(&script, include_str!("git_hook.sh"))?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700))?;
    for name in hooks.iter().filter_map(|hook| hook.file_name()) {
        let stand_in = folder.path().join(name);
        if !stand_in.exists() {
            symlink(&script, stand_in)?;
        }
    }
    Ok(folder)
}
