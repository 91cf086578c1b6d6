//! Completes the sandbox that the gate chose with what belongs to the session.

use anyhow::{Context, Result};
use cxagent_core::tool::Workspace;
use cxagent_os::sandbox::{Namespaces, Sandbox, containment};
use cxagent_os::{Env, make_private_dir};

/// Gives the command its temp folder and its namespaces, and returns its environment.
pub async fn confine(sandbox: &mut Sandbox, env: Env, workspace: &Workspace) -> Result<Env> {
    let temp_dir = &workspace.temp_dir;
    make_private_dir(temp_dir).with_context(|| format!("cannot make {}", temp_dir.display()))?;
    sandbox.writable.push(temp_dir.clone());
    let env = env.with("TMPDIR", &temp_dir.to_string_lossy());

    if containment().is_err() {
        return Ok(env);
    }
    sandbox.namespaces = Namespaces::Own;
    if sandbox.loopback && !sandbox.network {
        let network = workspace.enclosure.network().await?;
        sandbox.namespaces = Namespaces::Sessions { keeper: network.pid() };
    }
    Ok(env)
}
