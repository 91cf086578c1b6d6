//! A session as a Markdown document, with nothing cut.

use std::collections::HashMap;

use cxagent_protocol::{Event, EventBody, Outcome, Session, ToolCall, ToolFinished};

use super::transcript::{outcome, rewind};

#[derive(Default)]
pub struct Markdown {
    /// Each call is written together with its result, because results come in any order.
    calls: HashMap<String, ToolCall>,
}

impl Markdown {
    pub fn heading(session: &Session) -> String {
        let title = session.name.as_ref().unwrap_or(&session.title);
        let (id, cwd, start) = (&session.id, session.cwd.display(), session.created_at);
        format!("# {title}\n\n- Session: `{id}`\n- Folder: `{cwd}`\n- Started: {start:.0}\n")
    }

    /// The blocks for one event, which start with the blank line that parts them from the last.
    pub fn render(&mut self, event: &Event) -> String {
        let blocks = match &event.body {
            EventBody::UserMessage(message) => {
                let attached =
                    message.attachments.iter().map(|label| format!("Attached: `{label}`"));
                let mut blocks = vec!["## User".into(), message.text.clone()];
                blocks.extend(attached.chain(["## Assistant".into()]));
                blocks
            }
            EventBody::AssistantMessage(message) => {
                let calls = message.tool_calls.iter();
                self.calls.extend(calls.map(|call| (call.call_id.clone(), call.clone())));
                vec![message.text.clone()]
            }
            EventBody::ToolFinished(finished) => self.call(finished),
            EventBody::ContextReset(reset) => vec![format!("*The context was {}.*", reset.reason)],
            EventBody::SessionRewound(rewound) => vec![format!("*{}.*", rewind(rewound, None))],
            EventBody::TurnEnded(ended) if ended.outcome != Outcome::Completed => {
                let cause = ended.error.iter().map(|error| fenced("text", &error.message));
                std::iter::once(format!("*{}.*", outcome(ended))).chain(cause).collect()
            }
            _ => Vec::new(),
        };
        let blocks = blocks.iter().map(|block| block.trim_end()).filter(|block| !block.is_empty());
        blocks.map(|block| format!("\n{block}\n")).collect()
    }

    fn call(&mut self, finished: &ToolFinished) -> Vec<String> {
        let call = self.calls.remove(&finished.call_id).unwrap_or_default();
        vec![
            format!("### `{}`{}", call.name, if finished.is_error { " (failed)" } else { "" }),
            fenced("json", &format!("{:#}", serde_json::Value::Object(call.arguments))),
            match &finished.diff {
                Some(diff) => fenced("diff", diff),
                None => fenced("text", &finished.output),
            },
        ]
    }
}

/// The fence is longer than any run of backticks in the text, so the text can't close it.
pub fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}
