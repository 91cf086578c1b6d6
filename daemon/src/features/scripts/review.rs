//! Lists, shows and approves the scripts of one kind.

use std::path::Path;

use async_trait::async_trait;
use cxagent_core::agent::Core;
use cxagent_core::session::Result;
use cxagent_protocol::{ScriptFile, ScriptInfo, ScriptKind, ScriptList, ScriptSource};
use futures_util::future::join_all;
use tokio::task::block_in_place;

use super::catalog::{Catalog, Script};
use super::source::Source;

/// Each check starts a process.
const MAX_PARALLEL_CHECKS: usize = 8;

/// The part of listing and approving that differs among workflows, automations and plugins.
#[async_trait]
pub trait ScriptChecker: Sync {
    fn kind(&self) -> ScriptKind;

    /// Returns the script's description, or what is wrong with the script.
    async fn check(&self, script: &Script) -> anyhow::Result<String>;

    /// Runs when a person has approved the script.
    async fn on_approval(&self, _core: &Core, _script: &Script) -> Result<()> {
        Ok(())
    }
}

pub async fn list(core: &Core, checker: &dyn ScriptChecker, cwd: &Path) -> Result<ScriptList> {
    let found = block_in_place(|| Catalog::new(core, checker.kind(), cwd)?.all())?;
    let mut scripts = Vec::new();
    for batch in found.chunks(MAX_PARALLEL_CHECKS) {
        let checks = batch.iter().map(|script| describe(checker, script));
        scripts.extend(join_all(checks).await);
    }
    Ok(ScriptList { scripts })
}

pub async fn get(
    core: &Core,
    checker: &dyn ScriptChecker,
    cwd: &Path,
    name: &str,
) -> Result<ScriptSource> {
    let script = Catalog::new(core, checker.kind(), cwd)?.find(name)?;
    let info = describe(checker, &script).await;
    let source = script.source.unwrap_or_default();
    let files = source.files.into_iter().map(|(name, text)| ScriptFile { name, text }).collect();
    Ok(ScriptSource { info, files })
}

pub async fn approve(
    core: &Core,
    checker: &dyn ScriptChecker,
    cwd: &Path,
    name: &str,
    digest: &str,
) -> Result<ScriptInfo> {
    let script = Catalog::new(core, checker.kind(), cwd)?.approve(name, digest)?;
    checker.on_approval(core, &script).await?;
    Ok(describe(checker, &script).await)
}

async fn describe(checker: &dyn ScriptChecker, script: &Script) -> ScriptInfo {
    info(script, checker.check(script).await)
}

/// Describes a script to a client. `checked` is what [`ScriptChecker::check`] returned.
pub fn info(script: &Script, checked: anyhow::Result<String>) -> ScriptInfo {
    let (description, problem) = match checked {
        Ok(description) => (description, None),
        Err(error) => (String::new(), Some(format!("{error:#}"))),
    };
    ScriptInfo {
        kind: script.kind,
        name: script.name.clone(),
        place: script.place,
        path: script.path.clone(),
        digest: script.source.as_ref().map(Source::digest).unwrap_or_default(),
        approved: script.is_approved,
        description,
        problem,
    }
}
