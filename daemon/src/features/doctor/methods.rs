//! Checks everything that a turn depends on, and says how to fix what fails.

use std::sync::Arc;

use cxagent_core::config::Snapshot;
use cxagent_core::session::Result;
use cxagent_os::Env;
use cxagent_os::sandbox::{self, Support};
use cxagent_protocol::{Check, CheckResult, Diagnosis, RunDoctor, SandboxMode};
use cxagent_provider::{Concurrency, Model, ProviderConfig, ProviderKind};

use super::check::{failed, ok, warning};
use super::mcp_server;
use crate::daemon::Daemon;
use crate::features::mcp;
use crate::params::env_or_own;

/// Below this, the prompt and the tools leave little room for work.
const SMALLEST_WINDOW: u64 = 8192;

/// Each part of the daemon adds its checks here, in the order in which they are shown.
pub async fn doctor(daemon: Arc<Daemon>, request: RunDoctor) -> Result<Diagnosis> {
    let env = env_or_own(request.env)?;
    let snapshot = daemon.core.config();
    let mut checks = check_files(&daemon);
    checks.extend(check_database(&daemon));
    checks.extend(check_config(&snapshot));
    // One at a time, since local models may not fit in memory together.
    for instance in snapshot.config.providers.values() {
        checks.extend(check_instance(&daemon, instance, &env).await);
    }
    for server in mcp::check_mcp_servers(&daemon, &snapshot.config, request.cwd, env).await? {
        checks.extend(mcp_server::checks(server));
    }
    checks.push(check_sandbox(snapshot.config.sandbox.mode, sandbox::support()));
    Ok(Diagnosis { checks })
}

fn check_files(daemon: &Daemon) -> Vec<Check> {
    let fix = "Correct that, then run `cxagent daemon restart`.";
    let at_start = daemon.start_warnings.iter().map(|text| warning("start", text, fix));
    let rules = daemon
        .core
        .folders
        .all()
        .err()
        .map(|error| failed("rules", error.root_cause().to_string(), error.to_string()));
    at_start.chain(rules).collect()
}

fn check_database(daemon: &Daemon) -> Option<Check> {
    let error = tokio::task::block_in_place(|| daemon.sessions.store().check()).err()?;
    let result = CheckResult::Failed;
    let detail = error.to_string();
    Some(Check { name: "database".into(), result, detail, fix: None })
}

async fn check_instance(daemon: &Daemon, instance: &Arc<ProviderConfig>, env: &Env) -> Vec<Check> {
    let name = format!("provider {}", instance.name);
    if instance.kind == ProviderKind::Mock {
        return vec![ok(&name, "a scripted stand-in, so there is nothing to try")];
    }
    let model = match daemon.core.providers.try_out(instance.clone(), env).await {
        Ok(model) => model,
        Err(error) => return vec![failed(&name, error.cause, error.fix)],
    };
    let window = model.window().map(|tokens| format!(", and has a window of {tokens} tokens"));
    let works = ok(&name, format!("the model calls tools{}", window.unwrap_or_default()));
    let advice = model.warnings().into_iter().chain(window_advice(&model));
    let advice = advice.chain(slot_advice(&model)).map(|detail| Check {
        name: name.clone(),
        result: CheckResult::Warning,
        detail,
        fix: None,
    });
    std::iter::once(works).chain(advice).collect()
}

fn check_config(snapshot: &Snapshot) -> Vec<Check> {
    let path = snapshot.path.display();
    if !snapshot.exists {
        return vec![failed("config", format!("{path} doesn't exist"), "Run `cxagent setup`.")];
    }
    let meanwhile = if snapshot.usable { " Until then, the last good config is used." } else { "" };
    let fix = format!("Edit {path}.");
    let errors = snapshot.errors.iter().map(|text| failed("config", text, fix.clone() + meanwhile));
    let warnings = snapshot.warnings.iter().map(|text| warning("config", text, &fix));
    let mut checks: Vec<_> = errors.chain(warnings).collect();
    if snapshot.errors.is_empty() {
        checks.insert(0, ok("config", format!("{path} is valid")));
        if snapshot.provider(None).is_err() {
            let detail = "there are several providers, so every session must name one";
            checks.push(warning("config", detail, format!("Set defaultProvider in {path}.")));
        }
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
        Some(tokens) => (tokens < SMALLEST_WINDOW).then(|| {
            format!("A window of {tokens} tokens is small for an agent. Give it {SMALLEST_WINDOW} or more.")
        }),
    }
}

fn slot_advice(model: &Model) -> Option<String> {
    let config = model.config();
    let slots = model.slots().filter(|_| config.concurrency == Concurrency::Unlimited)?;
    Some(format!(
        "Requests are not limited to the server's slots ({slots}). Set providers.{}.maxConcurrentAgents to \"auto\".",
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
