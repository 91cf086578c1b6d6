//! The methods `project/…`.

use std::path::Path;
use std::sync::Arc;

use cxagent_core::config::project::Review;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{ApproveProject, DeclineProject, Done, GetProject, ProjectReport, code};

use super::text;
use crate::daemon::Daemon;
use crate::params::real_folder;

/// A shorter start of a digest could be matched on purpose.
const MIN_DIGEST_CHARS: usize = 12;

pub async fn get(daemon: Arc<Daemon>, request: GetProject) -> Result<ProjectReport> {
    let review = review(&daemon, &request.cwd)?;
    Ok(ProjectReport {
        root: review.root.clone(),
        digest: review.digest.clone(),
        needs_approval: review.needs_approval(),
        declined: review.is_declined,
        problem: review.snapshot.project.blocker.clone(),
        files: review.files.clone(),
        text: text::listing(&review),
        diff: text::diff(&review),
    })
}

pub async fn approve(daemon: Arc<Daemon>, request: ApproveProject) -> Result<ProjectReport> {
    let review = review_as_seen(&daemon, &request.cwd, &request.digest)?;
    // The approval would let go of the guards that such a file had.
    if let Some(problem) = &review.snapshot.project.blocker {
        return Err(Error::config(problem));
    }
    daemon.core.projects.approve(&review).map_err(storage_error)?;
    get(daemon, GetProject { cwd: request.cwd }).await
}

pub async fn decline(daemon: Arc<Daemon>, request: DeclineProject) -> Result<Done> {
    let review = review_as_seen(&daemon, &request.cwd, &request.digest)?;
    daemon.core.projects.decline(&review).map_err(storage_error)?;
    Ok(Done::default())
}

fn review(daemon: &Daemon, cwd: &Path) -> Result<Arc<Review>> {
    Ok(daemon.core.projects.review(daemon.core.config(), &real_folder(cwd)?))
}

fn review_as_seen(daemon: &Daemon, cwd: &Path, digest: &str) -> Result<Arc<Review>> {
    let review = review(daemon, cwd)?;
    if digest.len() < MIN_DIGEST_CHARS || !review.digest.starts_with(digest) {
        return Err(Error::invalid(format!(
            "the project's settings don't have this digest; read them again with `cxagent project \
             show`, and give at least {MIN_DIGEST_CHARS} characters of theirs"
        )));
    }
    Ok(review)
}

fn storage_error(error: anyhow::Error) -> Error {
    Error::new(code::STORAGE, format!("{error:#}"))
}
