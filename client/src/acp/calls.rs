//! Tool calls as the cards that an editor shows. It does no I/O.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{
    self as acp, SessionUpdate, ToolCallContent, ToolCallLocation, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields as Fields, ToolKind,
};
use cxagent_protocol::{
    Ask, AskClosed, Resolution, ToolCall, ToolFinished, ToolOutput, ToolStarted,
};
use diffy::{Line, Patch};
use serde_json::{Map, Value};

use super::texts::Texts;
use crate::render;

/// An update replaces all of a card's content, so only the end of a running command's output is sent.
const LIVE_BYTES: usize = 4096;

/// Stands for the unchanged lines between two hunks.
const GAP: &str = "⋯\n";

pub struct Calls {
    cwd: PathBuf,
    /// The cards that the editor has and that are not finished, each with its live output.
    open: HashMap<String, String>,
    /// The files of the next diff, each with its whole text after the change.
    pub texts: Texts,
}

impl Calls {
    pub fn new(cwd: PathBuf) -> Self {
        Self { cwd, open: HashMap::new(), texts: Texts::new() }
    }

    pub fn announce(&mut self, call: &ToolCall) -> SessionUpdate {
        self.open.insert(call.call_id.clone(), String::new());
        let card = acp::ToolCall::new(call.call_id.clone(), render::summarize(call).trim())
            .name(&call.name)
            .kind(kind(&call.name))
            .locations(self.location(&call.arguments).into_iter().collect::<Vec<_>>())
            .raw_input(Value::from(call.arguments.clone()));
        SessionUpdate::ToolCall(card)
    }

    pub fn start(&mut self, started: &ToolStarted) -> SessionUpdate {
        let fields = Fields::new().kind(kind(&started.name)).status(ToolCallStatus::InProgress);
        self.upsert(&started.call_id, &started.summary, fields)
    }

    pub fn stream(&mut self, output: &ToolOutput) -> Option<SessionUpdate> {
        let live = self.open.get_mut(&output.call_id)?;
        live.push_str(&output.text);
        live.drain(..live.ceil_char_boundary(live.len().saturating_sub(LIVE_BYTES)));
        Some(update(&output.call_id, Fields::new().content(vec![verbatim(live)])))
    }

    pub fn finish(&mut self, finished: &ToolFinished) -> Option<SessionUpdate> {
        let texts = std::mem::take(&mut self.texts);
        self.open.remove(&finished.call_id)?;
        let fields = Fields::new().status(outcome(!finished.is_error));
        let fields = match (&finished.diff, finished.paths.as_deref()) {
            (Some(diff), Some(paths)) => with_diff(fields, paths, diff, &texts),
            _ => fields.content(vec![verbatim(&finished.output)]),
        };
        Some(update(&finished.call_id, fields))
    }

    /// Gives the update that makes sure of the ask's card, and the card for the request.
    ///
    /// A sub-agent's call is in another log, so its card is the ask's own and ends with it.
    pub fn ask(&mut self, ask: &Ask) -> (SessionUpdate, ToolCallUpdate) {
        let id = match &ask.call_id {
            Some(call_id) if ask.child_id.is_none() && ask.plugin.is_none() => call_id,
            _ => &ask.ask_id,
        };
        let paths = ask.paths.as_deref().unwrap_or_default();
        let mut fields = Fields::new()
            .title(&ask.summary)
            .kind(ask.tool.as_deref().map(kind))
            .status(ToolCallStatus::Pending)
            .locations(paths.iter().map(ToolCallLocation::new).collect::<Vec<_>>())
            .raw_input(ask.arguments.clone().map(Value::from));
        if let Some(diff) = &ask.diff {
            fields = with_diff(fields, paths, diff, &std::mem::take(&mut self.texts));
        }
        let content = fields.content.get_or_insert_default();
        if let Some(command) = render::unsummarized_command(ask) {
            content.push(render::fenced("sh", command).into());
        }
        if let Some(plan) = &ask.plan {
            content.push(plan.clone().into());
        }
        if let Some(reason) = &ask.reason {
            content.push(format!("Why it asks: {reason}").into());
        }
        (self.upsert(id, &ask.summary, fields.clone()), ToolCallUpdate::new(id.clone(), fields))
    }

    pub fn resolve(&mut self, closed: &AskClosed) -> Option<SessionUpdate> {
        self.open.remove(&closed.ask_id)?;
        let is_refused = matches!(closed.decision, Resolution::Deny | Resolution::Withdrawn);
        Some(update(&closed.ask_id, Fields::new().status(outcome(!is_refused))))
    }

    /// An editor that resumed in the middle of a step has missed the announcement.
    fn upsert(&mut self, id: &str, title: &str, fields: Fields) -> SessionUpdate {
        if self.open.contains_key(id) {
            return update(id, fields.title(title));
        }
        self.open.insert(id.into(), String::new());
        let mut card = acp::ToolCall::new(id.to_owned(), title);
        card.update(fields);
        SessionUpdate::ToolCall(card)
    }

    fn location(&self, arguments: &Map<String, Value>) -> Option<ToolCallLocation> {
        let path = self.cwd.join(arguments.get("path")?.as_str()?);
        let line = arguments.get("offset").and_then(|offset| offset.as_u64()?.try_into().ok());
        Some(ToolCallLocation::new(path).line(line.filter(|line: &u32| *line > 0)))
    }
}

fn update(id: &str, fields: Fields) -> SessionUpdate {
    SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id.to_owned(), fields))
}

fn kind(tool: &str) -> ToolKind {
    match tool {
        "read_file" | "skill" => ToolKind::Read,
        "write_file" | "replace_in_file" | "apply_patch" => ToolKind::Edit,
        "glob" | "grep" => ToolKind::Search,
        "run_shell" | "job" => ToolKind::Execute,
        "web_fetch" | "http_request" => ToolKind::Fetch,
        "todowrite" | "agent" => ToolKind::Think,
        _ => ToolKind::Other,
    }
}

fn outcome(has_succeeded: bool) -> ToolCallStatus {
    if has_succeeded { ToolCallStatus::Completed } else { ToolCallStatus::Failed }
}

/// Editors read a card's text as Markdown.
fn verbatim(output: &str) -> ToolCallContent {
    render::fenced("", &anstream::adapter::strip_str(output).to_string()).into()
}

/// Shows a diff for each path. One that doesn't have exactly these files is shown as text.
fn with_diff(fields: Fields, paths: &[PathBuf], unified: &str, texts: &Texts) -> Fields {
    // A changed line can look like a file's header, so the diff of one file is never split.
    let files = if paths.len() == 1 { vec![unified] } else { render::diff_files(unified) };
    if files.len() != paths.len() {
        return fields.content(vec![render::fenced("diff", unified).into()]);
    }
    let (content, locations): (Vec<_>, Vec<_>) =
        paths.iter().zip(files).map(|(path, file)| file_diff(path, file, texts)).unzip();
    fields.content(content).locations(locations)
}

/// ACP wants the text before and after. Where the whole file is not known, the hunks stand for it.
fn file_diff(path: &Path, unified: &str, texts: &Texts) -> (ToolCallContent, ToolCallLocation) {
    let location = ToolCallLocation::new(path);
    let Ok(patch) = Patch::from_str(unified) else {
        return (render::fenced("diff", unified).into(), location);
    };
    let whole = texts.get(path).and_then(|after| {
        let before = diffy::apply(after, &patch.reverse()).ok()?;
        Some((before, after.clone()))
    });
    let (old, new) = whole.unwrap_or_else(|| hunks(&patch));
    let first_change = patch.hunks().first().and_then(|hunk| {
        let context = hunk.lines().iter().take_while(|line| matches!(line, Line::Context(_)));
        u32::try_from(hunk.new_range().start().max(1) + context.count()).ok()
    });
    let old = if patch.original() == Some("/dev/null") { None } else { Some(old) };
    (acp::Diff::new(path, new).old_text(old).into(), location.line(first_change))
}

/// All hunks go in one pair of texts, as some editors show only one.
fn hunks(patch: &Patch<str>) -> (String, String) {
    let mut old = Vec::new();
    let mut new = Vec::new();
    for hunk in patch.hunks() {
        if !old.is_empty() {
            old.push(GAP);
            new.push(GAP);
        }
        for line in hunk.lines() {
            match *line {
                Line::Delete(text) => old.push(text),
                Line::Insert(text) => new.push(text),
                Line::Context(text) => {
                    old.push(text);
                    new.push(text);
                }
            }
        }
    }
    (old.concat(), new.concat())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_unified_diff_becomes_the_text_before_and_after() {
        let cases = [
            ("--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+a\n", None, "a\n", Some(1)),
            ("--- /dev/null\n+++ b/f\n", None, "", None),
            ("--- a/f\n+++ b/f\n@@ -1 +0,0 @@\n-a\n", Some("a\n"), "", Some(1)),
            (
                "--- a/f g\n+++ b/f g\n@@ -1 +1 @@\n--- a\r\n+++ b\r\n",
                Some("-- a\r\n"),
                "++ b\r\n",
                Some(1),
            ),
            (
                "--- a/f\n+++ b/f\n@@ -4,2 +4,2 @@\n a\n-b\n+B\n@@ -20 +20 @@\n-y\n+Y\n\\ No newline at end of file\n",
                Some("a\nb\n⋯\ny\n"),
                "a\nB\n⋯\nY",
                Some(5),
            ),
        ];
        for (unified, old, new, line) in cases {
            let card = json!(with_diff(Fields::new(), &["/f".into()], unified, &Texts::new()));
            let diff = &card["content"][0];
            let place = &card["locations"][0];
            let found = [&diff["oldText"], &diff["newText"], &place["line"]];
            assert_eq!(found, [&json!(old), &json!(new), &json!(line)], "{unified}");
        }
    }
}
