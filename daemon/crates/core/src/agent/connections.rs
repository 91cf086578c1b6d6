//! Takes the connections of one command through the gate, also once it is a job and its turn is over.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use cxagent_permission::{Access, Domain, Endpoint, Request, Verdict};
use cxagent_protocol::{Level, ToolCall};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::context::{AgentContext, Role};
use super::gate::{Gate, Preview};
use super::runner::ToolRunner;
use crate::session::{PrivateEntry, TurnRequest};
use crate::tool::{ConnectionGate, ToolError};

/// After this many refusals a command opens no more asks and adds nothing more to the log.
const MAX_REFUSED_HOSTS: usize = 20;

type Answer = Result<(), ToolError>;

pub(super) struct CommandConnections {
    runner: ToolRunner,
    call: ToolCall,
    /// What became of each endpoint that needed a person. The rules are still applied first.
    answers: Mutex<HashMap<Endpoint, Answer>>,
    /// This is held while a person is asked, so that parallel connections share one ask.
    asking: tokio::sync::Mutex<()>,
    is_asking: watch::Sender<bool>,
}

#[async_trait]
impl ConnectionGate for CommandConnections {
    async fn admit(&self, endpoint: &Endpoint, summary: &str) -> Answer {
        let access = Access::Connect(endpoint.clone());
        let gate = Gate { runner: &self.runner, call: &self.call };
        if let Some(answer) = self.known_answer(endpoint, &gate.judge(&access).await?) {
            return answer;
        }
        let _asking = self.asking.lock().await;
        // The answer that this connection waited for may have settled it too.
        let verdict = gate.judge(&access).await?;
        if let Some(answer) = self.known_answer(endpoint, &verdict) {
            return answer;
        }
        let answer = match verdict {
            Verdict::Ask(request) => self.ask(request, &access, summary).await,
            Verdict::Unattended(reason) => {
                self.report_denial(summary)?;
                let domain = endpoint.as_domain();
                Err(format!(
                    "{reason} Work without it, or say in your answer that the user must pass \
                     --domain {domain}."
                )
                .into())
            }
            _ => Err("The connection can't be checked.".into()),
        };
        self.answers.lock().insert(endpoint.clone(), answer.clone());
        answer
    }

    fn domains(&self) -> Result<Vec<Domain>, ToolError> {
        Ok(self.runner.agent.policy()?.domains)
    }

    fn is_asking(&self) -> watch::Receiver<bool> {
        self.is_asking.subscribe()
    }
}

impl CommandConnections {
    pub(super) fn new(runner: ToolRunner, call: ToolCall) -> Self {
        let is_asking = watch::Sender::new(false);
        Self { runner, call, answers: Mutex::default(), asking: Default::default(), is_asking }
    }

    /// Gives the answer if it takes no person.
    fn known_answer(&self, endpoint: &Endpoint, verdict: &Verdict) -> Option<Answer> {
        match verdict {
            Verdict::Allowed(_) => return Some(Ok(())),
            Verdict::Refused(reason) => return Some(Err(reason.as_str().into())),
            Verdict::Ask(_) | Verdict::Unattended(_) | Verdict::Review { .. } => {}
        }
        let answers = self.answers.lock();
        if let Some(answer) = answers.get(endpoint) {
            Some(answer.clone())
        } else if self.runner.cancel.is_cancelled() {
            Some(Err("The command has ended.".into()))
        } else if answers.values().filter(|answer| answer.is_err()).count() >= MAX_REFUSED_HOSTS {
            Some(Err("This command was refused too many hosts to ask for another.".into()))
        } else {
            None
        }
    }

    /// A job can outlive the turn in which it asks. That turn's end withdraws the ask, so it is
    /// then opened again.
    async fn ask(&self, request: Request, access: &Access, summary: &str) -> Answer {
        let session = &self.runner.agent.root().session;
        loop {
            let runner = self.asking_runner();
            let gate = Gate { runner: &runner, call: &self.call };
            self.is_asking.send_replace(true);
            let admission = gate.ask(request.clone(), access, summary, Preview::default()).await;
            self.is_asking.send_replace(false);
            if self.runner.cancel.is_cancelled() {
                return Err("The command ended before the user answered the ask for it.".into());
            }
            let turn_id = runner.agent.root().turn_id();
            let has_turn_ended = turn_id.is_some_and(|id| !session.state().turns.is_running(id));
            let admission = admission?;
            if admission.is_ok() || !has_turn_ended {
                return admission.map(drop).map_err(ToolError::from);
            }
        }
    }

    /// A job asks in the name of the top-level agent, in the turn that runs now or in none.
    fn asking_runner(&self) -> ToolRunner {
        if self.is_call_open() {
            return self.runner.clone();
        }
        let root = self.runner.agent.root();
        let mut request = TurnRequest { overrides: root.overrides(), ..Default::default() };
        if let Some(turn) = &root.session.state().turns.running {
            request.turn_id.clone_from(&turn.request.turn_id);
        }
        let agent = AgentContext {
            core: root.core.clone(),
            session: root.session.clone(),
            request: Arc::new(request),
            snapshot: root.snapshot.clone(),
            env: root.env.clone(),
            cancel: self.runner.cancel.clone(),
            parent: None,
            role: Role::default(),
            first_model: root.first_model.clone(),
            parked_children: Default::default(),
        };
        ToolRunner { agent: Arc::new(agent), ..self.runner.clone() }
    }

    fn is_call_open(&self) -> bool {
        let state = self.runner.agent.session.state();
        let check = state.turns.running.as_ref().and_then(|turn| turn.running_check.as_ref());
        if check.is_some_and(|check| check.call_id == self.call.call_id) {
            return true;
        }
        let mut calls = state.conversation.open_calls.iter();
        calls.any(|call| call.id == self.call.call_id && call.result.is_none())
    }

    /// Lists the refusal in the turns that run now. Between turns, it is a notice.
    fn report_denial(&self, summary: &str) -> crate::session::Result<()> {
        for agent in self.runner.agent.lineage() {
            let mut transaction = agent.session.transaction()?;
            if transaction.turns.running.is_some() {
                transaction.append_private(PrivateEntry::Denied { summary: summary.into() })?;
            } else if agent.parent.is_none() {
                let text = format!("A job was refused this, as nobody can be asked: {summary}");
                transaction.notice(Level::Warning, text)?;
            }
        }
        Ok(())
    }
}
