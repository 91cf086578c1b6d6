//! The methods that all kinds of script share.

use std::sync::Arc;

use cxagent_protocol::*;
use futures_util::future::join_all;
use tokio::task::block_in_place;

use super::{Catalog, Script, automation, plugin, workflow};
use crate::service::{Result, Service, real_folder};

const CHECKED_AT_ONCE: usize = 8;

pub async fn list(service: Arc<Service>, request: ListScripts) -> Result<ScriptList> {
    let cwd = real_folder(&request.cwd)?;
    let found = block_in_place(|| Catalog::of(&service.host, request.kind, &cwd)?.all())?;
    let mut scripts = Vec::new();
    for some in found.chunks(CHECKED_AT_ONCE) {
        scripts.extend(join_all(some.iter().map(describe)).await);
    }
    Ok(build!(ScriptList { scripts }))
}

pub async fn get(service: Arc<Service>, request: GetScript) -> Result<ScriptSource> {
    let cwd = real_folder(&request.cwd)?;
    let script = Catalog::of(&service.host, request.kind, &cwd)?.find(&request.name)?;
    let info = describe(&script).await;
    let files = script.source.into_iter().flat_map(|source| source.files);
    let files = files.map(|(name, text)| build!(ScriptFile { name, text })).collect();
    Ok(build!(ScriptSource { info, files }))
}

pub async fn approve(service: Arc<Service>, request: ApproveScript) -> Result<ScriptInfo> {
    let cwd = real_folder(&request.cwd)?;
    let catalog = Catalog::of(&service.host, request.kind, &cwd)?;
    let script = catalog.approve(&request.name, &request.digest)?;
    if script.kind == ScriptKind::Plugin {
        plugin::keep_if_guard(&service.host, &script).await?;
    }
    Ok(describe(&script).await)
}

async fn describe(script: &Script) -> ScriptInfo {
    let checked = match (&script.source, script.kind) {
        (Err(problem), _) => Err(problem.clone()),
        (Ok(source), ScriptKind::Workflow) => workflow::check(&script.name, source).await,
        (Ok(source), ScriptKind::Automation) => automation::check(&script.name, source).await,
        (Ok(_), ScriptKind::Plugin) => plugin::check(script).await,
        (Ok(_), _) => Ok(String::new()),
    };
    info(script, checked)
}

/// `checked` is its description, or its problem.
pub(super) fn info(script: &Script, checked: Result<String, String>) -> ScriptInfo {
    build!(ScriptInfo {
        kind: script.kind,
        name: script.name.clone(),
        place: script.place,
        path: script.path.clone(),
        digest: script.source.as_ref().map(|source| source.digest()).unwrap_or_default(),
        approved: script.is_approved,
        description: checked.clone().unwrap_or_default(),
        problem: checked.err(),
    })
}
