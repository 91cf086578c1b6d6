//! `session/merge`, which tries a merge, and again after the agent has mended what stood in its way.

use std::sync::Arc;

use cxagent_core::session::{
    Error, Hold, PendingMessage, Result, SessionHandle, StartedTurn, TurnKind, TurnRequest,
    overridden,
};
use cxagent_os::{Env, Git};
use cxagent_protocol::repository::is_repository;
use cxagent_protocol::{
    EventBody, Merge, Merged, Outcome, SessionUpdated, Settings, Until, Work, code,
};

use super::attempt::Plan;
use super::turn;
use crate::daemon::Daemon;
use crate::features::sessions;
use crate::order::hold_order;
use crate::params;

/// Other merges can land while the agent settles a conflict, and bring a new one.
const MAX_TURNS_OF_AGENT: u32 = 3;
const MAX_MESSAGE_BYTES: usize = 64 * 1024;

pub async fn merge(daemon: Arc<Daemon>, request: Merge) -> Result<Merged> {
    merge_with(daemon, request, Settings::default()).await
}

/// `overrides` go on top of those of the session's last turn.
pub async fn merge_with(
    daemon: Arc<Daemon>,
    mut request: Merge,
    overrides: Settings,
) -> Result<Merged> {
    let session = daemon.open_top_level(&request.session_id)?;
    let hold = session.pause().hold_session(&session.id);
    let env = match request.env.take() {
        Some(variables) => params::check_env(variables)?,
        None => session.env(),
    };
    let mut overrides = overridden(session.state().work.overrides.clone(), overrides);
    // Plan mode would refuse the hooks and the check.
    overrides.work = Some(Work::Build);
    let plan = make_plan(&session, request)?;
    let merging = Merging { daemon: daemon.clone(), session, env, overrides, plan };
    let first_try = hold_order(async {
        merging.require_ready().await?;
        merging.start_turn()
    });
    let first_try = first_try.await?;
    // The merge goes on to its end if the client leaves.
    daemon.background.spawn(merging.run(first_try, hold)).await.map_err(Error::internal)?
}

fn make_plan(session: &SessionHandle, request: Merge) -> Result<Plan> {
    let state = session.state();
    let Some(worktree) = state.origin.worktree.clone() else {
        return Err(Error::invalid(format!(
            "this session has no worktree to merge; it works in {} itself",
            state.origin.cwd.display()
        )));
    };
    let Some(into) = request.into.or(worktree.target.clone()) else {
        return Err(Error::invalid(
            "the branch that this session started from is not known; name one with --into",
        ));
    };
    if let Some(message) = &request.message
        && (message.trim().is_empty()
            || message.len() > MAX_MESSAGE_BYTES
            || message.contains('\0'))
    {
        return Err(Error::invalid("a commit message needs a text of at most 64 KiB, with no NUL"));
    }
    if let Some(until) = &request.until {
        sessions::until::validate(until)?;
    }
    let of_session = state.until.clone().map(|command| Until { command, tries: None });
    let subject = match state.title.as_str() {
        "" => format!("Add the work of {}", worktree.branch),
        title => title.to_owned(),
    };
    Ok(Plan {
        worktree,
        into,
        squash: request.squash == Some(true),
        message: request.message,
        subject,
        until: request.until.or(state.work.until.clone()).or(of_session),
        remove: request.remove == Some(true),
        resolves_conflict: request.resolve == Some(true),
        asks_agent: request.resolve == Some(true),
    })
}

struct Merging {
    daemon: Arc<Daemon>,
    session: Arc<SessionHandle>,
    env: Env,
    overrides: Settings,
    plan: Plan,
}

impl Merging {
    async fn require_ready(&self) -> Result<()> {
        let Plan { worktree, into, .. } = &self.plan;
        if !is_repository(&worktree.path) {
            return Err(Error::invalid(format!(
                "the worktree {} is gone; to merge what was committed there, run `git merge {}`",
                worktree.path.display(),
                worktree.branch
            )));
        }
        let git = Git::new(&worktree.path, &self.env, false);
        let invalid = |error: anyhow::Error| Error::invalid(format!("{error:#}"));
        if into.contains('\0') || !git.has_branch(into).await.map_err(invalid)? {
            let message =
                format!("there is no branch {into:?}; make it, or name another with --into");
            return Err(Error::invalid(message));
        }
        if *into == worktree.branch || git.branch().await.map_err(invalid)?.as_ref() == Some(into) {
            let message = format!("the session itself works on {into}; name another with --into");
            return Err(Error::invalid(message));
        }
        // A fork shares the worktree.
        for other in self.daemon.sessions.loaded() {
            let is_fellow = other.id != self.session.id && other.parent_id.is_none();
            if is_fellow && other.cwd().starts_with(&worktree.path) && other.state().is_busy() {
                let message = format!("the session {} is at work in the same worktree", other.id);
                return Err(Error::new(code::TURN_RUNNING, message));
            }
        }
        Ok(())
    }

    fn start_turn(&self) -> Result<StartedTurn> {
        let confinement = self.session.state().work.confinement.clone();
        let overrides = overridden(self.overrides.clone(), confinement);
        turn::start(&self.daemon, &self.session, overrides, self.env.clone())
    }

    async fn run(mut self, mut next_try: StartedTurn, _hold: Hold) -> Result<Merged> {
        let mut turns_of_agent = 0;
        loop {
            let (mut merged, prompt) =
                turn::run(&self.daemon, &self.session, next_try, &self.plan).await?;
            let Some(prompt) = prompt else { return Ok(merged) };
            let outcome = self.ask_agent(prompt).await?;
            if outcome != Outcome::Completed {
                merged.text = format!(
                    "Nothing was merged, since the agent's turn ended as {outcome}. What it has \
                     done so far is in {}. With --resolve, it tries again.",
                    self.plan.worktree.path.display()
                );
                let merge = Some(merged.clone().into());
                self.session.transaction()?.emit(SessionUpdated { merge, ..Default::default() })?;
                return Ok(merged);
            }
            turns_of_agent += 1;
            self.plan.asks_agent = false;
            self.plan.resolves_conflict = turns_of_agent < MAX_TURNS_OF_AGENT;
            next_try = self.start_turn()?;
        }
    }

    async fn ask_agent(&self, text: String) -> Result<Outcome> {
        let Self { daemon, session, .. } = self;
        let message = PendingMessage { text, origin: "command".into(), ..Default::default() };
        let request = TurnRequest {
            kind: TurnKind::Answer(message),
            overrides: self.overrides.clone(),
            until: self.plan.until.clone(),
            ..TurnRequest::default()
        };
        let env = Some(self.env.clone());
        let prompted =
            sessions::submit(daemon, session, &mut session.transaction()?, request, env)?;
        match session.ended(&prompted.turn_id).await?.body {
            EventBody::TurnEnded(ended) => Ok(ended.outcome),
            _ => Err(Error::internal("a turn ended without its event")),
        }
    }
}
