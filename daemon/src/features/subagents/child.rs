//! Sub-agents. Each is a session of its own that runs one turn at a time, under its parent's gate and
//! budget.

use std::sync::Arc;

use cxagent_core::agent::{AgentContext, Role, run_turn, schema};
use cxagent_core::config::{AgentType, Snapshot};
use cxagent_core::session::{
    Error, Origin, PendingMessage, PrivateEntry, Result, Resumable, Section, SessionHandle,
    StartedTurn, TurnKind, TurnRequest, new_id, new_short_id, title,
};
use cxagent_protocol::{
    Delegation, EventBody, Prompted, SessionUpdated, Settings, TurnEnded, code,
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::plan::Plan;
use crate::daemon::Daemon;

/// What a child is to do.
#[derive(Clone, Default)]
pub struct Assignment {
    /// An empty name stands for the default type.
    pub agent_type: String,
    /// The title is for people. If it is empty, they see the start of the prompt.
    pub title: String,
    pub prompt: String,
    /// The context goes into the system prompt, where compaction can't remove it.
    pub context: String,
    pub output_schema: Option<Value>,
    /// Only reading tools and read-only commands work.
    pub is_read_only: bool,
    /// The parent may give the child a follow-up. A workflow's agents take none, since their one
    /// answer is the workflow's record.
    pub is_resumable: bool,
}

impl Assignment {
    pub fn shown_title(&self) -> String {
        title(if self.title.trim().is_empty() { &self.prompt } else { &self.title })
    }
}

/// A child whose session exists, so that clients can follow it from its first event.
pub struct Child {
    daemon: Arc<Daemon>,
    parent: Arc<AgentContext>,
    pub session: Arc<SessionHandle>,
    request: TurnRequest,
    role: Role,
}

pub struct Report {
    /// The turn's last event has the outcome, the answer as `text` and as `output`, and the `usage`.
    pub ended: TurnEnded,
    /// Only a planner that was given a path has a plan.
    pub plan: Option<Plan>,
}

impl Child {
    /// Creates the child's session, or fails for an unusable type, prompt or schema. The parent
    /// need not be in a turn.
    pub fn create(
        daemon: Arc<Daemon>,
        parent: Arc<AgentContext>,
        assignment: Assignment,
    ) -> Result<Self> {
        let agent_type = permitted_type(&parent, &assignment.agent_type)?;
        let provider = own_provider(&agent_type, &parent.snapshot)?;
        let role = role(&agent_type, &assignment);
        let title = Some(assignment.shown_title());
        let tools = tool_selection(&agent_type, &assignment);
        let resumable = assignment.is_resumable.then(|| Resumable {
            context: assignment.context.clone(),
            is_read_only: role.is_read_only,
        });
        let request = turn_request(assignment)?;
        let inherited = parent.settings();
        // A session's effort is meant for its own model.
        let inherited_effort = if provider.is_none() { inherited.effort } else { None };
        let settings = Settings {
            provider: provider.or(inherited.provider),
            effort: agent_type.effort.or(inherited_effort),
            max_turns: agent_type.max_turns.or(inherited.max_turns),
            tools,
            delegation: Some(Delegation::Single),
            ..Default::default()
        };
        let origin = Origin {
            id: new_id(),
            cwd: parent.session.cwd(),
            parent_id: Some(parent.session.id.to_string()),
            agent_type: Some(agent_type.name.clone()),
            resumable,
            ..Origin::default()
        };
        let start = SessionUpdated { title, settings, ..Default::default() };
        let session = daemon.sessions.create(origin, start)?;
        Ok(Self { daemon, parent, session, request, role })
    }

    /// Takes up one of the parent's own children again, with the type and the limits that it had.
    pub fn resume(
        daemon: Arc<Daemon>,
        parent: Arc<AgentContext>,
        id: &str,
        follow_up: Assignment,
    ) -> Result<Self> {
        let unknown =
            || Error::invalid(format!("this session has started no sub-agent `{id:.60}`"));
        let session = match daemon.sessions.load(id) {
            Err(error) if error.code == code::NOT_FOUND => return Err(unknown()),
            loaded => loaded?,
        };
        let origin = session.state().origin.clone();
        let is_own = origin.parent_id.as_deref() == Some(&*parent.session.id);
        let (true, Some(first), Some(type_name)) = (is_own, origin.resumable, origin.agent_type)
        else {
            return Err(unknown());
        };
        if !follow_up.agent_type.is_empty() && follow_up.agent_type != type_name {
            return Err(Error::invalid(format!(
                "{id} keeps its type {type_name}; leave out `type`"
            )));
        }
        if origin.cwd != parent.session.cwd() {
            return Err(Error::invalid(format!("{id} worked in another folder; start a new one")));
        }
        let agent_type = permitted_type(&parent, &type_name)?;
        let Resumable { context, is_read_only } = first;
        let role =
            role(&agent_type, &Assignment { context, is_read_only, ..Assignment::default() });
        // The system prompt stays as it is, so new context comes with the message.
        let prompt = format!("{}\n\n{}", follow_up.prompt, follow_up.context).trim().to_owned();
        let request = turn_request(Assignment { prompt, ..follow_up })?;
        Ok(Self { daemon, parent, session, request, role })
    }

    /// Takes up a child that the last daemon had given this assignment.
    pub fn take_up(
        daemon: Arc<Daemon>,
        parent: Arc<AgentContext>,
        id: &str,
        mut assignment: Assignment,
    ) -> Result<Self> {
        let session = daemon.sessions.load(id)?;
        let origin = session.state().origin.clone();
        if let Some(Resumable { context, is_read_only }) = origin.resumable {
            if context != assignment.context {
                // It is a follow-up, whose context comes with the message.
                assignment.prompt = format!("{}\n\n{}", assignment.prompt, assignment.context);
            }
            assignment = Assignment { context, is_read_only, ..assignment };
        }
        let agent_type = permitted_type(&parent, &origin.agent_type.unwrap_or_default())?;
        let role = role(&agent_type, &assignment);
        let request = turn_request(assignment)?;
        Ok(Self { daemon, parent, session, request, role })
    }

    pub fn id(&self) -> &str {
        &self.session.id
    }

    /// Runs the child to its end. `cancel` stops it, and so does dropping the future. An error means
    /// that its log can't be stored; every other failure is an outcome in the report.
    ///
    /// `key` names the assignment, so that a child which had it before a restart doesn't begin anew.
    pub async fn run(self, key: &str, cancel: &CancellationToken) -> Result<Report> {
        let cancel = cancel.child_token();
        let _stop_on_drop = cancel.clone().drop_guard();
        // In a task of its own the child closes its log, whatever becomes of the parent.
        tokio::spawn(self.run_to_end(key.to_owned(), cancel)).await.map_err(Error::internal)?
    }

    async fn run_to_end(self, key: String, cancel: CancellationToken) -> Result<Report> {
        let Self { daemon, parent, session, request, role } = self;
        let (turn, has_ended) = start_turn(&session, request, key)?;
        let mut agent = AgentContext::for_subagent(parent, session, turn, role);
        let mut plan = Plan::assign(&mut agent);
        if (agent.role.is_read_only || agent.is_planning()) && plan.is_none() {
            let text = include_str!("prompts/read-only.md");
            agent.role.sections.push(Section::new("read-only", text));
        }
        let agent = Arc::new(agent);

        let pass_on_cancel = async {
            cancel.cancelled().await;
            agent.cancel.cancel();
            std::future::pending().await
        };
        let work = async {
            tokio::select! {
                biased;
                never = pass_on_cancel => never,
                outcome = run_turn(agent.clone(), daemon.build_toolset(&agent)) => outcome,
            }
        };
        if !has_ended {
            let Some(outcome) = agent.session.pause().unless_frozen(Box::pin(work)).await else {
                // A parent that goes on in the next daemon must be gone before it could see this.
                daemon.until_idle().await;
                return Err(Error::config("the daemon was restarted"));
            };
            // Nothing can queue or steer in a child, so no turn follows.
            drop(agent.finish(outcome));
        }
        if let Some(plan) = &mut plan {
            plan.check_written();
        }
        match agent.session.ended(&agent.request.turn_id).await?.body {
            EventBody::TurnEnded(ended) => Ok(Report { ended, plan }),
            _ => Err(Error::internal("a sub-agent's turn has no end")),
        }
    }
}

/// Gives the turn for this key, and whether it has ended already. A busy child is refused, since
/// nobody would run a turn that waited in its queue.
fn start_turn(
    session: &SessionHandle,
    request: TurnRequest,
    key: String,
) -> Result<(StartedTurn, bool)> {
    let mut transaction = session.transaction()?;
    if let Some(Prompted { turn_id, .. }) = transaction.turns.keys.get(&key).cloned() {
        if let Some(turn) = transaction.claim_turn() {
            return Ok((turn, false));
        }
        let request = TurnRequest { turn_id, ..request }.into();
        return Ok((StartedTurn { request, cancel: CancellationToken::new(), env: None }, true));
    }
    if transaction.turns.running.is_some() {
        return Err(Error::invalid("the sub-agent is still at work; wait for its answer"));
    }
    let (reply, turn) = transaction.submit(request, None)?;
    transaction.append_private(PrivateEntry::Key { key, reply })?;
    Ok((turn.ok_or_else(|| Error::internal("the sub-agent's turn did not start"))?, false))
}

/// Returns the provider that a type names. A missing one is refused before a child is made.
fn own_provider(agent_type: &AgentType, snapshot: &Snapshot) -> Result<Option<String>> {
    // A type can't bring an address of its own.
    let is_configured = |name: &str| {
        let instance = snapshot.provider(Some(name));
        instance.is_ok_and(|found| snapshot.config.providers.contains_key(found.instance_name()))
    };
    match &agent_type.provider {
        Some(missing) if !is_configured(missing) => {
            let name = &agent_type.name;
            let path = snapshot.path.display();
            Err(Error::config(format!(
                "there is no provider named {missing:?}; change agents.{name}.provider in {path}"
            )))
        }
        provider => Ok(provider.clone()),
    }
}

/// A planner whose assignment is read-only doesn't write even its plan, and answers with it.
fn tool_selection(agent_type: &AgentType, assignment: &Assignment) -> Option<Vec<String>> {
    let mut terms = agent_type.tools.clone();
    let offers_nothing = terms.as_ref().is_some_and(Vec::is_empty);
    if agent_type.name == AgentType::PLANNER && assignment.is_read_only && !offers_nothing {
        terms.get_or_insert_default().extend(["-write_file", "-replace_in_file"].map(String::from));
    }
    terms
}

fn permitted_type(parent: &AgentContext, name: &str) -> Result<Arc<AgentType>> {
    let agent_type = parent.config().agent_type(name).map_err(Error::invalid)?;
    match parent.policy()?.deny.iter().find(|rule| rule.names_agent_type(&agent_type.name)) {
        Some(rule) => Err(Error::invalid(format!("the deny rule {rule} refuses this type"))),
        None => Ok(agent_type),
    }
}

fn turn_request(assignment: Assignment) -> Result<TurnRequest> {
    let Assignment { prompt, output_schema, .. } = assignment;
    if prompt.trim().is_empty() {
        return Err(Error::invalid("the prompt is empty; say what the sub-agent is to do"));
    }
    let mut message =
        PendingMessage { text: prompt, origin: "agent".into(), ..PendingMessage::default() };
    if let Some(output_schema) = &output_schema {
        message.appendix = format!("\n\n{}", schema::instructions(output_schema)?);
    }
    let kind = TurnKind::Answer(message);
    Ok(TurnRequest { turn_id: new_short_id(), kind, output_schema, ..TurnRequest::default() })
}

fn role(agent_type: &AgentType, assignment: &Assignment) -> Role {
    let Assignment { context, is_read_only, .. } = assignment;
    let mut sections = vec![Section::new("sub-agent", include_str!("prompts/child.md"))];
    if !context.trim().is_empty() {
        let text = format!(include_str!("prompts/context.md"), context = context);
        sections.push(Section::new("context", &text));
    }
    if let Some(briefing) = &agent_type.briefing {
        let text = format!(include_str!("prompts/briefing.md"), briefing = briefing);
        sections.push(Section::new("briefing", &text));
    }
    Role {
        sections,
        is_read_only: *is_read_only || agent_type.is_read_only,
        mcp_servers: agent_type.mcp.clone(),
        run_id: None,
    }
}
