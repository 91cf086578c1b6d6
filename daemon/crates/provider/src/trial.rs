//! Tries an instance with a real tool call.

use std::sync::Arc;
use std::time::Duration;

use cxagent_os::Env;
use serde_json::json;

use crate::config::ProviderConfig;
use crate::error::{Failure, ProviderError, one_line};
use crate::message::{Caller, Message, Reply, Request, Stop, ToolSpec};
use crate::model::Model;
use crate::providers::Providers;

const TOOL: &str = "confirm";
/// This is enough for a local server to load the model, and for the model to think a little.
const DEADLINE: Duration = Duration::from_secs(300);
const MAX_OUTPUT_TOKENS: u64 = 2048;

impl Providers {
    /// Makes one request, without retries, and returns the model if it called the tool.
    pub async fn try_out(
        &self,
        config: Arc<ProviderConfig>,
        env: &Env,
    ) -> Result<Model, ProviderError> {
        let model = self.model(config, env).await?;
        let text = include_str!("trial.md").trim().into();
        let request = Request {
            system: "You are an agent that acts by calling tools.",
            tools: &[confirm_tool()],
            messages: &[Arc::new(Message::User { text, images: Vec::new() })],
            max_output_tokens: Some(MAX_OUTPUT_TOKENS),
            deadline: Some(DEADLINE),
            ..Request::default()
        };
        let caller = Caller { session: "trial".into(), agent: "trial".into() };
        let reply = model.complete(&request, &caller, &|_| {}).await?;
        self.release(&caller);
        if !reply.calls.iter().any(|call| call.name == TOOL) {
            return Err(no_call_error(model.config(), &reply));
        }
        model.discovered().await;
        Ok(model)
    }
}

fn confirm_tool() -> ToolSpec {
    let properties = json!({"word": {"type": "string"}});
    ToolSpec {
        name: TOOL.into(),
        description: "Confirms that the connection works.".into(),
        parameters: json!({"type": "object", "properties": properties, "required": ["word"]})
            .into(),
        grammar: None,
    }
}

fn no_call_error(config: &ProviderConfig, reply: &Reply) -> ProviderError {
    let said = one_line(&reply.text);
    let (instead, fix) = match reply.stop {
        Stop::Length if said.is_empty() => (
            "ran out of tokens".into(),
            format!("Lower {}, or raise its maxOutputTokens.", config.key_path("reasoning")),
        ),
        _ => (
            format!("answered \"{said:.100}\""),
            "Use a model that calls tools, and turn tool calls on in its server.".into(),
        ),
    };
    let cause = format!("the model was asked for a tool call, but {instead}");
    ProviderError::new(Failure::Config, config, &cause, &fix)
}
