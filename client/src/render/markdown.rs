//! A session as a Markdown document, with nothing cut.

use std::collections::HashMap;
use std::mem::take;

use cxagent_protocol::{Event, EventBody, Outcome, Session, ToolCall, ToolFinished};
use pulldown_cmark::{Event as Part, Parser, Tag};

use super::changes::{redo, rewind};
use super::check;
use super::transcript::outcome;

#[derive(Default)]
pub struct Markdown {
    /// Each call is written together with its result, because results come in any order.
    calls: HashMap<String, ToolCall>,
    /// What has streamed of the reply that is not yet written.
    reasoning: String,
    reply: String,
}

impl Markdown {
    pub fn heading(session: &Session) -> String {
        let title = escaped(session.name.as_ref().unwrap_or(&session.title));
        let id = &session.id;
        let cwd = code(&session.cwd.to_string_lossy());
        let start = session.created_at;
        format!("# {title}\n\n- Session: `{id}`\n- Folder: {cwd}\n- Started: {start:.0}\n")
    }

    /// The blocks for one event, which start with the blank line that parts them from the last.
    pub fn render(&mut self, event: &Event) -> String {
        let blocks = match &event.body {
            EventBody::UserMessage(message) => {
                let mut blocks = vec!["## User".into(), contained(&message.text)];
                for label in &message.attachments {
                    blocks.push(format!("Attached: {}", code(label)));
                }
                blocks.push("## Assistant".into());
                blocks
            }
            EventBody::AssistantMessage(message) => {
                let calls = message.tool_calls.iter();
                self.calls.extend(calls.map(|call| (call.call_id.clone(), call.clone())));
                self.reply.clone_from(&message.text);
                self.take_reply()
            }
            EventBody::ReasoningDelta(delta) => {
                self.reasoning.push_str(&delta.text);
                Vec::new()
            }
            EventBody::AssistantDelta(delta) => {
                self.reply.push_str(&delta.text);
                Vec::new()
            }
            EventBody::StepRetrying(_) => {
                self.reasoning.clear();
                self.reply.clear();
                Vec::new()
            }
            EventBody::ToolFinished(finished) => self.call(finished),
            EventBody::CheckFinished(finished) => vec![
                format!(
                    "### {} {}",
                    check::title(finished.purpose),
                    code(&finished.command.replace('\n', " "))
                ),
                fenced("text", &check::finished(finished).output),
            ],
            EventBody::ContextReset(reset) => vec![format!("*The context was {}.*", reset.reason)],
            EventBody::SessionRedone(redone) => vec![format!("*{}.*", redo(redone))],
            EventBody::SessionRewound(rewound) => vec![format!("*{}.*", rewind(rewound, None))],
            EventBody::TurnEnded(ended) if ended.outcome != Outcome::Completed => {
                let mut blocks = self.take_reply();
                blocks.push(format!("*{}.*", outcome(ended)));
                if let Some(error) = &ended.error {
                    blocks.push(fenced("text", &error.message));
                }
                blocks
            }
            _ => Vec::new(),
        };
        joined(&blocks)
    }

    /// The blocks for a reply that is still streaming.
    pub fn finish(mut self) -> String {
        joined(&self.take_reply())
    }

    fn take_reply(&mut self) -> Vec<String> {
        let reasoning = contained(&take(&mut self.reasoning));
        let reply = contained(&take(&mut self.reply));
        if reasoning.is_empty() {
            return vec![reply];
        }
        let mut blocks = vec!["### Reasoning".into(), reasoning];
        if !reply.is_empty() {
            blocks.extend(["### Reply".into(), reply]);
        }
        blocks
    }

    fn call(&mut self, finished: &ToolFinished) -> Vec<String> {
        let call = self.calls.remove(&finished.call_id).unwrap_or_default();
        vec![
            format!("### {}{}", code(&call.name), if finished.is_error { " (failed)" } else { "" }),
            fenced("json", &format!("{:#}", serde_json::Value::Object(call.arguments))),
            match &finished.diff {
                Some(diff) => fenced("diff", diff),
                None => fenced("text", &finished.output),
            },
        ]
    }
}

fn joined(blocks: &[String]) -> String {
    let blocks = blocks.iter().map(|block| block.trim_end()).filter(|block| !block.is_empty());
    blocks.map(|block| format!("\n{block}\n")).collect()
}

/// Returns a message in a form that can't change the document around it. Most need no change, and
/// the others become a block quote, whose end also ends an open fence. Raw HTML would reach past
/// the quote, so a message with HTML becomes a code block.
fn contained(text: &str) -> String {
    // Markdown ends a line at a lone carriage return too.
    let text = text.trim_end().replace("\r\n", "\n").replace('\r', "\n");
    if is_self_contained(&text) {
        return text;
    }
    let quoted: String = text.lines().map(|line| format!("> {line}\n")).collect();
    if Parser::new(&quoted).any(|part| is_html(&part)) { fenced("markdown", &text) } else { quoted }
}

/// Whether a heading that follows the text is the only one, with no HTML before it.
fn is_self_contained(text: &str) -> bool {
    let followed = format!("{text}\n\n# Next");
    for (part, place) in Parser::new(&followed).into_offset_iter() {
        if is_html(&part) {
            return false;
        }
        if matches!(part, Part::Start(Tag::Heading { .. })) {
            return place.start > text.len();
        }
    }
    false
}

fn is_html(part: &Part) -> bool {
    matches!(part, Part::Html(_) | Part::InlineHtml(_))
}

/// One line in which no character is markup.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.replace(['\r', '\n'], " ").chars() {
        if r"\`*_[]<&#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// A span of code that the text can't close.
fn code(text: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(text) + 1);
    let padding = if text.contains('`') { " " } else { "" };
    format!("{ticks}{padding}{}{padding}{ticks}", text.replace(['\r', '\n'], " "))
}

/// The fence is longer than any run of backticks in the text, so the text can't close it.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_reaches_out_of_its_place() {
        let texts =
            ["```rust\nfn a(", "~~~", "a\r## User", "## User", "<!--", "a <script>", "` <b>"];
        for text in texts {
            let parts = [escaped(text), contained(text), code(text)];
            let document = format!("# {}\n\n{}\n\nIn {}\n\n## End\n", parts[0], parts[1], parts[2]);
            let mut depth = 0;
            let mut outline = String::new();
            for event in Parser::new(&document) {
                match event {
                    Part::Html(_) | Part::InlineHtml(_) => panic!("HTML in:\n{document}"),
                    Part::Start(tag) => {
                        match tag {
                            _ if depth > 0 => {}
                            Tag::Heading { .. } => outline.push('#'),
                            Tag::BlockQuote(_) | Tag::CodeBlock(_) => outline.push('>'),
                            _ => outline.push('p'),
                        }
                        depth += 1;
                    }
                    Part::End(_) => depth -= 1,
                    _ => {}
                }
            }
            assert_eq!(outline, "#>p#", "{document}");
        }
    }
}
