//! What `/workflows`, `/automations` and `/plugins` share: listing, reading and approving.

use cxagent_protocol::*;

use super::{Invocation, columns, report};
use crate::script;
use crate::service::{Error, Result};

/// Whether a command is that of a kind of script which is not among `switched_on`.
pub fn is_switched_off(command: &str, switched_on: &[ScriptKind]) -> bool {
    let is_its = |kind: &&ScriptKind| command == format!("{kind}s");
    ScriptKind::ALL.iter().find(is_its).is_some_and(|kind| !switched_on.contains(kind))
}

pub async fn shared(invocation: Invocation, kind: ScriptKind) -> Result<CommandOutput> {
    let Invocation { service, session, argument, .. } = invocation;
    let cwd = session.cwd.clone();
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["list"] => {
            let listed = script::list(service, build!(ListScripts { kind, cwd })).await?;
            let none = || format!("There are no {kind}s; `/docs {kind}s` says how to write one.");
            let text = Some(columns(listed.scripts.iter().map(row))).filter(|it| !it.is_empty());
            report(text.unwrap_or_else(none), &listed)
        }
        ["show" | "approve", name] => {
            let request = build!(GetScript { kind, cwd, name: name.into() });
            let source = script::get(service, request).await?;
            report(shown(&source), &source)
        }
        ["approve", name, digest] => {
            let (name, digest) = (name.into(), digest.into());
            let request = build!(ApproveScript { kind, cwd, name, digest });
            let approved = script::approve(service, request).await?;
            report(format!("{} may run until it is edited.", approved.name), &approved)
        }
        _ => Err(Error::invalid(format!("/{kind}s can't do that; /help shows its forms"))),
    }
}

pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

pub fn row(info: &ScriptInfo) -> [String; 3] {
    let about = info.problem.as_ref().unwrap_or(&info.description);
    [info.name.clone(), script::standing(info), about.clone()]
}

fn shown(ScriptSource { info, files, .. }: &ScriptSource) -> String {
    let ScriptInfo { kind, name, digest, .. } = info;
    let files = files.iter().map(|file| format!("--- {}\n{}", file.name, file.text.trim_end()));
    let offer = (!info.approved && !digest.is_empty())
        .then(|| format!("To let exactly this run: /{kind}s approve {name} {digest:.12}"));
    files.chain(info.problem.clone()).chain(offer).collect::<Vec<_>>().join("\n\n")
}
