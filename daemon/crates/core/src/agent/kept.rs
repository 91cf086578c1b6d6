//! What a compaction keeps beside the summary, so that it doesn't depend on the summariser.

use std::path::Path;

use cxagent_provider::Message;

use super::abort::TurnAbort;
use super::check::describe_check;
use super::turn::TurnLoop;
use super::window::clip_text;
use crate::session::{Error, PrivateEntry, Source, State};

const MAX_LISTED_FILES: usize = 40;
/// An automation's or a workflow's prompt has none of the user's words. A sub-agent's user is its parent.
const USER_ORIGINS: [&str; 3] = ["user", "command", "agent"];

/// One part of the message that replaces the older ones.
pub(super) struct Kept {
    /// The summariser is told of the part by this name.
    pub name: &'static str,
    pub text: String,
}

impl TurnLoop {
    /// Gathers what must outlast the messages before `cut`. The user's earlier messages take at most
    /// `max_prompt_bytes`.
    pub(super) async fn gather_kept(
        &self,
        cut: usize,
        max_prompt_bytes: usize,
    ) -> Result<Vec<Kept>, TurnAbort> {
        let prompts = self.earlier_prompts(cut).await?;
        let check = self.until().as_ref().map(describe_check);
        let jobs = self.running_jobs();
        let cwd = self.agent.session.cwd();
        let state = self.agent.session.state();
        let notes = [
            ("some of the user's earlier messages", quote_prompts(prompts, max_prompt_bytes)),
            ("the approved plan", state.plan.as_deref().map(quote_plan)),
            ("the todo list", todo_list(&state)),
            ("the names of the changed files", changed_files(&state, &cwd)),
            ("the list of running jobs", jobs),
            ("the names of the loaded skills", dropped_skills(&state, cut)),
            ("the check's command", check),
        ];
        let mut kept = Vec::new();
        for (name, text) in notes {
            if let Some(text) = text {
                kept.push(Kept { name, text: PrivateEntry::framed(&text) });
            }
        }
        let current = state.conversation.turn_prompts.iter().filter(|prompt| prompt.index < cut);
        let current: Vec<_> = current.map(|prompt| prompt.text.as_str()).collect();
        if !current.is_empty() {
            kept.push(Kept { name: "the user's current request", text: current.join("\n\n") });
        }
        Ok(kept)
    }

    /// Reads the user's messages that would leave the context. They come from the log, so that no
    /// number of compactions wears them down.
    async fn earlier_prompts(&self, cut: usize) -> Result<Vec<String>, TurnAbort> {
        let session = self.agent.session.clone();
        session.committed().await?;
        let reading = tokio::task::spawn_blocking(move || {
            let mut prompts = Vec::new();
            session.visit_history(|passage| {
                if let Source::Prompt { origin, .. } = &passage.source
                    && USER_ORIGINS.contains(&origin.as_str())
                {
                    prompts.push(passage.text);
                }
            })?;
            Ok::<_, Error>(prompts)
        });
        let mut prompts = reading.await.map_err(Error::internal)??;

        let state = self.agent.session.state();
        let conversation = &state.conversation;
        let mut staying: Vec<_> =
            conversation.turn_prompts.iter().map(|prompt| &prompt.text).collect();
        for message in &conversation.messages[cut..] {
            if let Message::User { text, .. } = &**message {
                staying.push(text);
            }
        }
        prompts.retain(|prompt| !staying.iter().any(|text| text.contains(prompt.as_str())));
        Ok(prompts)
    }

    fn running_jobs(&self) -> Option<String> {
        let mut lines = Vec::new();
        for job in self.agent.root().session.jobs().list() {
            lines.push(format!(
                "{}, pid {}. Output: {}",
                job.label(),
                job.pid,
                job.output.display()
            ));
        }
        list("These jobs are running:", lines)
    }
}

/// The first prompt usually sets the task, so it is chosen first. Then the newest are.
pub(super) fn quote_prompts(prompts: Vec<String>, max_bytes: usize) -> Option<String> {
    let total = prompts.len();
    let needs_clipping = prompts.iter().map(String::len).sum::<usize>() > max_bytes;
    let mut numbered = prompts.into_iter().enumerate();
    let first = numbered.next();
    let mut room = max_bytes;
    let mut chosen = Vec::new();
    for (number, mut text) in first.into_iter().chain(numbered.rev()) {
        if needs_clipping {
            clip_text(&mut text, max_bytes / 3);
        }
        if let Some(left) = room.checked_sub(text.len()) {
            room = left;
            chosen.push((number, text));
        }
    }
    if chosen.is_empty() {
        return None;
    }
    chosen.sort_unstable();
    let gaps = match total - chosen.len() {
        0 => String::new(),
        missing => format!(", with {missing} left out"),
    };
    let messages: Vec<_> = chosen.into_iter().map(|(_, text)| text).collect();
    let messages = messages.join("\n---\n");
    Some(format!(include_str!("prompts/earlier-prompts.md"), gaps = gaps, messages = messages))
}

fn quote_plan(plan: &str) -> String {
    format!(include_str!("prompts/plan-kept.md"), plan = plan)
}

fn todo_list(state: &State) -> Option<String> {
    let lines = state.todos.iter().map(|todo| format!("[{}] {}", todo.status, todo.text));
    list("Your todo list:", lines.collect())
}

fn changed_files(state: &State, cwd: &Path) -> Option<String> {
    let first_turn = state.checkpoints.since(state.conversation.first_turn.as_ref()?).first()?;
    let files = state.checkpoints.changed_files_since(first_turn).all;
    let mut lines = Vec::new();
    for path in files.iter().take(MAX_LISTED_FILES) {
        // A command chooses the names of its files, so none may break out of the note.
        let name = path.strip_prefix(cwd).unwrap_or(path).display().to_string();
        lines.push(name.replace('<', "&lt;").replace(char::is_control, " "));
    }
    if files.len() > MAX_LISTED_FILES {
        lines.push(format!("and {} more", files.len() - MAX_LISTED_FILES));
    }
    list("You have changed these files:", lines)
}

fn dropped_skills(state: &State, cut: usize) -> Option<String> {
    let names = state.skills_dropped_by(cut).join(", ");
    if names.is_empty() {
        return None;
    }
    Some(format!(include_str!("prompts/skills-dropped.md"), names = names))
}

fn list(heading: &str, lines: Vec<String>) -> Option<String> {
    if lines.is_empty() { None } else { Some(format!("{heading}\n- {}", lines.join("\n- "))) }
}
