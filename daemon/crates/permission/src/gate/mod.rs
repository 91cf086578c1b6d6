//! The gate. [`judge`] gathers the facts, and all that follows is a pure function of them.

mod ask_rules;
mod command;
mod connection;
mod contained;
mod file;
mod input;
mod remote;
#[cfg(test)]
mod tests;
mod tidying;
mod verdict;

use std::io;
use std::sync::Arc;

use cxagent_os::Env;
use cxagent_protocol::Approver;

pub use self::contained::contained_grant;
use self::file::FileCall;
use self::verdict::{Finding, conclude, denied_by, only_reads};
pub use self::verdict::{Request, Verdict};
use crate::access::{Access, Grant};
use crate::boundary::Boundary;
use crate::command::{Command, Script, parse};
use crate::policy::Policy;
use crate::rule::{DOMAIN, Pattern, READ_FILE, RUN_SHELL, Rule, WRITE_FILE};

/// Decides whether a call may run, is refused, or needs an approval.
pub async fn judge(policy: Policy, tool: &str, access: &Access, env: &Env) -> Verdict {
    if let Some(why) = policy.blocker {
        return Verdict::Refused(why);
    }
    if let Some(rule) = total_denial(&policy, tool, access) {
        return Verdict::Refused(denied_by(rule));
    }
    let may_change = match access {
        Access::Write { paths, .. } => paths.iter().any(|path| policy.plan.as_ref() != Some(path)),
        Access::Connect(_) | Access::External | Access::Input { .. } => true,
        Access::Web { read_only, .. } => !read_only,
        Access::Read { .. } | Access::Command { .. } | Access::Free => false,
    };
    if policy.read_only && may_change {
        return Verdict::Refused(only_reads(&policy));
    }
    match decide(policy, tool, access, env).await {
        Ok(verdict) => verdict,
        Err(error) => Verdict::Refused(format!("The call can't be checked: {error}.")),
    }
}

/// Whether a rule covers a call, as widely as a deny rule would. A command that can't be analysed
/// counts as covered.
pub async fn covers(rule: Rule, policy: Policy, tool: &str, access: &Access, env: &Env) -> bool {
    let policy = Policy { deny: vec![rule], read_only: false, ..policy };
    let (Access::Command { line, dir, .. } | Access::Input { lines: line, dir, .. }) = access
    else {
        return matches!(judge(policy, tool, access, env).await, Verdict::Refused(_));
    };
    let Ok(boundary) = Boundary::new(policy).map(Arc::new) else { return true };
    let script = parse(line, dir, env).await;
    let Ok(command) = Command::analyse(script, line, dir, env, &boundary).await else {
        return true;
    };
    command.unclear.is_some()
        || matches!(command::examine(&boundary, &command, false), Finding::Denied(_))
}

async fn decide(mut policy: Policy, tool: &str, access: &Access, env: &Env) -> io::Result<Verdict> {
    let script = match access {
        Access::Command { line, dir, .. } | Access::Input { lines: line, dir, .. } => {
            parse(line, dir, env).await
        }
        _ => Script::default(),
    };
    if !policy.ask.is_empty() {
        let as_denials = Policy { deny: policy.ask.clone(), ..policy.clone() };
        let rule = match total_denial(&as_denials, tool, access) {
            Some(rule) => Some(rule.clone()),
            // Unboxed, a turn's future would nest deeper than the compiler allows.
            None => Box::pin(ask_rules::covering(as_denials, tool, access, &script, env)).await?,
        };
        if let Some(rule) = rule {
            policy.must_ask = Some(format!("The ask rule {rule} leaves this to a person."));
        }
    }
    let boundary = |policy| Boundary::new(policy).map(Arc::new);
    let verdict = match access {
        Access::Free => conclude(&policy, Finding::Passes(Approver::Boundary), Grant::plain),
        Access::Web { url, read_only } => remote::decide(&policy, tool, Some(url), *read_only),
        Access::External => remote::decide(&policy, tool, None, false),
        Access::Connect(endpoint) => connection::decide(&policy, endpoint),
        Access::Read { path, shows_content } => {
            let call = FileCall::new(tool, false, *shows_content);
            let boundary = Arc::new(Boundary::for_reading(policy)?);
            file::decide(&boundary, call, std::slice::from_ref(path))
        }
        Access::Write { paths, shows_content } => {
            let call = FileCall::new(tool, true, *shows_content);
            let mut boundary = Boundary::new(policy)?;
            if boundary.policy.is_contained() {
                contained::protect_git(&mut boundary, paths, env).await?;
            }
            file::decide(&Arc::new(boundary), call, paths)
        }
        Access::Input { lines, dir, confinement } => {
            let boundary = boundary(policy)?;
            let typed = Command::analyse(script, lines, dir, env, &boundary).await?;
            input::decide(&boundary, &typed, *confinement)
        }
        Access::Command { line, dir, outside_sandbox } => {
            let boundary = boundary(policy)?;
            let command = Command::analyse(script, line, dir, env, &boundary).await?;
            command::decide(&boundary, &command, *outside_sandbox)
        }
    };
    Ok(verdict)
}

/// Finds a deny rule without a pattern that names the tool or its kind of access. No analysis
/// of the call can get past it.
fn total_denial<'a>(policy: &'a Policy, tool: &str, access: &Access) -> Option<&'a Rule> {
    let general_name = match access {
        Access::Read { .. } => READ_FILE,
        Access::Write { .. } => WRITE_FILE,
        Access::Command { .. } | Access::Input { .. } => RUN_SHELL,
        Access::Connect(_) => DOMAIN,
        Access::Web { .. } | Access::External | Access::Free => tool,
    };
    policy.deny.iter().find(|rule| {
        matches!(rule.pattern(), Pattern::Any) && (rule.covers(tool) || rule.covers(general_name))
    })
}
