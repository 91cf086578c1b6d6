//! What a script asks of one agent, and what it gets back.

use anyhow::{Result, anyhow, ensure};
use cxagent_core::agent::schema;
use cxagent_core::config::Config;
use cxagent_protocol::{Outcome, TurnEnded};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::features::subagents::Assignment;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as #{ prompt: \"…\" }")]
pub struct Task {
    prompt: String,
    label: Option<String>,
    #[serde(rename = "type")]
    agent_type: Option<String>,
    context: Option<String>,
    pub output_schema: Option<Value>,
    write: Option<bool>,
}

impl Task {
    /// Refuses all that would keep the agent from starting, so that a dry run finds it too.
    pub fn parse(fields: Value, config: &Config) -> Result<Self> {
        let task: Self =
            serde_path_to_error::deserialize(fields).map_err(|error| anyhow!("{error}"))?;
        ensure!(!task.prompt.trim().is_empty(), "the prompt is empty");
        let agent_type = task.agent_type.as_deref().unwrap_or_default();
        config.agent_type(agent_type)?;
        if let Some(output_schema) = &task.output_schema {
            schema::instructions(output_schema)?;
        }
        Ok(task)
    }

    /// Identifies the task in the journal. The label is left out, as the agent never sees it.
    pub fn digest(&self) -> String {
        let Self { prompt, label: _, agent_type, context, output_schema, write } = self;
        let fields = json!([prompt, agent_type, context, output_schema, *write == Some(true)]);
        format!("{:.32x}", Sha256::digest(fields.to_string()))
    }

    pub fn assignment(&self) -> Assignment {
        Assignment {
            agent_type: self.agent_type.clone().unwrap_or_default(),
            title: self.label.clone().unwrap_or_default(),
            prompt: self.prompt.clone(),
            context: self.context.clone().unwrap_or_default(),
            output_schema: self.output_schema.clone(),
            is_read_only: self.write != Some(true),
            is_resumable: false,
        }
    }

    /// Returns the map that the script gets when the agent has ended.
    pub fn result(&self, ended: TurnEnded) -> Value {
        let TurnEnded { outcome, text, output, error, usage, .. } = ended;
        let success = outcome == Outcome::Completed;
        let output = if self.output_schema.is_some() { output } else { Some(text.into()) };
        let error = match error {
            Some(error) => Some(error.message),
            None if success => None,
            None => Some(format!("the agent was {outcome}")),
        };
        json!({"success": success, "output": output, "tokens": usage.tokens(), "error": error})
    }
}
