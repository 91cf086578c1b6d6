//! `session/revert`, which takes back a part of a file's change.

use std::path::Path;
use std::sync::Arc;

use cxagent_core::session::{Error, Result, SessionHandle, Version};
use cxagent_protocol::{Done, Revert};

use super::methods::{apply, secure_contents, stopped};
use super::patch::{Patch, Side};
use super::plan::{self, Plan, Verdict};
use super::{disk, telling};
use crate::daemon::Daemon;
use crate::order::hold_order;

pub async fn revert(daemon: Arc<Daemon>, request: Revert) -> Result<Done> {
    let session = daemon.open_top_level(&request.session_id)?;
    hold_order(revert_part(&daemon, &session, request)).await?;
    session.committed().await?;
    Ok(Done::default())
}

async fn revert_part(daemon: &Daemon, session: &Arc<SessionHandle>, request: Revert) -> Result<()> {
    let cwd = session.cwd();
    let path = disk::resolve(&cwd, &request.path)?;
    if request.content == request.expected {
        return Err(Error::invalid("content is the same as expected, so it takes nothing back"));
    }
    daemon.core.recorder.collect(session).await?;
    let (rewinding, newest) = session.begin_revert(&path)?;
    let left = &newest.change.after;
    if !left.has_content_of(&Version::file(request.expected.as_bytes(), None)) {
        return Err(changed_since(&path));
    }

    let [old, new] = [request.expected, request.content].map(|text| Side::file(text.into(), None));
    let name = path.strip_prefix(&cwd).unwrap_or(&path);
    let patch = Patch::new(name, Some(&old), Some(&new)).map_err(Error::internal)?;
    let digest = session.transaction()?.blob(new.content);
    let after = Version::File { digest, mode: left.mode() };
    session.committed().await?;

    let step = [newest.onward_to(after.clone())];
    let mut plan = Plan::new(plan::forward(&step), true).map_err(stopped)?;
    secure_contents(&plan, session).await?;
    apply(daemon, &mut plan, session).await?;
    // A file that has the new content already is one that a crash kept out of the record.
    if plan.indexes(Verdict::is_done).is_empty() {
        return Err(changed_since(&path));
    }

    let note = telling::note_of_revert(&path, &cwd, &patch.text);
    rewinding.finish_revert(&newest, after, note)?;
    session.report_change_count().await;
    Ok(())
}

fn changed_since(path: &Path) -> Error {
    Error::invalid(format!("{} has changed since; look at it again", path.display()))
}
