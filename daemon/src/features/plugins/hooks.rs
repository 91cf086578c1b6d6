//! A plugin as the handler of hooks.

use anyhow::{Context, Result};
use async_trait::async_trait;
use cxagent_core::agent::{HookAnswer, HookContext, HookEvent, HookHandler};
use cxagent_protocol::Hook;

use super::instance::{HandlerContext, Instance};
use super::lua::messages::{HookReply, Job};

/// One plugin can add this much text at one hook.
const MAX_TEXT_CHARS: usize = 4000;

#[async_trait]
impl HookHandler for Instance {
    fn title(&self) -> String {
        format!("the plugin {}", self.name)
    }

    fn handles(&self, hook: Hook) -> bool {
        self.manifest.hooks.contains(&hook)
    }

    async fn run(&self, event: &HookEvent, context: HookContext<'_>) -> Result<HookAnswer> {
        let hook = event.hook();
        let job = Job::Hook { name: hook, input: serde_json::to_value(event)? };
        let HookContext { agent, cancel, host } = context;
        let answer = self.run_job(job, HandlerContext { agent, cancel, tools: &*host }).await?;
        let reply = serde_path_to_error::deserialize(answer.data.context("it gave no answer")?);
        let HookReply { block, ask, allow, args, replace, context, stop } =
            reply.context("what it returned is of no use")?;

        let name = &self.name;
        let say =
            |verb: &str, text: String| format!("The plugin {name} {verb}: {text:.MAX_TEXT_CHARS$}");
        let blocks = match hook {
            Hook::Prompt => "refused the prompt",
            Hook::Stop => "says that the work is not done",
            Hook::CompactBefore => "refused the compaction",
            _ => "refused this",
        };
        let context =
            context.map(|text| format!("From the plugin {name}: {text:.MAX_TEXT_CHARS$}"));
        Ok(HookAnswer {
            block: block.map(|reason| say(blocks, reason)),
            ask: ask.map(|reason| say("wants a person to decide", reason)),
            allows: allow,
            arguments: args,
            output: replace,
            context: Vec::from_iter(context),
            halt: stop.map(|reason| say("ended the turn", reason)),
        })
    }
}
