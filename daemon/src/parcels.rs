//! Passes the sessions' jobs, networks and forwarded ports to the next daemon.
//!
//! To the old daemon a job seems to end, so that all which follows a job tidies up as usual. Its
//! processes run on, because the socket of their supervisor stays open in a [`Parcel`].

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use cxagent_core::agent::{InheritedJob, JobTerms};
use cxagent_os::{Job, Jobs, Parcel};
use cxagent_protocol::Level;
use futures_util::future::join_all;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::daemon::Daemon;
use crate::features::network::{Dialer, Proxy};
use crate::features::shell::Follower;
use crate::toolset;

/// A job that is being ended can hang, and the others must not wait until the handover gives up.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

/// The turns must be frozen. A job that is not packed ends with this daemon.
pub async fn pack(daemon: &Daemon) -> Vec<Parcel> {
    let sessions = daemon.sessions.all_jobs();
    let packing = sessions.iter().map(|(id, jobs)| pack_session(daemon, id, jobs));
    join_all(packing).await.into_iter().flatten().collect()
}

/// The network comes first, since the jobs need it. What fails takes nothing else with it.
async fn pack_session(daemon: &Daemon, id: &str, jobs: &Jobs) -> Vec<Parcel> {
    let mut outcomes = vec![pack_network(daemon, id, jobs).await];
    let packing = jobs.all().into_iter().map(|job| async move {
        let pack_or_end = async {
            let packed = pack_job(daemon, id, jobs, &job).await;
            if packed.is_err() {
                job.tree.end_released().await;
            }
            packed
        };
        timeout(RELEASE_TIMEOUT, pack_or_end).await.context("it was not released in time")?
    });
    outcomes.extend(join_all(packing).await);

    let mut parcels = Vec::new();
    for outcome in outcomes {
        match outcome {
            Ok(parcel) => parcels.extend(parcel),
            Err(error) => {
                tracing::error!("can't pass on a job or a network of the session {id}: {error:#}");
            }
        }
    }
    parcels
}

async fn pack_network(daemon: &Daemon, id: &str, jobs: &Jobs) -> Result<Option<Parcel>> {
    let forwards = daemon.forwards.of(id).await;
    let (_, enclosure) = daemon.sessions.jobs_and_enclosure(id)?;
    let Some(network) = enclosure.current() else { return Ok(None) };
    if forwards.is_empty() && jobs.list().is_empty() {
        return Ok(None);
    }
    let mut parcel = Parcel::default();
    network.pack(&mut parcel)?;
    parcel.put("forwards", forwards)?;
    parcel.put("session", id)?;
    Ok(Some(parcel))
}

async fn pack_job(
    daemon: &Daemon,
    id: &str,
    jobs: &Jobs,
    job: &Arc<Job>,
) -> Result<Option<Parcel>> {
    let mut terms = None;
    if job.is_running() {
        terms = JobTerms::hand_over(job, &daemon.core, &*daemon.sessions.load(id)?);
        if terms.is_none() {
            return Ok(None);
        }
        job.tree.release();
        job.ended().await;
    }
    let mut parcel = jobs.pack(job)?;
    parcel.put("terms", terms)?;
    parcel.put("session", id)?;
    Ok(Some(parcel))
}

/// This must come before any turn goes on, and before any client is served.
pub async fn unpack(daemon: &Daemon, parcels: Vec<Parcel>) {
    for mut parcel in parcels {
        if let Err(error) = unpack_one(daemon, &mut parcel).await {
            tracing::error!("can't take over a job or a network: {error:#}");
        }
    }
}

async fn unpack_one(daemon: &Daemon, parcel: &mut Parcel) -> Result<()> {
    let id: String = parcel.take("session")?;
    let (jobs, enclosure) = daemon.sessions.jobs_and_enclosure(&id)?;
    if parcel.has("network") {
        let network = enclosure.unpack(parcel).await?;
        for (port, local_port) in parcel.take::<Vec<(u16, u16)>>("forwards")? {
            let session = daemon.sessions.load(&id)?;
            let opened =
                daemon.forwards.open(session.clone(), network.clone(), port, Some(local_port));
            // The port was free between the two daemons, so another program may have taken it.
            if let Err(error) = opened.await {
                let text = format!(
                    "Port {port} is no longer forwarded, because the local port {local_port} could \
                     not be opened again after the restart: {error}."
                );
                session.transaction()?.notice(Level::Warning, text)?;
            }
        }
        return Ok(());
    }
    let job = jobs.unpack(parcel)?;
    if job.is_running()
        && let Err(error) = follow(daemon, &id, &job, parcel).await
    {
        job.stop();
        job.tree.ended().await;
        job.set_outcome(format!("a restart has ended it ({error:#})"));
    }
    Ok(())
}

async fn follow(daemon: &Daemon, id: &str, job: &Arc<Job>, parcel: &mut Parcel) -> Result<()> {
    let session = daemon.sessions.load(id)?;
    let inherited = InheritedJob::new(daemon.core.clone(), session.clone(), parcel.take("terms")?);
    inherited.watch(job).await?;
    let mut proxy = None;
    if parcel.has("proxy") {
        let network = session.enclosure().current().context("its network is gone")?;
        let hooks = toolset::build_for_hooks(daemon, &inherited.agent).await;
        let ended = CancellationToken::new();
        let (runner, gate) = inherited.connection_gate(hooks, ended.clone());
        let dialer = Dialer::new(network, gate, &runner.workspace.env, ended.clone());
        proxy = Some(Proxy::resume(parcel.take_descriptor("proxy")?, dialer, ended)?);
    }
    Follower::unpack(job.clone(), parcel)?.spawn(proxy, session.jobs());
    Ok(())
}
