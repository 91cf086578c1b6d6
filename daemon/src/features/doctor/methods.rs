//! Checks everything that a turn depends on, and says how to fix what fails.

use std::sync::Arc;

use cxagent_core::config::{Config, Snapshot};
use cxagent_core::session::Result;
use cxagent_os::Env;
use cxagent_os::sandbox::{self, Limits, Obstacle, Support};
use cxagent_protocol::{Check, CheckResult, Diagnosis, RunDoctor, SandboxMode};
use cxagent_provider::{Concurrency, Model, ProviderConfig, ProviderKind};

use super::check::{failed, ok, warning, without_fix};
use super::{mcp_server, project};
use crate::daemon::Daemon;
use crate::features::mcp;
use crate::params::{env_or_own, real_folder};

/// Below this, the prompt and the tools leave little room for work.
const MIN_WINDOW_TOKENS: u64 = 8192;

/// Runs the checks in the order in which they are shown.
pub async fn doctor(daemon: Arc<Daemon>, request: RunDoctor) -> Result<Diagnosis> {
    let env = env_or_own(request.env)?;
    let mut snapshot = daemon.core.config();
    let mut checks = check_files(&daemon);
    checks.extend(check_config(&snapshot));
    if let Some(cwd) = &request.cwd {
        let review = daemon.core.projects.review(snapshot, &real_folder(cwd)?);
        checks.extend(project::checks(&review));
        snapshot = review.snapshot.clone();
    }
    // Providers are tried one at a time, since local models may not fit in memory together.
    for provider in snapshot.config.providers.values() {
        checks.extend(check_provider(&daemon, provider, &env).await);
    }
    for server in mcp::check_mcp_servers(&daemon, &snapshot.config, request.cwd, env).await? {
        checks.extend(mcp_server::checks(server));
    }
    checks.push(check_sandbox(snapshot.config.sandbox.mode, sandbox::support()));
    checks.extend(check_containment(&snapshot.config));
    Ok(Diagnosis { checks })
}

fn check_files(daemon: &Daemon) -> Vec<Check> {
    let mut checks = Vec::new();
    for text in &daemon.start_warnings {
        checks.push(warning("start", text, "Correct that, then run `cxagent daemon restart`."));
    }
    if let Err(error) = daemon.core.folders.all() {
        // The error's outermost context says what to do.
        checks.push(failed("rules", error.root_cause().to_string(), error.to_string()));
    }
    if let Err(error) = tokio::task::block_in_place(|| daemon.sessions.store().check()) {
        checks.push(without_fix(CheckResult::Failed, "database", error.to_string()));
    }
    checks
}

async fn check_provider(daemon: &Daemon, provider: &Arc<ProviderConfig>, env: &Env) -> Vec<Check> {
    let name = format!("provider {}", provider.name);
    if provider.kind == ProviderKind::Mock {
        return vec![ok(&name, "a scripted stand-in, so there is nothing to try")];
    }
    let model = match daemon.core.providers.try_out(provider.clone(), env).await {
        Ok(model) => model,
        Err(error) => return vec![failed(&name, error.cause, error.fix)],
    };
    let mut detail = "the model calls tools".to_owned();
    if let Some(tokens) = model.window() {
        detail += &format!(", and has a window of {tokens} tokens");
    }
    let mut checks = vec![ok(&name, detail)];
    for text in model.warnings() {
        checks.push(without_fix(CheckResult::Warning, &name, text));
    }
    if let Some(advice) = window_advice(&model) {
        checks.push(without_fix(CheckResult::Warning, &name, advice));
    }
    if let Some(advice) = slot_advice(&model) {
        checks.push(without_fix(CheckResult::Warning, &name, advice));
    }
    checks
}

fn check_config(snapshot: &Snapshot) -> Vec<Check> {
    let path = snapshot.path.display();
    if !snapshot.exists {
        return vec![failed("config", format!("{path} doesn't exist"), "Run `cxagent setup`.")];
    }
    let meanwhile = if snapshot.usable { " Until then, the last good config is used." } else { "" };
    let fix = format!("Edit {path}.");
    let mut checks = Vec::new();
    if snapshot.errors.is_empty() {
        checks.push(ok("config", format!("{path} is valid")));
    }
    for text in &snapshot.errors {
        checks.push(failed("config", text, format!("{fix}{meanwhile}")));
    }
    for text in &snapshot.warnings {
        checks.push(warning("config", text, &fix));
    }
    if snapshot.errors.is_empty() && snapshot.provider(None).is_err() {
        let detail = "there are several providers, so every session must name one";
        checks.push(warning("config", detail, format!("Set defaultProvider in {path}.")));
    }
    checks
}

pub fn window_advice(model: &Model) -> Option<String> {
    match model.window() {
        None => Some(
            "The server doesn't tell the model's window, so compaction can't go by it. \
             Set the instance's contextWindow."
                .into(),
        ),
        Some(tokens) if tokens < MIN_WINDOW_TOKENS => Some(format!(
            "A window of {tokens} tokens is small for an agent. Give it {MIN_WINDOW_TOKENS} or more."
        )),
        Some(_) => None,
    }
}

fn slot_advice(model: &Model) -> Option<String> {
    let config = model.config();
    if config.concurrency != Concurrency::Unlimited {
        return None;
    }
    let slots = model.slots()?;
    Some(format!(
        "Requests are not limited to the server's slots ({slots}). \
         Set providers.{}.maxConcurrentAgents to \"auto\".",
        config.name
    ))
}

fn check_sandbox(mode: SandboxMode, support: Support) -> Check {
    let gaps = support.gaps().join("\n");
    let fix = "Use a kernel or a container that allows Landlock and seccomp";
    match mode {
        SandboxMode::Off => ok("sandbox", "switched off by sandbox.mode"),
        _ if support.is_enforced() => {
            let enforced = format!("enforced by Landlock {} and seccomp\n{gaps}", support.landlock);
            ok("sandbox", enforced.trim_end())
        }
        SandboxMode::Always => failed(
            "sandbox",
            format!("{gaps} So no command can run."),
            format!("{fix}, or change sandbox.mode."),
        ),
        _ => warning("sandbox", format!("{gaps} Commands run without it."), format!("{fix}.")),
    }
}

/// Tries what the edit mode `contained` needs of the kernel.
fn check_containment(config: &Config) -> Option<Check> {
    const NAME: &str = "containment";
    if config.sandbox.mode == SandboxMode::Off {
        return None;
    }
    let Limits { processes, memory_mib } = config.sandbox.limits;
    Some(match sandbox::containment() {
        Ok(()) => ok(
            NAME,
            format!(
                "namespaces work; a command may have {processes} processes and {memory_mib} MiB"
            ),
        ),
        Err(_) if config.sandbox.in_container => {
            ok(NAME, "left to the container by sandbox.boundary")
        }
        Err(Obstacle { reason, fix }) => {
            warning(NAME, format!("{reason} So commands ask in the edit mode contained."), fix)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_sandbox_is_as_bad_as_the_mode_makes_it() {
        for (mode, landlock, result, detail) in [
            (SandboxMode::Always, 0, CheckResult::Failed, "no command can run"),
            (SandboxMode::Unreviewed, 0, CheckResult::Warning, "Linux 5.13"),
            (SandboxMode::Off, 0, CheckResult::Ok, "switched off"),
            (SandboxMode::Always, 2, CheckResult::Ok, "truncate files"),
        ] {
            let check = check_sandbox(mode, Support { landlock, seccomp: true });
            assert_eq!(check.result, result);
            assert!(check.detail.contains(detail), "{}", check.detail);
        }
    }
}
