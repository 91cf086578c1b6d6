//! The methods that all kinds of script share.

use std::sync::Arc;

use cxagent_core::session::Result;
use cxagent_protocol::{
    ApproveScript, GetScript, ListScripts, ScriptFile, ScriptInfo, ScriptKind, ScriptList,
    ScriptSource,
};
use futures_util::future::join_all;
use tokio::task::block_in_place;

use super::catalog::{Catalog, Script};
use crate::daemon::Daemon;
use crate::features::{automations, plugins, workflows};
use crate::params::real_folder;

const CHECKED_AT_ONCE: usize = 8;

pub async fn list(daemon: Arc<Daemon>, request: ListScripts) -> Result<ScriptList> {
    let cwd = real_folder(&request.cwd)?;
    let found = block_in_place(|| Catalog::of(&daemon.core, request.kind, &cwd)?.all())?;
    let mut scripts = Vec::new();
    for some in found.chunks(CHECKED_AT_ONCE) {
        scripts.extend(join_all(some.iter().map(describe)).await);
    }
    Ok(ScriptList { scripts })
}

pub async fn get(daemon: Arc<Daemon>, request: GetScript) -> Result<ScriptSource> {
    let cwd = real_folder(&request.cwd)?;
    let script = Catalog::of(&daemon.core, request.kind, &cwd)?.find(&request.name)?;
    let info = describe(&script).await;
    let files = script.source.into_iter().flat_map(|source| source.files);
    let files = files.map(|(name, text)| ScriptFile { name, text }).collect();
    Ok(ScriptSource { info, files })
}

pub async fn approve(daemon: Arc<Daemon>, request: ApproveScript) -> Result<ScriptInfo> {
    let cwd = real_folder(&request.cwd)?;
    let catalog = Catalog::of(&daemon.core, request.kind, &cwd)?;
    let script = catalog.approve(&request.name, &request.digest)?;
    if script.kind == ScriptKind::Plugin {
        plugins::keep_if_guard(&daemon.core, &script).await?;
    }
    Ok(describe(&script).await)
}

async fn describe(script: &Script) -> ScriptInfo {
    let checked = match (&script.source, script.kind) {
        (Err(problem), _) => Err(problem.clone()),
        (Ok(source), ScriptKind::Workflow) => workflows::check(&script.name, source).await,
        (Ok(source), ScriptKind::Automation) => automations::check(&script.name, source).await,
        (Ok(_), ScriptKind::Plugin) => plugins::check(script).await,
        (Ok(_), _) => Ok(String::new()),
    };
    info(script, checked)
}

/// `checked` is its description, or its problem.
pub fn info(script: &Script, checked: Result<String, String>) -> ScriptInfo {
    ScriptInfo {
        kind: script.kind,
        name: script.name.clone(),
        place: script.place,
        path: script.path.clone(),
        digest: script.source.as_ref().map(|source| source.digest()).unwrap_or_default(),
        approved: script.is_approved,
        description: checked.clone().unwrap_or_default(),
        problem: checked.err(),
    }
}
