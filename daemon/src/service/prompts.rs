//! Starting, awaiting, cancelling and continuing turns.

use std::sync::Arc;

use cxagent_protocol::*;

use super::settings::{check_env, report_delegation};
use super::{Error, Result, Service, attachments};
use crate::agent::{Scope, run_turn, schema};
use crate::process::Env;
use crate::session::{Aside, Draft, Edit, Handle, Order, Run, Task, new_short_id};

impl Service {
    pub async fn prompt(self: &Arc<Self>, request: Prompt) -> Result<Prompted> {
        self.prompt_as("user", request).await
    }

    /// `origin` tells clients who wrote the text.
    pub async fn prompt_as(self: &Arc<Self>, origin: &str, request: Prompt) -> Result<Prompted> {
        let session = self.open_top_level(&request.session_id)?;
        // A retry gets the first reply, even if an attached file is gone by now.
        let known =
            request.key.as_ref().and_then(|key| session.state().turns.keys.get(key).cloned());
        let reply = known.map_or_else(|| self.accept(&session, origin, request), Ok)?;
        session.committed().await.map(|()| reply)
    }

    fn accept(
        self: &Arc<Self>,
        session: &Arc<Handle>,
        origin: &str,
        request: Prompt,
    ) -> Result<Prompted> {
        let Prompt {
            text,
            delivery,
            attachments,
            overrides,
            env,
            output_schema,
            budget,
            scripted,
            key,
            ..
        } = request;
        let (attachments, budget) = (attachments.unwrap_or_default(), budget.unwrap_or_default());
        if text.trim().is_empty() && attachments.is_empty() {
            return Err(Error::invalid("the prompt is empty; give a text or an attachment"));
        }
        if budget.seconds.is_some_and(|seconds| seconds < 0.0) {
            return Err(Error::invalid("budget.seconds must not be negative"));
        }
        let overrides = self.check_settings(overrides.unwrap_or_default(), &session.cwd)?;
        self.check_provider(session, &overrides)?;
        let env = env.map(check_env).transpose()?;
        let demand = output_schema.as_ref().map(schema::demand).transpose()?;
        let attached = attachments::read(attachments, &session.cwd)?;

        let mut edit = session.edit()?;
        if let Some(reply) = key.as_ref().and_then(|key| edit.turns.keys.get(key)) {
            return Ok(reply.clone());
        }
        edit.resume_automations()?;
        // What a person has written in a script's session is theirs to find again, and to keep.
        if origin == "user" && scripted != Some(true) && edit.kind != SessionKind::Interactive {
            edit.emit(build!(SessionUpdated { kind: Some(SessionKind::Interactive) }))?;
        }
        let mut draft = Draft { text, origin: origin.into(), ..attached.store(&mut edit) };
        let reply = if delivery == Some(Delivery::Steer) && edit.can_steer() {
            edit.steer(draft)?
        } else {
            draft.appendix.extend(demand.map(|demand| format!("\n\n{demand}")));
            let order = Order {
                task: Task::Answer(draft),
                overrides,
                output_schema,
                budget,
                ..Order::default()
            };
            self.submit(session, &mut edit, order, env)?
        };
        if let Some(key) = key {
            edit.aside(Aside::Key { key, reply: reply.clone() })?;
        }
        Ok(reply)
    }

    /// Queues a turn that summarises the context.
    pub async fn compress(self: &Arc<Self>, session: &Arc<Handle>) -> Result<Prompted> {
        self.check_provider(session, &Settings::default())?;
        let order = Order { task: Task::Compress, ..Order::default() };
        let reply = self.submit(session, &mut session.edit()?, order, None)?;
        session.committed().await.map(|()| reply)
    }

    pub async fn resume(self: &Arc<Self>, request: Continue) -> Result<Continued> {
        let session = self.open_top_level(&request.session_id)?;
        let env = request.env.map(check_env).transpose()?;
        let mut turns = Vec::new();
        {
            let mut edit = session.edit()?;
            let interrupted = match request.turn_id {
                Some(id) => vec![id],
                None => edit.turns.interrupted.clone(),
            };
            for id in interrupted {
                turns.push(self.take_up(&session, &mut edit, id, env.clone())?);
            }
        }
        if turns.is_empty() {
            return Err(Error::not_found("no turn of this session was interrupted"));
        }
        let turn_id = turns.remove(0);
        session.committed().await.map(|()| build!(Continued { turn_id, queued: turns }))
    }

    /// Gives the turn that continues an interrupted one, and submits it if there is none yet.
    fn take_up(
        self: &Arc<Self>,
        session: &Arc<Handle>,
        edit: &mut Edit,
        id: String,
        env: Option<Env>,
    ) -> Result<String> {
        let past = edit.turns.past.get(&id);
        if let Some(turn_id) = past.and_then(|past| past.continued_as.clone()) {
            return Ok(turn_id);
        }
        let Some(rest) = past.and_then(|past| past.rest.clone()) else {
            if !edit.turns.knows(&id) {
                return Err(no_such_turn(&id));
            }
            let message = format!("the turn {id} was not interrupted; send a prompt instead");
            return Err(Error::invalid(message));
        };
        edit.resume_automations()?;
        let order = Order { continues: Some(id), ..*rest };
        Ok(self.submit(session, edit, order, env)?.turn_id)
    }

    pub async fn wait(&self, request: Wait) -> Result<Event> {
        let session = self.sessions.open(&request.session_id)?;
        let turn_id = request.turn_id.or_else(|| session.state().turns.newest.clone());
        let turn_id =
            turn_id.ok_or_else(|| Error::not_found("this session has had no turn yet"))?;
        if !session.state().turns.knows(&turn_id) {
            return Err(no_such_turn(&turn_id));
        }
        session.ended(&turn_id).await
    }

    pub async fn cancel(&self, request: Cancel) -> Result<Cancelled> {
        let session = self.sessions.open(&request.session_id)?;
        let only = request.turn_id.as_deref();
        if let Some(unknown) = only.filter(|id| !session.state().turns.knows(id)) {
            return Err(no_such_turn(unknown));
        }
        let (unsent, ending) = {
            let mut edit = session.edit()?;
            edit.pause_automations()?;
            edit.cancel(only)?
        };
        if let Some(turn_id) = ending {
            session.ended(&turn_id).await?;
        }
        session.committed().await.map(|()| build!(Cancelled { unsent }))
    }

    pub fn check_provider(&self, session: &Handle, overrides: &Settings) -> Result<()> {
        let name = overrides.provider.clone().or_else(|| session.state().settings.provider.clone());
        self.host.config().provider(name.as_deref()).map(drop).map_err(Error::config)
    }

    pub fn submit(
        self: &Arc<Self>,
        session: &Arc<Handle>,
        edit: &mut Edit,
        order: Order,
        env: Option<Env>,
    ) -> Result<Prompted> {
        self.submit_with_id(session, edit, Order { turn_id: new_short_id(), ..order }, env)
    }

    /// For a turn whose id must be announced before it starts.
    pub fn submit_with_id(
        self: &Arc<Self>,
        session: &Arc<Handle>,
        edit: &mut Edit,
        order: Order,
        env: Option<Env>,
    ) -> Result<Prompted> {
        if edit.turns.running.is_none() {
            self.admit_turn()?;
        }
        report_delegation(edit, &self.host.config().config)?;
        let (reply, run) = edit.submit(order, env)?;
        if let Some(run) = run {
            self.running.send_modify(|running| *running += 1);
            tokio::spawn(self.clone().supervise(session.clone(), run));
        }
        Ok(reply)
    }

    /// Runs a session's turns until its queue is empty.
    async fn supervise(self: Arc<Self>, session: Arc<Handle>, first: Run) {
        let mut next = Some(first);
        while let Some(run) = next {
            let scope = Arc::new(Scope::new(self.host.clone(), session.clone(), run));
            let ending = run_turn(scope.clone(), self.equip(&scope)).await;
            let is_unwatched = session.clients() == 0 && scope.config().notify.is_some();
            next = scope.finish(ending);
            let has_ended = session.state().turns.past.contains_key(&scope.order.turn_id);
            if is_unwatched
                && has_ended
                && let Ok(ended) = session.ended(&scope.order.turn_id).await
            {
                self.host.notify(&session, &scope.env, &ended);
            }
        }
        self.running.send_modify(|running| *running -= 1);
    }
}

fn no_such_turn(id: &str) -> Error {
    Error::not_found(format!("this session has no turn {id:?}"))
}
