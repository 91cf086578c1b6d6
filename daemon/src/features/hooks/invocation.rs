//! One run of one hook.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use cxagent_core::agent::{AgentContext, CallInfo, CommandTerms, HookAnswer, HookHost};
use cxagent_core::config::{CommandHook, DecodedText, HookName, HookSource, with_plain_line_ends};
use cxagent_os::{Captured, make_private_dir};
use cxagent_permission::{Access, project_root};
use cxagent_protocol::{EditMode, Level, Variables};
use tempfile::NamedTempFile;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::line_ends;
use super::output::{Reading, read};
use crate::features::shell::{CommandLine, Program};

const PROJECT_DIR: &str = "CLAUDE_PROJECT_DIR";
const ENV_FILE: &str = "CLAUDE_ENV_FILE";
const MAX_ENV_FILE_BYTES: usize = 1024 * 1024;
/// Prints the environment before and after the file is read, with an entry `=` between.
const LIST_EXPORTS: &str = r#"env -0; printf '=\0'; . "$CLAUDE_ENV_FILE" >&2; env -0"#;
/// A hook that is over sooner shows no `statusMessage`, which would only be noise.
const STATUS_DELAY: Duration = Duration::from_secs(1);
const MAX_END_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Invocation {
    pub hook: Arc<CommandHook>,
    pub agent: Arc<AgentContext>,
    pub host: Arc<dyn HookHost>,
    pub stdin: String,
    pub call: Option<CallInfo>,
}

impl Invocation {
    /// A hook that fails is an answer too. An error means that the session can't be stored.
    pub async fn run(self, cancel: CancellationToken) -> Result<HookAnswer> {
        let terms = self.terms()?;
        let outcome = tokio::select! {
            outcome = self.execute(terms, &cancel) => outcome,
            error = self.show_status() => return Err(error),
        };
        if outcome.is_err() && cancel.is_cancelled() {
            return Ok(HookAnswer::default());
        }
        let outcome = line_ends::explain(outcome, self.command_line(), |word| self.locate(word));
        let Reading { mut answer, warnings } = read(&self.hook, self.call.as_ref(), outcome);
        // The agent can edit what such a hook runs, and must not approve its own calls that way.
        answer.allows &= terms != CommandTerms::Contained;
        let agent = &self.agent;
        for mut warning in warnings {
            agent.core.providers.keys(&agent.config().providers, &agent.env).hide(&mut warning);
            let mut transaction = agent.root().transaction()?;
            let turn = transaction.turns.running.as_ref();
            if !turn.is_some_and(|turn| turn.notices.contains(&warning)) {
                transaction.notice(Level::Warning, warning)?;
            }
        }
        Ok(answer)
    }

    fn terms(&self) -> Result<CommandTerms> {
        if self.hook.source == HookSource::Project
            && self.is_mode_contained()
            && self.agent.policy()?.is_contained()
        {
            return Ok(CommandTerms::Contained);
        }
        // Recording costs time, so it is spent where formatters run.
        let may_format = match &self.call {
            Some(call) => {
                matches!(self.hook.event, HookName::PostToolUse | HookName::PostToolUseFailure)
                    && !matches!(call.access, Access::Read { .. } | Access::Web { .. })
            }
            None => matches!(self.hook.event, HookName::Stop | HookName::SubagentStop),
        };
        Ok(if may_format { CommandTerms::Recorded } else { CommandTerms::Plain })
    }

    fn is_mode_contained(&self) -> bool {
        self.agent.root().settings().edits == Some(EditMode::Contained)
    }

    async fn execute(&self, terms: CommandTerms, cancel: &CancellationToken) -> Result<Captured> {
        let mut program = self.program(self.command_line(), terms);
        if self.hook.event != HookName::SessionStart {
            return self.capture(program, terms, cancel).await;
        }
        let file = self.env_file(terms)?;
        let variable = (ENV_FILE, file.path().display().to_string());
        program.variables.push(variable.clone());
        let captured = self.capture(program, terms, cancel).await?;
        if file.as_file().metadata()?.len() > 0 {
            make_plain(file.as_file())?;
            let mut listing = self.program(CommandLine::Shell(LIST_EXPORTS.into()), terms);
            listing.variables.push(variable);
            let listed = self.capture(listing, terms, cancel).await?;
            let exports = exported(&String::from_utf8_lossy(&listed.stdout))?;
            let mut memory = self.agent.session.hook_memory().lock();
            match terms {
                CommandTerms::Contained => memory.confined_exports.extend(exports),
                CommandTerms::Plain | CommandTerms::Recorded => memory.exports.extend(exports),
            }
        }
        Ok(captured)
    }

    /// The agent's commands can write the temp folder, but not that of the logs.
    fn env_file(&self, terms: CommandTerms) -> Result<NamedTempFile> {
        let folder = match terms {
            CommandTerms::Contained => self.agent.core.scratch.temp_dir(&self.agent.session.id),
            CommandTerms::Plain | CommandTerms::Recorded => self.agent.log_dir(),
        };
        make_private_dir(&folder)?;
        Ok(NamedTempFile::with_prefix_in("exports-", folder)?)
    }

    async fn capture(
        &self,
        program: Program,
        terms: CommandTerms,
        cancel: &CancellationToken,
    ) -> Result<Captured> {
        let (call, outcome) = program.into_call();
        let result = self.host.run_command(call, terms, cancel.clone()).await?;
        outcome.await.map_err(|_| anyhow!("{}", result.text.trim_end_matches('.')))?
    }

    fn program(&self, command: CommandLine, terms: CommandTerms) -> Program {
        let mut distrusted_folders = Vec::new();
        // Nobody has seen what the agent put in the project, and this hook runs outside the sandbox.
        if terms != CommandTerms::Contained && self.is_mode_contained() {
            distrusted_folders.push(self.project());
        }
        Program {
            command,
            folder: self.agent.session.cwd(),
            variables: vec![(PROJECT_DIR, self.project().display().to_string())],
            distrusted_folders,
            acts_for_agent: self.hook.source == HookSource::Project,
            stdin: self.stdin.clone().into(),
            timeout: self.timeout(),
        }
    }

    fn command_line(&self) -> CommandLine {
        let CommandHook { command, args, .. } = &*self.hook;
        let Some(args) = args else { return CommandLine::Shell(command.clone()) };
        let project = self.project().display().to_string();
        let fill = |word: &String| word.replace(&format!("${{{PROJECT_DIR}}}"), &project);
        CommandLine::Words([command].into_iter().chain(args).map(fill).collect())
    }

    /// The path that a word of the command names, as far as that shows without a shell.
    fn locate(&self, word: &str) -> PathBuf {
        let (first, rest) = word.split_once('/').unwrap_or_default();
        match first.trim_matches(['$', '{', '}']) {
            PROJECT_DIR => self.project().join(rest),
            "~" | "HOME" => {
                PathBuf::from(self.agent.env.lookup("HOME").unwrap_or_default()).join(rest)
            }
            _ => self.agent.session.cwd().join(word),
        }
    }

    fn project(&self) -> PathBuf {
        project_root(&self.agent.root().session.cwd()).to_owned()
    }

    fn timeout(&self) -> Duration {
        match (self.hook.event, self.hook.timeout) {
            (HookName::SessionEnd, Some(timeout)) => timeout.min(MAX_END_TIMEOUT),
            (_, Some(timeout)) => timeout,
            (HookName::SessionEnd, None) => Duration::from_millis(1500),
            (HookName::UserPromptSubmit, None) => Duration::from_secs(30),
            (_, None) => Duration::from_secs(600),
        }
    }

    /// Returns only if the message can't be stored.
    async fn show_status(&self) -> anyhow::Error {
        if let Some(text) = &self.hook.status_message {
            sleep(STATUS_DELAY).await;
            let transaction = self.agent.root().transaction();
            if let Err(error) = transaction.and_then(|mut open| open.notice(Level::Info, text)) {
                return error.into();
            }
        }
        std::future::pending().await
    }
}

/// A hook often appends a `.env` file, whose byte order mark and CRs the shell would take as text.
fn make_plain(file: &File) -> io::Result<()> {
    let saved = DecodedText::read(file, MAX_ENV_FILE_BYTES)?;
    // The mark is in the middle if the hook wrote something else first.
    let plain = with_plain_line_ends(&saved.text).replace('\u{feff}', "");
    if saved.bytes.len() < MAX_ENV_FILE_BYTES && plain.as_bytes() != saved.bytes {
        file.set_len(0)?;
        file.write_all_at(plain.as_bytes(), 0)?;
    }
    Ok(())
}

/// Finds the variables that differ between the two halves of what [`LIST_EXPORTS`] printed.
fn exported(listing: &str) -> Result<Variables> {
    let (before, after) = listing.split_once("\0=\0").unwrap_or_default();
    ensure!(!after.is_empty(), "what it wrote to {ENV_FILE} can't be run");
    let before: Vec<_> = before.split('\0').collect();
    let changed = after.split('\0').filter(|entry| !before.contains(entry));
    let pairs = changed.filter_map(|entry| entry.split_once('='));
    // The shell keeps these itself, and changes them for the last command of a line.
    let pairs = pairs.filter(|(name, _)| !["_", "SHLVL"].contains(name));
    Ok(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}
