//! Writes the conversation in the form of Claude Code's transcripts, for hooks that read it.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use cxagent_core::agent::AgentContext;
use cxagent_os::make_private_dir;
use cxagent_provider::Message;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::task::block_in_place;

use super::tools;

pub fn path(agent: &AgentContext) -> PathBuf {
    agent.log_dir().join("transcript.jsonl")
}

/// Writes the agent's transcript. A sub-agent's hooks are also told of the top-level one.
pub fn write(agent: &AgentContext) -> Result<()> {
    block_in_place(|| {
        if agent.parent.is_some() && !path(agent.root()).exists() {
            write_own(agent.root())?;
        }
        write_own(agent)
    })
    .context("can't write the transcript")
}

/// The file is replaced in one step, since an earlier hook may still be reading it.
fn write_own(agent: &AgentContext) -> Result<()> {
    let messages = agent.session.state().conversation.messages.clone();
    let mut lines = String::new();
    for message in &messages {
        let (role, content) = role_and_content(message);
        let line = json!({
            "type": role,
            "sessionId": agent.root().session.id,
            "message": {"role": role, "content": content},
        });
        lines += &format!("{line}\n");
    }
    let folder = agent.log_dir();
    make_private_dir(&folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(lines.as_bytes())?;
    file.persist(path(agent))?;
    Ok(())
}

fn role_and_content(message: &Message) -> (&'static str, Value) {
    match message {
        Message::User { text, .. } => ("user", json!(text)),
        Message::Assistant { text, calls, .. } => {
            let mut blocks = Vec::new();
            if !text.is_empty() {
                blocks.push(json!({"type": "text", "text": text}));
            }
            for call in calls {
                let (name, input) = tools::as_written(&call.name, &call.arguments);
                let id = &call.call_id;
                blocks.push(json!({"type": "tool_use", "id": id, "name": name, "input": input}));
            }
            ("assistant", blocks.into())
        }
        Message::Tool { call_id, output, is_error, .. } => {
            let block = json!({
                "type": "tool_result",
                "tool_use_id": call_id,
                "content": output,
                "is_error": is_error,
            });
            ("user", json!([block]))
        }
    }
}
