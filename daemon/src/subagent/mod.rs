//! Sub-agents. Each is a session of its own that runs one turn, under its parent's gate and budget.

mod plan;
mod tool;

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_protocol::{Delegation, EventBody, SessionUpdated, Settings, TurnEnded, build};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use self::plan::Plan;
pub use self::tool::{AgentTool, description};
use crate::agent::{Equipment, Halt, Role, Scope, run_turn, schema};
use crate::config::{AgentType, Snapshot};
use crate::session::{
    Draft, Error, Handle, Order, Origin, Registry, Result, Section, Task, new_id, new_short_id,
    title,
};

/// What a child needs from the layer above.
#[async_trait]
pub trait Employer: Send + Sync {
    fn sessions(&self) -> &Registry;

    async fn equipment(self: Arc<Self>, scope: Arc<Scope>) -> Result<Equipment, Halt>;
}

/// What a child is to do.
#[derive(Clone, Default)]
pub struct Assignment {
    /// The name of a type. Empty is the default type.
    pub agent_type: String,
    /// For people. Empty is the start of the prompt.
    pub title: String,
    pub prompt: String,
    /// Goes into the system prompt, where compaction can't remove it.
    pub context: String,
    pub output_schema: Option<Value>,
    /// Only reading tools and read-only commands work.
    pub is_read_only: bool,
}

impl Assignment {
    pub fn shown_title(&self) -> String {
        title(if self.title.trim().is_empty() { &self.prompt } else { &self.title })
    }
}

/// A child whose session exists, so that clients can follow it from its first event.
pub struct Child {
    employer: Arc<dyn Employer>,
    parent: Arc<Scope>,
    session: Arc<Handle>,
    order: Order,
    role: Role,
}

pub struct Report {
    /// Has the outcome, the answer as `text` and as `output`, and the `usage`.
    pub ended: TurnEnded,
    /// Set for a planner that was given a path.
    pub plan: Option<Plan>,
}

impl Child {
    /// The parent need not be in a turn. It fails for an unusable type, prompt or schema.
    pub fn create(
        employer: Arc<dyn Employer>,
        parent: Arc<Scope>,
        assignment: Assignment,
    ) -> Result<Self> {
        let agent_type = parent.config().agent_type(&assignment.agent_type);
        let agent_type = agent_type.map_err(Error::invalid)?;
        let provider = own_provider(&agent_type, &parent.snapshot)?;
        let role = role(&agent_type, &assignment);
        let title = Some(assignment.shown_title());
        let tools = tools(&agent_type, &assignment);
        let order = order(assignment)?;
        let inherited = parent.settings();
        let settings = build!(Settings {
            provider: provider.or(inherited.provider),
            max_turns: agent_type.max_turns.or(inherited.max_turns),
            tools,
            delegation: Some(Delegation::Single),
        });
        let origin = Origin {
            id: new_id(),
            cwd: parent.session.cwd.clone(),
            parent_id: Some(parent.session.id.to_string()),
            agent_type: Some(agent_type.name.clone()),
            ..Origin::default()
        };
        let start = build!(SessionUpdated { title, settings });
        let session = employer.sessions().create(origin, start)?;
        Ok(Self { employer, parent, session, order, role })
    }

    pub fn id(&self) -> &str {
        &self.session.id
    }

    /// Runs the child to its end. `cancel` stops it, and so does dropping the future. An error means
    /// that its log can't be stored; every other failure is an outcome in the report.
    pub async fn run(self, cancel: &CancellationToken) -> Result<Report> {
        let cancel = cancel.child_token();
        let _stop_on_drop = cancel.clone().drop_guard();
        // In a task of its own the child closes its log, whatever becomes of the parent.
        tokio::spawn(self.work(cancel)).await.map_err(Error::internal)?
    }

    async fn work(self, cancel: CancellationToken) -> Result<Report> {
        let Self { employer, parent, session, order, role } = self;
        let (_, run) = session.edit()?.submit(order, None)?;
        let run = run.ok_or_else(|| Error::internal("a new sub-agent is busy"))?;
        let mut scope = Scope::below(parent, session, run, role);
        let mut plan = Plan::assign(&mut scope);
        if scope.role.is_read_only && plan.is_none() {
            let text = include_str!("prompts/read-only.md");
            scope.role.sections.push(Section::new("read-only", text));
        }
        let scope = Arc::new(scope);

        let pass_on_cancel = async {
            cancel.cancelled().await;
            scope.cancel.cancel();
            std::future::pending().await
        };
        let ending = tokio::select! {
            biased;
            never = pass_on_cancel => never,
            ending = run_turn(scope.clone(), employer.equipment(scope.clone())) => ending,
        };
        // Nothing can queue or steer in a child, so no turn follows.
        drop(scope.finish(ending));
        plan.iter_mut().for_each(Plan::collect);
        match scope.session.ended(&scope.order.turn_id).await?.body {
            EventBody::TurnEnded(ended) => Ok(Report { ended, plan }),
            _ => Err(Error::internal("a sub-agent's turn has no end")),
        }
    }
}

/// A missing one is refused before a child is made for it.
fn own_provider(agent_type: &AgentType, snapshot: &Snapshot) -> Result<Option<String>> {
    match &agent_type.provider {
        Some(missing) if !snapshot.config.providers.contains_key(missing) => {
            let (name, path) = (&agent_type.name, snapshot.path.display());
            Err(Error::config(format!(
                "there is no provider named {missing:?}; change agents.{name}.provider in {path}"
            )))
        }
        provider => Ok(provider.clone()),
    }
}

/// A planner whose assignment is read-only doesn't write even its plan, and answers with it.
fn tools(agent_type: &AgentType, assignment: &Assignment) -> Option<Vec<String>> {
    let mut terms = agent_type.tools.clone();
    let offers_nothing = terms.as_ref().is_some_and(Vec::is_empty);
    if agent_type.name == AgentType::PLANNER && assignment.is_read_only && !offers_nothing {
        terms.get_or_insert_default().extend(["-write_file", "-replace_in_file"].map(String::from));
    }
    terms
}

fn order(Assignment { prompt, output_schema, .. }: Assignment) -> Result<Order> {
    if prompt.trim().is_empty() {
        return Err(Error::invalid("the prompt is empty; say what the sub-agent is to do"));
    }
    let demand = output_schema.as_ref().map(schema::demand).transpose()?;
    let appendix = demand.map(|demand| format!("\n\n{demand}")).unwrap_or_default();
    let draft = Draft { text: prompt, origin: "agent".into(), appendix, ..Draft::default() };
    let task = Task::Answer(draft);
    Ok(Order { turn_id: new_short_id(), task, output_schema, ..Order::default() })
}

fn role(agent_type: &AgentType, Assignment { context, is_read_only, .. }: &Assignment) -> Role {
    let mut sections = vec![Section::new("sub-agent", include_str!("prompts/child.md"))];
    if !context.trim().is_empty() {
        let text = format!(include_str!("prompts/context.md"), context = context);
        sections.push(Section::new("context", &text));
    }
    if let Some(briefing) = &agent_type.briefing {
        let text = format!(include_str!("prompts/briefing.md"), briefing = briefing);
        sections.push(Section::new("briefing", &text));
    }
    Role { sections, is_read_only: *is_read_only || agent_type.is_read_only }
}
