//! Finds the ask rule that covers a call. It covers what a deny rule of the same text would refuse.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use cxagent_os::Env;

use super::file::FileCall;
use super::{command, connection};
use crate::access::Access;
use crate::boundary::Boundary;
use crate::command::{Command, Script};
use crate::network::Endpoint;
use crate::policy::Policy;
use crate::rule::{READ_FILE, Rule};

/// The policy has the ask rules in the place of its deny rules. Those without a pattern are left to
/// the caller.
pub async fn covering(
    policy: Policy,
    tool: &str,
    access: &Access,
    script: &Script,
    env: &Env,
) -> io::Result<Option<Rule>> {
    Ok(match access {
        Access::Free | Access::External => None,
        Access::Connect(endpoint) => connection::denial(&policy, endpoint).cloned(),
        Access::Web { url, .. } => {
            Endpoint::of_url(url).and_then(|to| connection::denial(&policy, &to).cloned())
        }
        Access::Read { path, .. } => {
            FileCall::new(tool, false, true).denial(&Boundary::for_reading(policy)?, path).cloned()
        }
        Access::Write { paths, shows_content } => {
            for_write(&Boundary::new(policy)?, tool, paths, *shows_content).cloned()
        }
        Access::Command { line, dir, .. } | Access::Input { lines: line, dir, .. } => {
            let boundary = Arc::new(Boundary::new(policy)?);
            let command = Command::analyse(script.clone(), line, dir, env, &boundary).await?;
            for_command(&boundary, &command)
        }
    })
}

fn for_write<'a>(
    boundary: &'a Boundary,
    tool: &str,
    paths: &[PathBuf],
    shows_content: bool,
) -> Option<&'a Rule> {
    let call = FileCall::new(tool, true, shows_content);
    let for_reading = |path| if shows_content { boundary.denial(READ_FILE, path) } else { None };
    paths.iter().find_map(|path| call.denial(boundary, path).or_else(|| for_reading(path)))
}

pub fn for_command(boundary: &Boundary, command: &Command) -> Option<Rule> {
    let forms = [command].into_iter().chain(command.foreseen.as_deref());
    for step in forms.flat_map(|form| form.steps.iter().chain(&form.nested)) {
        // A search that is too large to check names its folder, which no rule may match.
        let for_any_file = || boundary.policy.deny.iter().find(|rule| rule.covers(READ_FILE));
        let exposed = step.exposes.as_ref();
        let exposed =
            exposed.and_then(|path| boundary.denial(READ_FILE, path).or_else(for_any_file));
        if let Some(rule) = command::denial(boundary, step).or(exposed) {
            return Some(rule.clone());
        }
    }
    None
}
