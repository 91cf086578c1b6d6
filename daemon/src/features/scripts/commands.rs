//! What `/workflows`, `/automations` and `/plugins` share: listing, reading and approving.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{
    ApproveScript, CommandOutput, GetScript, ListScripts, ScriptInfo, ScriptKind, ScriptSource,
};

use super::{format, methods};
use crate::invocation::{Invocation, columns, report};

/// Whether a command is that of a kind of script which is not among `switched_on`.
pub fn is_switched_off(command: &str, switched_on: &[ScriptKind]) -> bool {
    let is_its = |kind: &&ScriptKind| command == format!("{kind}s");
    ScriptKind::ALL.iter().find(is_its).is_some_and(|kind| !switched_on.contains(kind))
}

pub async fn shared(invocation: Invocation, kind: ScriptKind) -> Result<CommandOutput> {
    let Invocation { daemon, session, argument, .. } = invocation;
    let cwd = session.cwd();
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["list"] => {
            let listed = methods::list(daemon, ListScripts { kind, cwd }).await?;
            let none = || format!("There are no {kind}s; `/docs {kind}s` says how to write one.");
            let text = Some(columns(listed.scripts.iter().map(row))).filter(|it| !it.is_empty());
            report(text.unwrap_or_else(none), &listed)
        }
        ["show" | "approve", name] => {
            let request = GetScript { kind, cwd, name: name.into() };
            let source = methods::get(daemon, request).await?;
            report(shown(&source), &source)
        }
        ["approve", name, digest] => {
            let name = name.into();
            let digest = digest.into();
            let request = ApproveScript { kind, cwd, name, digest };
            let approved = methods::approve(daemon, request).await?;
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
    [info.name.clone(), format::standing(info), about.clone()]
}

fn shown(ScriptSource { info, files, .. }: &ScriptSource) -> String {
    let ScriptInfo { kind, name, digest, .. } = info;
    let files = files.iter().map(|file| format!("--- {}\n{}", file.name, file.text.trim_end()));
    let offer = (!info.approved && !digest.is_empty())
        .then(|| format!("To let exactly this run: /{kind}s approve {name} {digest:.12}"));
    files.chain(info.problem.clone()).chain(offer).collect::<Vec<_>>().join("\n\n")
}
