//! What `/workflows`, `/automations` and `/plugins` share: `list`, `show` and `approve`.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{CommandOutput, ScriptInfo, ScriptKind, ScriptSource};

use super::format::row;
use super::review::{self, ScriptChecker};
use crate::invocation::{Invocation, columns, report};
use crate::params::real_folder;

/// Runs a subcommand that every kind of script has.
pub async fn run_shared(
    invocation: Invocation,
    checker: &dyn ScriptChecker,
) -> Result<CommandOutput> {
    let kind = checker.kind();
    let core = &invocation.daemon.core;
    let cwd = real_folder(&invocation.session.cwd())?;
    let words: Vec<&str> = invocation.argument.split_whitespace().collect();
    match words[..] {
        [] | ["list"] => {
            let list = review::list(core, checker, &cwd).await?;
            let text = if list.scripts.is_empty() {
                format!("There are no {kind}s; `/docs {kind}s` says how to write one.")
            } else {
                columns(list.scripts.iter().map(row))
            };
            report(text, &list)
        }
        ["show" | "approve", name] => {
            let source = review::get(core, checker, &cwd, name).await?;
            report(source_text(&source), &source)
        }
        ["approve", name, digest] => {
            let approved = review::approve(core, checker, &cwd, name, digest).await?;
            report(format!("{} may run until it is edited.", approved.name), &approved)
        }
        _ => Err(Error::invalid(format!("/{kind}s can't do that; /help shows its forms"))),
    }
}

/// Whether a slash command belongs to a kind of script that is not among `switched_on`.
pub fn is_switched_off(command: &str, switched_on: &[ScriptKind]) -> bool {
    ScriptKind::ALL.iter().any(|kind| command == format!("{kind}s") && !switched_on.contains(kind))
}

pub fn split_first_word(text: &str) -> (&str, &str) {
    match text.split_once(char::is_whitespace) {
        Some((word, rest)) => (word, rest.trim()),
        None => (text, ""),
    }
}

fn source_text(source: &ScriptSource) -> String {
    let ScriptInfo { kind, name, digest, approved, problem, .. } = &source.info;
    let mut paragraphs = Vec::new();
    for file in &source.files {
        paragraphs.push(format!("--- {}\n{}", file.name, file.text.trim_end()));
    }
    if let Some(problem) = problem {
        paragraphs.push(problem.clone());
    }
    if !approved && !digest.is_empty() {
        paragraphs.push(format!("To let exactly this run: /{kind}s approve {name} {digest:.12}"));
    }
    paragraphs.join("\n\n")
}
