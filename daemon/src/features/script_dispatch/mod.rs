//! The entry points that serve any kind of script: the methods `script/…` and the Rhai helper.
//!
//! This module sits above workflows, automations and plugins. What they share is in `scripts`.

use std::process::ExitCode;
use std::sync::Arc;

use cxagent_core::session::Result;
use cxagent_protocol::{
    ApproveScript, GetScript, ListScripts, ScriptInfo, ScriptKind, ScriptList, ScriptSource,
};

use crate::daemon::Daemon;
use crate::features::automations::{self, AutomationChecker};
use crate::features::plugins::PluginChecker;
pub use crate::features::scripts::rhai::RUN_RHAI;
use crate::features::scripts::{self, ScriptChecker, rhai};
use crate::features::workflows::{self, WorkflowChecker};
use crate::params::real_folder;

pub async fn list(daemon: Arc<Daemon>, request: ListScripts) -> Result<ScriptList> {
    let cwd = real_folder(&request.cwd)?;
    let checker = checker_of(&daemon, request.kind)?;
    scripts::list(&daemon.core, checker, &cwd).await
}

pub async fn get(daemon: Arc<Daemon>, request: GetScript) -> Result<ScriptSource> {
    let cwd = real_folder(&request.cwd)?;
    let checker = checker_of(&daemon, request.kind)?;
    scripts::get(&daemon.core, checker, &cwd, &request.name).await
}

pub async fn approve(daemon: Arc<Daemon>, request: ApproveScript) -> Result<ScriptInfo> {
    let cwd = real_folder(&request.cwd)?;
    let checker = checker_of(&daemon, request.kind)?;
    scripts::approve(&daemon.core, checker, &cwd, &request.name, &request.digest).await
}

fn checker_of(daemon: &Daemon, kind: ScriptKind) -> Result<&'static dyn ScriptChecker> {
    match kind {
        ScriptKind::Workflow => Ok(&WorkflowChecker),
        ScriptKind::Automation => Ok(&AutomationChecker),
        ScriptKind::Plugin => Ok(&PluginChecker),
        ScriptKind::Unknown => Err(scripts::switched_off(&daemon.core, kind)),
    }
}

/// The `main` of the process that runs a workflow or an automation.
pub fn run_rhai() -> ExitCode {
    rhai::run_interpreter(&[&workflows::DIALECT, &automations::DIALECT])
}
