//! Tells the model where it works: the branch, the user's uncommitted changes, and who can answer.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cxagent_permission::Visibility;
use cxagent_protocol::OnAsk;
use cxagent_protocol::repository::repository_root;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::context::AgentContext;
use super::git_head::git_branch;
use crate::session::{Error, PrivateEntry, Result, Section};

/// The list of changes is remembered as a section of this name, but it is never in the prefix.
pub const UNCOMMITTED_SECTION: &str = "uncommitted changes";
const PRESENCE_SECTION: &str = "who can answer";
const SOMEBODY: &str = "The user can answer and approve.";

/// The first request waits this long for git. A slower answer joins a later step.
const STATUS_PATIENCE: Duration = Duration::from_millis(50);
const MAX_LISTED_PATHS: usize = 20;

impl AgentContext {
    pub(super) fn situation_sections(&self) -> Vec<Section> {
        let presence = match self.root().settings().on_ask.unwrap_or_default() {
            OnAsk::Wait => SOMEBODY,
            OnAsk::Allow => "Nobody can answer, so decide yourself. Approval is given in advance.",
            OnAsk::Deny | OnAsk::Unknown => {
                "Nobody can answer, so decide yourself. What needs approval is refused."
            }
        };
        let mut sections = vec![Section::new(PRESENCE_SECTION, presence)];
        if self.folder().is_ok_and(|folder| folder.trusted != Some(true)) {
            let text = "The folder is not trusted, so edits and commands need approval.";
            sections.push(Section::new("trust", text));
        }
        if let Some(branch) = git_branch(&self.session.cwd()) {
            sections.push(Section::new("branch", &format!("Git branch: {branch}")));
        }
        sections
    }

    /// Whether a tool that asks the user is left out, because the conversation began with nobody
    /// there. A person who comes or goes later doesn't change the list, so that the cache holds.
    pub fn began_unattended(&self, tool: &str) -> bool {
        let is_unattended = self.root().settings().on_ask.unwrap_or_default() != OnAsk::Wait;
        let state = self.session.state();
        let Some(prefix) = &state.conversation.prefix else { return is_unattended };
        let mut sections = prefix.sections.iter();
        let was_unattended = sections.any(|it| it.name == PRESENCE_SECTION && it.text != SOMEBODY);
        (is_unattended || was_unattended) && prefix.tools.iter().all(|spec| spec.name != tool)
    }
}

/// A `git status` that runs beside the start of a turn.
pub(super) struct GitStatus {
    root: PathBuf,
    output: watch::Receiver<Option<String>>,
    /// There is none if the output was known at the start.
    task: Option<AbortOnDropHandle<()>>,
}

impl GitStatus {
    /// Only a top-level agent that works in a repository has one.
    pub fn start(agent: &AgentContext) -> Option<Self> {
        if agent.parent.is_some() {
            return None;
        }
        let root = repository_root(&agent.session.cwd())?.to_owned();
        let checkout = agent.core.git_statuses.enter(&root, &agent.session)?;
        let (sender, output) = watch::channel(checkout.known_status());
        if output.borrow().is_some() {
            return Some(Self { root, output, task: None });
        }
        let env = agent.env.clone();
        let task = tokio::spawn(async move {
            match checkout.status(&env).await {
                Ok(output) => _ = sender.send(Some(output)),
                Err(error) => tracing::debug!("git status failed: {error:#}"),
            }
        });
        Some(Self { root, output, task: Some(AbortOnDropHandle::new(task)) })
    }

    pub async fn wait_briefly(&mut self) {
        if self.task.is_some() {
            _ = tokio::time::timeout(STATUS_PATIENCE, self.output.changed()).await;
        }
    }

    /// Adds a note if there are changes that are new to the model. It says whether git has answered.
    pub fn report(&self, agent: &AgentContext) -> Result<bool> {
        let Some(output) = self.output.borrow().clone() else { return Ok(false) };
        let mut changes = self.changes_of_others(&output, agent);
        // This spares most turns the look at the rules.
        if is_told(agent, &changes) {
            return Ok(true);
        }
        let visibility = Visibility::new(agent.policy()?).map_err(Error::internal)?;
        changes.retain(|change| !visibility.hides(&change.path));
        let unlisted = changes.len().saturating_sub(MAX_LISTED_PATHS);
        changes.truncate(MAX_LISTED_PATHS);
        if is_told(agent, &changes) {
            return Ok(true);
        }

        let lines: Vec<_> = changes.into_iter().map(|change| change.line).collect();
        let list = lines.join("\n");
        let more = if unlisted > 0 { "\nThere are more." } else { "" };
        let heading = include_str!("prompts/uncommitted.md");
        let note = format!("{heading}{}{more}", PrivateEntry::untrusted(&list));
        let mut transaction = agent.transaction()?;
        transaction.append_private(PrivateEntry::note(&note))?;
        let section = Section::new(UNCOMMITTED_SECTION, &list);
        transaction.append_private(PrivateEntry::SectionChanged(section))?;
        Ok(true)
    }

    /// Leaves out what the session itself has changed.
    fn changes_of_others(&self, output: &str, agent: &AgentContext) -> Vec<Change> {
        let mut changes = Vec::new();
        if output.is_empty() {
            return changes;
        }
        let state = agent.session.state();
        let own: HashSet<&Path> =
            state.checkpoints.record.since(0).map(|it| it.change.path.as_path()).collect();
        // An entry that the limit on the output has cut lacks its NUL.
        for entry in output.split_inclusive('\0').filter_map(|entry| entry.strip_suffix('\0')) {
            let Some((status, name)) = entry.split_at_checked(3) else { continue };
            let path = self.root.join(name);
            if !own.contains(path.as_path()) {
                let line = format!("{status}{:.200}", name.replace(char::is_control, "?"));
                changes.push(Change { path, line });
            }
        }
        changes
    }
}

/// A path with uncommitted changes, and its line in the note.
struct Change {
    path: PathBuf,
    line: String,
}

/// Whether the last note named all these changes.
fn is_told(agent: &AgentContext, changes: &[Change]) -> bool {
    let state = agent.session.state();
    let mut sections = state.conversation.known_sections.iter();
    let known = sections.find(|section| section.name == UNCOMMITTED_SECTION);
    let known = known.map_or("", |section| section.text.as_str());
    changes.iter().all(|change| known.lines().any(|told| told.trim() == change.line.trim()))
}
