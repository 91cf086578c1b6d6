//! Runs a custom command's inline commands and reads its files, each through the hooks and the gate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_core::agent::{AgentContext, ToolRunner};
use cxagent_core::session::{Error, PrivateEntry, Result};
use cxagent_core::tool::{ImageData, ToolCaller, ToolResult};
use cxagent_permission::project_root;
use cxagent_protocol::{Attachment, ImageAttachment, TextAttachment, code};
use serde_json::Map;

use super::custom_command::CustomCommand;
use super::template::{Part, Template};
use crate::features::files::read;
use crate::features::shell;
use crate::invocation::Invocation;
use crate::order::hold_changes;

const MAX_CALLS: usize = 50;

#[derive(Default)]
pub struct Filled {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

/// Gives the prompt, or nothing if the user cancelled meanwhile.
pub async fn fill(command: &CustomCommand, invocation: &Invocation) -> Result<Option<Filled>> {
    let Some(Template { parts, mentions }) = Template::new(&command.body, &invocation.argument)
    else {
        let message = "the prompt would be larger than 32 MiB; give shorter arguments";
        return Err(Error::new(code::OVER_LIMIT, message));
    };
    // A retry gets the first reply, so its commands must not run again.
    let key = invocation.turn.key.as_ref();
    if key.is_some_and(|key| invocation.session.state().turns.keys.contains_key(key)) {
        return Ok(Some(Filled::default()));
    }
    let agent = invocation.agent();
    let files = existing_files(&mentions, &agent);
    if let ([Part::Text(text)], []) = (parts.as_slice(), files.as_slice()) {
        return Ok(Some(Filled { text: text.clone(), attachments: Vec::new() }));
    }
    if parts.len() / 2 + files.len() > MAX_CALLS {
        let message = format!("a command can have at most {MAX_CALLS} files and inline commands");
        return Err(Error::new(code::OVER_LIMIT, message));
    }

    let daemon = &invocation.daemon;
    let cancel = daemon.plugins.custom_command_token(&agent.session.id);
    let filling = async {
        let toolset = Arc::new(daemon.build_toolset_outside_turn(&agent).await?);
        let runner = ToolRunner::new(agent.clone(), toolset, agent.cancel.clone());
        Filler { runner, name: format!("/{}", command.info.name) }.fill(parts, files).await
    };
    let cancellable = async {
        let mut filling = std::pin::pin!(filling);
        tokio::select! {
            filled = &mut filling => return filled.map(Some),
            () = cancel.cancelled() => {}
            () = daemon.stopping.cancelled() => {}
        }
        // The call that is under way must close its ask and end its processes.
        agent.cancel.cancel();
        _ = filling.await;
        Ok(None)
    };
    hold_changes(daemon.background.track_future(cancellable)).await
}

/// A name is looked for in the working directory and then at the project's root. One that is in
/// neither is plain text.
fn existing_files(mentions: &[String], agent: &AgentContext) -> Vec<PathBuf> {
    let cwd = agent.session.cwd();
    let mut files = Vec::new();
    for mention in mentions {
        let path = match (mention.strip_prefix("~/"), agent.env.lookup("HOME")) {
            (Some(below), Some(home)) => Path::new(&home).join(below),
            _ => PathBuf::from(mention),
        };
        let places = [cwd.join(&path), project_root(&cwd).join(&path)];
        if let Some(file) = places.into_iter().find(|place| place.is_file())
            && !files.contains(&file)
        {
            files.push(file);
        }
    }
    files
}

struct Filler {
    runner: ToolRunner,
    /// The calls are logged under this name.
    name: String,
}

impl Filler {
    async fn fill(&self, parts: Vec<Part>, files: Vec<PathBuf>) -> Result<Filled> {
        let mut filled = Filled::default();
        for part in parts {
            match part {
                Part::Text(text) => filled.text += &text,
                Part::Command(line) => {
                    let result = self.call(shell::TOOL.name, "command", &line).await?;
                    // The prompt counts as the user's words, which the output is not.
                    filled.text += &PrivateEntry::untrusted(&result.text);
                }
            }
        }
        for path in files {
            let ToolResult { text, mut images, .. } =
                self.call(read::TOOL.name, "path", &path.to_string_lossy()).await?;
            filled.attachments.push(match images.pop() {
                Some(ImageData { media_type, base64 }) => {
                    Attachment::Image(ImageAttachment { media_type, data: base64 })
                }
                None => Attachment::Text(TextAttachment {
                    text,
                    path: Some(path),
                    start_line: None,
                    end_line: None,
                    unsaved: None,
                }),
            });
        }
        Ok(filled)
    }

    /// A command that ran and failed has a result. A refusal is an error, and no turn starts.
    async fn call(&self, tool: &str, parameter: &str, value: &str) -> Result<ToolResult> {
        let arguments = Map::from_iter([(parameter.to_owned(), value.into())]);
        let result = self.runner.call_tool(&self.name, tool, arguments).await;
        if result.is_error && result.exit_code.is_none() {
            let name = &self.name;
            return Err(Error::invalid(format!(
                "{name} was not sent, because of `{value:.200}`: {}",
                result.text
            )));
        }
        Ok(result)
    }
}
