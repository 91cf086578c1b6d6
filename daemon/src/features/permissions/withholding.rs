//! `file/check`, which says what a client must not send to the model unasked.

use std::path::Path;
use std::sync::Arc;

use cxagent_core::agent::{AgentContext, ListedRule};
use cxagent_core::session::{Error, Result};
use cxagent_permission::{Policy, Withholding};
use cxagent_protocol::{CheckFiles, CheckedFiles, Effect, WithheldFile, code};

use super::methods::storage_error;
use crate::daemon::Daemon;
use crate::params::real_folder;

const MAX_PATHS: usize = 10_000;

pub async fn check_files(daemon: Arc<Daemon>, request: CheckFiles) -> Result<CheckedFiles> {
    if request.paths.len() > MAX_PATHS {
        let message = "paths has more than 10,000 entries; check them in parts";
        return Err(Error::new(code::OVER_LIMIT, message));
    }
    let policy = match (&request.session_id, &request.cwd) {
        (Some(id), None) => {
            AgentContext::outside_turn(daemon.core.clone(), daemon.open_top_level(id)?).policy()?
        }
        (None, Some(cwd)) => policy_of_folder(&daemon, cwd)?,
        _ => return Err(Error::invalid("give either sessionId or cwd")),
    };
    let check = move || -> Result<CheckedFiles> {
        let withholding = Withholding::new(policy).map_err(Error::internal)?;
        let mut withheld = Vec::new();
        for path in request.paths {
            if let Some(reason) = withholding.reason(&path) {
                withheld.push(WithheldFile { path, reason });
            }
        }
        Ok(CheckedFiles { withheld })
    };
    tokio::task::spawn_blocking(check).await.map_err(Error::internal)?
}

/// What would restrict a new session in this folder.
fn policy_of_folder(daemon: &Daemon, cwd: &Path) -> Result<Policy> {
    let cwd = real_folder(cwd)?;
    let snapshot = daemon.core.config_in(&cwd);
    let stored = daemon.core.folders.lookup(&cwd).map_err(storage_error)?;
    let rules = ListedRule::lasting(&snapshot, stored)?;
    let with_effect = |effect| {
        let rules = rules.iter().filter(|listed| listed.effect == effect);
        rules.map(|listed| listed.rule.clone()).collect()
    };
    let paths = &daemon.core.paths;
    Ok(Policy {
        deny: with_effect(Effect::Deny),
        ask: with_effect(Effect::Ask),
        blocker: snapshot.project.blocker.clone(),
        config_dir: paths.config_dir.clone(),
        state_dir: paths.state_dir.clone(),
        socket: paths.socket.clone(),
        // Without a session there is no saved output, so this names a folder that is never made.
        output_dir: paths.state_dir.join("no-session"),
        cwd,
        ..Policy::default()
    })
}
