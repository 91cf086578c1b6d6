//! Runs the user's git hooks for the commits that a merge makes.
//!
//! The hooks are those of the user's own checkout, since the agent may have edited the worktree's
//! copies, and a hook manager's ignored files are not there at all. A hook still runs the project's
//! code as the agent left it, so it gets no more rights than the agent's commands have.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use cxagent_core::agent::{AgentContext, UserCommand};
use cxagent_core::session::new_short_id;
use cxagent_os::{Capture, capture, make_private_dir};
use cxagent_permission::Repository;
use cxagent_protocol::{CheckPurpose, SandboxMode, Worktree};
use nix::fcntl::OFlag;
use nix::unistd::{AccessFlags, access};

use crate::features::shell;

const MAX_MESSAGE_BYTES: u64 = 100 * 1024;
const POST_MERGE_TIME_LIMIT: Duration = Duration::from_mins(10);

/// Whether the agent's code may run only in the sandbox.
pub fn is_sandboxed(agent: &AgentContext) -> Result<bool> {
    let policy = agent.policy()?;
    Ok(policy.is_contained() || policy.sandbox_mode == SandboxMode::Always)
}

pub struct Hooks<'a> {
    agent: &'a Arc<AgentContext>,
    worktree: &'a Worktree,
    repository: Repository,
}

impl<'a> Hooks<'a> {
    pub async fn find(agent: &'a Arc<AgentContext>, worktree: &'a Worktree) -> Result<Self> {
        let repository = Repository::at(&worktree.repository, &agent.env).await?;
        Ok(Self { agent, worktree, repository })
    }

    fn path_of(&self, name: &str) -> Option<&PathBuf> {
        let hook = self.repository.hooks.iter().find(|hook| hook.ends_with(name));
        hook.filter(|hook| access(hook.as_path(), AccessFlags::X_OK).is_ok())
    }

    /// Runs a hook in the worktree, and fails if that refuses.
    pub async fn require(&self, name: &str, arguments: &[&str]) -> Result<()> {
        let has_passed = self.run(name, arguments).await?;
        ensure!(has_passed, "The git hook {name} refused.");
        Ok(())
    }

    /// Says whether the hook passed, or there is none.
    pub async fn run(&self, name: &str, arguments: &[&str]) -> Result<bool> {
        let Some(hook) = self.path_of(name) else { return Ok(true) };
        let program = hook.to_string_lossy();
        let line = shlex::try_join([&*program].into_iter().chain(arguments.iter().copied()))?;
        let command = UserCommand {
            line: &line,
            folder: &self.worktree.path,
            purpose: Some(CheckPurpose::Hook),
            outside_sandbox: false,
        };
        let finished = command.run(self.agent, shell::CHECK.into_tool()).await;
        Ok(finished.map_err(|abort| anyhow!(abort.into_message()))?.has_passed())
    }

    /// Gives a commit's message as the hooks leave it. `source` tells them where it comes from.
    pub async fn review_message(&self, message: &str, source: &str) -> Result<String> {
        // A sandboxed command may write in this folder.
        let folder = self.agent.core.scratch.temp_dir(&self.agent.session.id);
        make_private_dir(&folder)?;
        let path = folder.join(format!("message-{}", new_short_id()));
        writeln!(File::create_new(&path)?, "{}", message.trim())?;
        let name = path.to_string_lossy();
        self.require("prepare-commit-msg", &[&name, source]).await?;
        self.require("commit-msg", &[&name]).await?;

        // A hook must not make the daemon read what the sandbox hides from it.
        let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
        let file = File::options().read(true).custom_flags(flags.bits()).open(&path)?;
        let mut reviewed = String::new();
        file.take(MAX_MESSAGE_BYTES).read_to_string(&mut reviewed)?;
        fs::remove_file(&path)?;
        ensure!(!reviewed.trim().is_empty(), "A git hook has emptied the commit message.");
        Ok(reviewed.trim().into())
    }

    /// Runs `post-merge` in the checkout that the merge has changed. No sandbox fits there, so it is
    /// left out where it could run what nobody has approved.
    pub async fn after_merge(
        &self,
        checkout: &Path,
        changed: &[PathBuf],
        is_squash: bool,
    ) -> Result<()> {
        let Some(hook) = self.path_of("post-merge") else { return Ok(()) };
        ensure!(
            !is_sandboxed(self.agent)?,
            "The git hook post-merge was not run, since the session has worked in the sandbox."
        );
        let obeyed = &self.repository.obeyed;
        let mut real = obeyed.clone();
        real.extend(obeyed.iter().filter_map(|path| path.canonicalize().ok()));
        let changed = Vec::from_iter(changed.iter().map(|name| self.repository.root.join(name)));
        ensure!(
            !changed.iter().any(|path| real.iter().any(|obeyed| path.starts_with(obeyed))),
            "The git hook post-merge was not run, since the merge changes the hooks."
        );

        // The shell also runs a script that names no interpreter, as git does.
        let argv =
            ["/bin/sh", "-c", r#""$0" "$1" 2>&1"#, &hook.to_string_lossy()].map(String::from);
        let argv = [&argv[..], &[u8::from(is_squash).to_string()]].concat();
        let options = Capture {
            cwd: Some(checkout.into()),
            timeout: POST_MERGE_TIME_LIMIT,
            limit: 4096,
            cancel: self.agent.cancel.clone(),
            ..Capture::new(self.agent.env.clone())
        };
        let ran = capture(&argv, options).await?;
        let output = String::from_utf8_lossy(&ran.stdout);
        ensure!(ran.status.success(), "The git hook post-merge failed:\n{}", output.trim_end());
        Ok(())
    }
}
