//! Chooses the hooks for an event, and runs them side by side.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use cxagent_core::agent::{AgentContext, HookAnswer, HookContext, HookEvent, HookHandler, Toolset};
use cxagent_core::config::{CommandHook, HookName, Hooks};
use cxagent_core::session::State;
use cxagent_protocol::Hook;
use futures_util::future::try_join_all;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::input::{Occasion, moments_of};
use super::invocation::Invocation;
use super::{condition, tools, transcript};
use crate::daemon::Daemon;

/// Somebody who is looking has this long to answer an ask, before `Notification` fires.
const ASK_PATIENCE: Duration = Duration::from_secs(6);
const IDLE_PATIENCE: Duration = Duration::from_secs(60);

/// This comes before the plugins, so that those see a call as the commands have changed it.
pub fn add_to_toolset(daemon: &Daemon, agent: &AgentContext, toolset: &mut Toolset) {
    let hooks = &agent.config().hooks;
    if hooks.is_empty() {
        return;
    }
    toolset.hook_handlers.push(Arc::new(CommandHooks {
        hooks: hooks.clone(),
        background: daemon.background.clone(),
        stopping: daemon.stopping.clone(),
        has_transcript: AtomicBool::new(false),
    }));
}

/// The config's hooks, for one turn of one agent.
struct CommandHooks {
    hooks: Hooks,
    background: TaskTracker,
    stopping: CancellationToken,
    has_transcript: AtomicBool,
}

#[async_trait]
impl HookHandler for CommandHooks {
    fn title(&self) -> String {
        "the config".into()
    }

    fn handles(&self, hook: Hook) -> bool {
        self.hooks.iter().any(|command| moments_of(command.event).contains(&hook))
    }

    async fn run(&self, event: &HookEvent, context: HookContext<'_>) -> Result<HookAnswer> {
        let Some(occasion) = Occasion::of(event, &context) else {
            return Ok(HookAnswer::default());
        };
        let chosen = self.choose(event, &occasion, context.agent).await?;
        if chosen.is_empty() {
            return Ok(HookAnswer::default());
        }
        // The transcript may lag, and writing it for each call would cost more than the hook does.
        if !self.has_transcript.swap(true, Relaxed) || event.call().is_none() {
            transcript::write(context.agent)?;
        }
        let stdin = format!("{}\n", occasion.input);
        let mut waited_for = Vec::new();
        for hook in chosen {
            // After a cancel, a hook that was waited for would be ended at once.
            let is_detached = hook.is_async
                || hook.event == HookName::Notification
                || (context.cancel.is_cancelled() && hook.event == HookName::PostToolUseFailure);
            let invocation = Invocation {
                hook,
                agent: context.agent.clone(),
                host: context.host.clone(),
                stdin: stdin.clone(),
                call: event.call().cloned(),
            };
            if is_detached {
                self.detach(invocation, event);
            } else {
                waited_for.push(invocation.run(context.cancel.clone()));
            }
        }
        let mut all = HookAnswer::default();
        for answer in try_join_all(waited_for).await? {
            all.merge(answer);
        }
        Ok(all)
    }
}

impl CommandHooks {
    /// A command that matches through several groups runs once.
    async fn choose(
        &self,
        event: &HookEvent,
        occasion: &Occasion,
        agent: &AgentContext,
    ) -> Result<Vec<Arc<CommandHook>>> {
        let mut chosen: Vec<Arc<CommandHook>> = Vec::new();
        for hook in self.hooks.iter().filter(|hook| hook.event == occasion.name) {
            let subjects = &occasion.subjects;
            let matches =
                subjects.is_empty() || subjects.iter().any(|subject| hook.matcher.matches(subject));
            let is_repeat = |earlier: &Arc<CommandHook>| {
                earlier.line() == hook.line() && earlier.is_async == hook.is_async
            };
            if !matches || chosen.iter().any(is_repeat) {
                continue;
            }
            let holds = match (&hook.condition, event.call()) {
                (None, _) => true,
                (Some(rule), Some(call)) => {
                    condition::holds(rule, call, &tools::names(call), agent).await?
                }
                (Some(_), None) => false,
            };
            if holds {
                chosen.push(hook.clone());
            }
        }
        Ok(chosen)
    }

    /// Runs a hook that decides nothing. What it has for the model comes with a later step.
    fn detach(&self, invocation: Invocation, event: &HookEvent) {
        let cancel = self.stopping.child_token();
        let wait = match (invocation.hook.event, event) {
            (HookName::Notification, HookEvent::Ask { id, .. }) => Wait::ForAnswer(id.clone()),
            (HookName::Notification, _) => Wait::ForPrompt,
            _ => Wait::No,
        };
        self.background.spawn(async move {
            let agent = invocation.agent.clone();
            if cancel.run_until_cancelled(wait.is_in_vain(&agent)).await != Some(true) {
                return;
            }
            let _hold = agent.session.pause().hold_now();
            match invocation.run(cancel).await {
                Ok(answer) => {
                    for text in answer.context {
                        agent.session.jobs().add_note(format!("{text:.10000}"));
                    }
                }
                Err(error) => tracing::warn!("can't run a hook in the background: {error:#}"),
            }
        });
    }
}

/// What a person has time for before a notification goes out.
enum Wait {
    No,
    ForAnswer(String),
    ForPrompt,
}

impl Wait {
    async fn is_in_vain(&self, agent: &AgentContext) -> bool {
        let session = &agent.root().session;
        let patience = match self {
            Self::No => return true,
            Self::ForAnswer(_) if session.clients() == 0 => Duration::ZERO,
            Self::ForAnswer(_) => ASK_PATIENCE,
            Self::ForPrompt => IDLE_PATIENCE,
        };
        let has_acted = |state: &State| match self {
            Self::ForAnswer(id) => state.asks.closed.contains_key(id),
            _ => state.is_closed || state.turns.newest.as_deref() != agent.turn_id(),
        };
        let acted = session.until(|state| if has_acted(state) { Some(()) } else { None });
        timeout(patience, acted).await.is_err()
    }
}
