//! Records what one call changes in the project, and what it leaves running.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cxagent_os::Job;
use cxagent_permission::{Access, Grant, Visibility};
use cxagent_protocol::CheckPurpose;
use cxagent_tracker::{Author, Mark, Place, Survey, Viewer};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::context::AgentContext;
use super::core::Core;
use super::delivery::{Source, mark_incomplete};
use super::recorder::{Claim, deliver};
use super::runner::ToolRunner;
use super::tracked::git_files;
use crate::session::{Error, Result, SessionHandle};
use crate::tool::ToolError;

/// How long a command that can do without the record waits for it.
const MAX_WAIT: Duration = Duration::from_secs(2);
const HEARTBEAT: Duration = Duration::from_secs(2);
const NOT_READY: &str = "the project was still being copied when a command started";

/// Why changes can't be recorded. The text follows "because", and names the fix.
#[derive(Clone, Debug)]
pub struct Unavailable(String);

/// What the record needs while a call runs.
pub enum Recording {
    /// The call changes no file.
    Needless,
    /// The call records its edits itself.
    Claimed {
        _claim: Claim,
    },
    Watched(Arc<Watched>),
}

/// A call or a job whose changes the tracker finds.
pub struct Watched {
    core: Arc<Core>,
    /// A job doesn't keep its session in memory.
    session: Weak<SessionHandle>,
    /// This is empty until the index is ready, which the call may not wait for.
    open: Mutex<Option<(Arc<Mark>, Arc<Source>)>>,
    is_late: AtomicBool,
    is_job: AtomicBool,
    _heartbeat: AbortOnDropHandle<()>,
}

impl AgentContext {
    /// Says what stands out in the project now. It waits for as long as the first copy takes.
    pub async fn survey(&self, cancel: &CancellationToken) -> Result<Survey, Unavailable> {
        self.survey_as(self.view_of_project()?, cancel).await
    }

    pub(super) async fn survey_as(
        &self,
        (place, viewer): (Place, Viewer),
        cancel: &CancellationToken,
    ) -> Result<Survey, Unavailable> {
        let tracker = self.core.recorder.tracker.clone();
        let survey =
            spawn_blocking(move || tracker.project(&place, &viewer.session)?.survey(&viewer));
        let survey = cancel.run_until_cancelled(survey).await.ok_or_else(Unavailable::cancelled)?;
        survey.map_err(Unavailable::new)?.map_err(Unavailable::new)
    }

    pub(super) fn view_of_project(&self) -> Result<(Place, Viewer), Unavailable> {
        let policy = self.policy().map_err(|error| Unavailable(error.message))?;
        let cwd = policy.cwd.clone();
        let rules = Arc::new(Visibility::new(policy).map_err(Unavailable::new)?);
        let place = Place { root: rules.project().into(), family: rules.common_git_dir() };
        let viewer = Viewer {
            session: self.root().session.id.to_string(),
            cwd,
            rules_key: rules.key(),
            hides: Arc::new({
                let rules = rules.clone();
                move |path| rules.hides(path)
            }),
            protects: Arc::new(move |path| rules.protects(path)),
            git: git_files(&place.root, self.root().session.env()),
        };
        Ok((place, viewer))
    }
}

impl ToolRunner {
    /// Gets the record ready for a call that the gate has allowed. The inner error is a refusal.
    pub(super) async fn begin_recording(
        &self,
        access: &Access,
        grant: &Grant,
    ) -> Result<Result<Recording, ToolError>> {
        let session = &self.agent.root().session;
        let is_setup =
            self.check.as_ref().is_some_and(|check| check.purpose == Some(CheckPurpose::Setup));
        match access {
            Access::Write { paths, .. } => {
                let claim =
                    self.agent.core.recorder.claim(session, paths.iter().cloned().collect());
                return Ok(Ok(Recording::Claimed { _claim: claim.await? }));
            }
            // What the setup installs is no work of the agent's, and no undo should take it away.
            Access::Command { .. } if is_setup && !grant.is_contained => {
                return Ok(Ok(Recording::Needless));
            }
            Access::Command { .. } if !grant.only_reads => {}
            Access::External => {}
            Access::Command { .. }
            | Access::Read { .. }
            | Access::Web { .. }
            | Access::Connect(_)
            | Access::Input { .. }
            | Access::Free => {
                return Ok(Ok(Recording::Needless));
            }
        }
        let watched = Watched::new(&self.agent);
        let must_record = grant.is_contained;
        let opening = async {
            let opening = watched.open(&self.agent, None);
            if must_record {
                return opening.await;
            }
            timeout(MAX_WAIT, opening).await.unwrap_or_else(|_| Err(Unavailable::new(NOT_READY)))
        };
        match self.cancel.run_until_cancelled(opening).await {
            None => return Ok(Err("Cancelled. Nothing was run.".into())),
            Some(Ok(())) => {}
            Some(Err(cause)) if must_record => {
                let refusal = format!("Nothing was run: it couldn't be undone, because {cause}.");
                return Ok(Err(refusal.into()));
            }
            Some(Err(cause)) => {
                watched.is_late.store(true, SeqCst);
                mark_incomplete(session, &cause.0)?;
            }
        }
        Ok(Ok(Recording::Watched(watched)))
    }
}

impl Recording {
    /// Records the changes of a job of the last daemon, until it ends.
    pub(super) async fn resume(agent: &AgentContext, job: &Job) -> Result<(), Unavailable> {
        let watched = Watched::new(agent);
        watched.open(agent, Some(SystemTime::now() - job.age())).await?;
        watched.last_until_end_of(job);
        Ok(())
    }

    /// Whether the tracker is at work for the call. It may still be copying the project.
    pub(super) fn is_open(&self) -> bool {
        matches!(self, Self::Watched(watched) if watched.open.lock().is_some())
    }

    /// Records the call's changes. If it has left a job, the recording goes on until that ends.
    pub async fn finish(self, agent: &AgentContext, job: Option<&Job>) -> Result<()> {
        let Self::Watched(watched) = self else { return Ok(()) };
        let subagents = agent.lineage().filter(|agent| agent.parent.is_some());
        let subagents: Vec<_> = subagents.map(|agent| agent.session.clone()).collect();
        let Some(job) = job else {
            return spawn_blocking(move || watched.close(&subagents))
                .await
                .map_err(Error::internal)?;
        };
        let call = watched.clone();
        spawn_blocking(move || call.become_job(&subagents)).await.map_err(Error::internal)??;
        watched.last_until_end_of(job);
        Ok(())
    }
}

impl Watched {
    fn new(agent: &AgentContext) -> Arc<Self> {
        Arc::new_cyclic(|watched| Self {
            core: agent.core.clone(),
            session: Arc::downgrade(&agent.root().session),
            open: Mutex::default(),
            is_late: false.into(),
            is_job: false.into(),
            _heartbeat: AbortOnDropHandle::new(tokio::spawn(beat(watched.clone()))),
        })
    }

    fn last_until_end_of(self: Arc<Self>, job: &Job) {
        let ended = job.tree.ended();
        tokio::spawn(async move {
            ended.await;
            drop(self);
        });
    }

    /// Opens the mark. That goes on if the future is dropped. `job_started` is for a job of the
    /// last daemon.
    async fn open(
        self: &Arc<Self>,
        agent: &AgentContext,
        job_started: Option<SystemTime>,
    ) -> Result<(), Unavailable> {
        let (place, viewer) = agent.view_of_project()?;
        let session = &agent.root().session;
        let session_id = session.id.clone();
        let since = UNIX_EPOCH + session.state().origin.created_at.as_duration().unsigned_abs();
        let author = Author { session: viewer.session.clone(), run_id: agent.run_id(), since };
        let this = self.clone();
        let opening = spawn_blocking(move || {
            let recorder = &this.core.recorder;
            let project = recorder.tracker.project(&place, &viewer.session)?;
            let tracker = &recorder.tracker;
            let mark = Arc::new(match job_started {
                Some(started) => tracker.resume_job(project.clone(), author, &viewer, started)?,
                None => tracker.begin(project.clone(), author, &viewer, &this.is_late)?,
            });
            let source = Arc::new(Source { project, session_id, hides: viewer.hides });
            recorder.add_source(source.clone());
            *this.open.lock() = Some((mark.clone(), source));
            if this.is_job.load(SeqCst) { mark.become_job() } else { Ok(()) }
        });
        opening.await.map_err(Unavailable::new)?.map_err(Unavailable::new)
    }

    fn become_job(&self, subagents: &[Arc<SessionHandle>]) -> Result<()> {
        self.is_job.store(true, SeqCst);
        let Some((mark, source)) = self.open.lock().clone() else { return Ok(()) };
        let updated = mark.update().and(mark.become_job());
        let Some(session) = self.session.upgrade() else { return Ok(()) };
        record(&session, &source, updated, subagents)
    }

    fn close(&self, subagents: &[Arc<SessionHandle>]) -> Result<()> {
        let Some((mark, source)) = self.open.lock().take() else { return Ok(()) };
        close(&self.core, &self.session, mark, &source, subagents)
    }
}

impl Drop for Watched {
    /// A job ends in this way, and so does a call that is abandoned.
    fn drop(&mut self) {
        let Some((mark, source)) = self.open.get_mut().take() else { return };
        // Without a runtime the daemon is exiting.
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (core, session) = (self.core.clone(), self.session.clone());
        runtime.spawn_blocking(move || {
            if let Err(error) = close(&core, &session, mark, &source, &[]) {
                tracing::warn!("can't record what a job has changed: {error}");
            }
        });
    }
}

fn close(
    core: &Core,
    session: &Weak<SessionHandle>,
    mark: Arc<Mark>,
    source: &Arc<Source>,
    subagents: &[Arc<SessionHandle>],
) -> Result<()> {
    let updated = mark.update();
    drop(mark);
    // The journal keeps the changes until the session is loaded and collects them.
    let Some(session) = session.upgrade() else { return Ok(()) };
    record(&session, source, updated, subagents)?;
    core.recorder.remove_source(source);
    Ok(())
}

fn record(
    session: &SessionHandle,
    source: &Source,
    updated: Result<(), cxagent_tracker::Error>,
    subagents: &[Arc<SessionHandle>],
) -> Result<()> {
    if let Err(error) = updated {
        mark_incomplete(session, &error.to_string())?;
    }
    deliver(source, session, subagents)
}

async fn beat(watched: Weak<Watched>) {
    loop {
        sleep(HEARTBEAT).await;
        let open = watched.upgrade().and_then(|watched| watched.open.lock().clone());
        if let Some((_, source)) = open {
            source.project.beat();
        }
    }
}

impl Unavailable {
    fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }

    fn cancelled() -> Self {
        Self::new("the call was cancelled")
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
