//! The methods that all kinds of script share.

use std::sync::Arc;

use cxagent_protocol::*;
use tokio::task::block_in_place;

use super::{Catalog, Script};
use crate::service::{Result, Service, real_folder};

pub async fn list(service: Arc<Service>, request: ListScripts) -> Result<ScriptList> {
    let cwd = real_folder(&request.cwd)?;
    block_in_place(|| {
        let scripts = Catalog::of(&service.host, request.kind, &cwd)?.all()?;
        Ok(build!(ScriptList { scripts: scripts.iter().map(describe).collect() }))
    })
}

pub async fn get(service: Arc<Service>, request: GetScript) -> Result<ScriptSource> {
    let cwd = real_folder(&request.cwd)?;
    let script = Catalog::of(&service.host, request.kind, &cwd)?.find(&request.name)?;
    let info = describe(&script);
    let files = script.source.into_iter().flat_map(|source| source.files);
    let files = files.map(|(name, text)| build!(ScriptFile { name, text })).collect();
    Ok(build!(ScriptSource { info, files }))
}

pub async fn approve(service: Arc<Service>, request: ApproveScript) -> Result<ScriptInfo> {
    let cwd = real_folder(&request.cwd)?;
    let catalog = Catalog::of(&service.host, request.kind, &cwd)?;
    Ok(describe(&catalog.approve(&request.name, &request.digest)?))
}

fn describe(script: &Script) -> ScriptInfo {
    let checked = script.source.as_ref().map_err(Clone::clone).map(|_| String::new());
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
