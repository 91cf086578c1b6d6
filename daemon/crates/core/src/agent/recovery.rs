//! Finishes the record of the commands that a crash cut short, and takes back what they planted.

use std::collections::HashMap;
use std::sync::Arc;

use cxagent_tracker::{PathTest, Recovered};

use super::context::AgentContext;
use super::core::Core;
use super::delivery::{Delivery, Source, mark_incomplete};
use super::watches::Watch;
use crate::session::{Error, Registry, Result, SessionHandle};

/// This must come before any session is loaded, since that ends the interrupted turns.
pub fn finish_records(core: &Arc<Core>, registry: &Registry) {
    tokio::task::block_in_place(|| {
        let mut sessions = Unclosed { core, registry, opened: HashMap::new() };
        // Nothing is copied for a session whose rules can't be had.
        let hides = |id: &str| {
            sessions.get(id).map_or(Arc::new(|_: &_| true) as PathTest, |(_, hides)| hides)
        };
        for Recovered { project, owed, failure } in core.recorder.tracker.recover(hides) {
            for id in owed {
                let finished = sessions.get(&id).and_then(|(agent, hides)| {
                    let session = &agent.session;
                    let source =
                        Source { project: project.clone(), session_id: session.id.clone(), hides };
                    finish(&source, session, failure.as_ref())
                });
                if let Err(error) = finished {
                    tracing::error!("can't finish the record of the session {id}: {error}");
                }
            }
        }
    });
}

/// Makes the check that the last daemon could not make. After a crash this too comes before any
/// session is loaded. After a handover it comes once the jobs have taken up their watches.
pub fn take_back_left_over(core: &Arc<Core>, registry: &Registry) {
    tokio::task::block_in_place(|| {
        let mut sessions = Unclosed { core, registry, opened: HashMap::new() };
        let mut notes = Vec::new();
        for watch in core.watches.left_over() {
            let id = watch.outlook.session.clone();
            match sessions.get(&id).and_then(|(agent, _)| take_back(&agent, watch)) {
                Ok(reports) => notes.extend(reports.into_iter().map(|note| (id.clone(), note))),
                Err(error) => tracing::error!("can't check what the session {id} planted: {error}"),
            }
        }
        drop(sessions);
        for (id, note) in notes {
            match registry.load(&id) {
                Ok(session) => session.jobs().add_note(note),
                Err(error) => tracing::error!("{error}"),
            }
        }
    });
}

fn take_back(agent: &AgentContext, mut watch: Watch) -> Result<Vec<String>> {
    let outlook = agent.outlook();
    // A new `.git` can give the session another project. Then only the top levels are looked at.
    if outlook.project == watch.outlook.project {
        watch.outlook = outlook;
    } else if outlook.cwd.starts_with(&watch.outlook.project) {
        watch.outlook.cwd = outlook.cwd;
    }
    tokio::runtime::Handle::current().block_on(async {
        let reports = agent.take_back(&watch).await?;
        agent.session.committed().await?;
        Ok(reports)
    })
}

fn finish(
    source: &Source,
    session: &SessionHandle,
    failure: Option<&cxagent_tracker::Error>,
) -> Result<()> {
    if let Some(failure) = failure {
        mark_incomplete(session, &failure.to_string())?;
    }
    if let Err(error) = (Delivery { source, session, subagents: &[], skips_known: true }).run() {
        mark_incomplete(session, &error.message)?;
    }
    tokio::runtime::Handle::current().block_on(session.committed())
}

/// The sessions as the crash has left them, each with what it may not read.
struct Unclosed<'a> {
    core: &'a Arc<Core>,
    registry: &'a Registry,
    opened: HashMap<String, (Arc<AgentContext>, PathTest)>,
}

impl Unclosed<'_> {
    fn get(&mut self, id: &str) -> Result<(Arc<AgentContext>, PathTest)> {
        if let Some(opened) = self.opened.get(id) {
            return Ok(opened.clone());
        }
        let session = match self.registry.in_memory(id) {
            Some(session) => session,
            None => self.registry.open_unclosed(id)?,
        };
        let mut agent = AgentContext::outside_turn(self.core.clone(), session.clone());
        // The turn may have had rules of its own.
        if let Some(turn) = &session.state().turns.running {
            agent.request = turn.request.clone();
        }
        let (_, viewer) = agent.view_of_project().map_err(Error::internal)?;
        let opened = (Arc::new(agent), viewer.hides);
        self.opened.insert(id.into(), opened.clone());
        Ok(opened)
    }
}
