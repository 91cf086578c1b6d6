//! Completes the sandbox that the gate chose with what belongs to the session and its project.

use std::path::Path;

use anyhow::{Context, Result};
use cxagent_core::tool::{CallContext, Workspace};
use cxagent_os::sandbox::{Namespaces, Sandbox, containment};
use cxagent_os::{Env, make_private_dir};
use tokio::task::block_in_place;

use super::{caches, package_settings};
use crate::features::network::{Proxy, without_proxy_variables};

/// Gives the command its temp folder, limits and namespaces, and returns its environment.
pub async fn confine(sandbox: &mut Sandbox, env: Env, workspace: &Workspace) -> Result<Env> {
    let temp_dir = &workspace.temp_dir;
    make_private_dir(temp_dir).with_context(|| format!("cannot make {}", temp_dir.display()))?;
    sandbox.writable.push(temp_dir.clone());
    sandbox.limits = workspace.limits;
    let env = env.with("TMPDIR", &temp_dir.to_string_lossy());
    // Root's tar would try to give files to their owners in the archive, and fail.
    let tar_options = format!("--no-same-owner {}", env.get("TAR_OPTIONS").unwrap_or_default());
    let env = env.with("TAR_OPTIONS", tar_options.trim_end());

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

/// Gives a confined command its way out of the session's network, and returns its environment.
pub async fn add_proxy(
    sandbox: Option<&Sandbox>,
    env: Env,
    workspace: &Workspace,
    call: &CallContext,
) -> Result<(Env, Option<Proxy>)> {
    let Some(sandbox) = sandbox.filter(|sandbox| !sandbox.network) else { return Ok((env, None)) };
    let mut env = without_proxy_variables(env);
    let mut proxy = None;
    if matches!(sandbox.namespaces, Namespaces::Sessions { .. }) {
        proxy = Proxy::start(workspace.enclosure.network().await?, workspace, call).await?;
    }
    if let Some(proxy) = &proxy {
        env = proxy.set_variables(env)?;
    }
    Ok((env, proxy))
}

/// Gives a command of the edit mode `contained` what builds need, and returns its environment.
pub fn equip(
    sandbox: &mut Sandbox,
    env: Env,
    command: &str,
    folder: &Path,
    workspace: &Workspace,
) -> Result<Env> {
    if workspace.has_own_tmp
        && !folder.starts_with("/tmp")
        && !needs_machines_tmp(sandbox, command, workspace)
    {
        sandbox.tmp = Some(workspace.temp_dir.clone());
    }
    block_in_place(|| {
        package_settings::add_stand_ins(sandbox, &env, &workspace.scratch)
            .context("cannot copy the settings of package managers")?;
        let Some(project) = sandbox.writable.first().cloned() else { return Ok(env) };
        caches::provide(sandbox, env, &project, &workspace.scratch)
            .context("cannot prepare the project's package caches")
    })
}

fn needs_machines_tmp(sandbox: &Sandbox, command: &str, workspace: &Workspace) -> bool {
    let words =
        command.split(|letter: char| letter.is_whitespace() || "\"'`;:=|&<>()".contains(letter));
    let mut named = words.map(Path::new).filter(|path| path.starts_with("/tmp"));
    named.any(|path| workspace.in_own_tmp(path).is_none())
        || sandbox.writable.iter().any(|folder| folder.starts_with("/tmp"))
}
