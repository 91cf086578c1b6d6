//! The commands about the session's folder.

use cxagent_protocol::{CommandOutput, build};
use serde_json::json;

use super::{Invocation, report};
use crate::agent::instructions;
use crate::permission::repository_root;
use crate::process::{Captured, git};
use crate::service::{Error, Result};
use crate::session::Handle;

const MAX_DIFF: usize = 1024 * 1024;
const MAX_NAMES: usize = 16 * 1024;

pub async fn diff(Invocation { session, argument, .. }: Invocation) -> Result<CommandOutput> {
    if repository_root(&session.cwd).is_none() {
        return Err(Error::invalid(format!(
            "{} is not in a git repository",
            session.cwd.display()
        )));
    }
    let is_staged = ["--staged", "--cached"].contains(&argument.as_str());
    let only: &[&str] = match argument.as_str() {
        "" => &[],
        _ if is_staged => &["--staged"],
        flag if flag.starts_with('-') => {
            return Err(Error::invalid("use /diff, /diff --staged or /diff PATH"));
        }
        path => &["--", path],
    };
    let changes = run_git(&session, &[&["diff", "--no-color"], only].concat(), MAX_DIFF).await?;
    let diff = String::from_utf8_lossy(&changes.stdout);
    let mut text =
        if diff.is_empty() { "No tracked file has changes.\n".into() } else { diff.to_string() };
    if changes.dropped > 0 {
        text += &format!(
            "\n[The diff is cut here: {} more bytes. Name a path to see less.]\n",
            changes.dropped
        );
    }
    let mut untracked = Vec::new();
    if !is_staged {
        let query =
            [&["ls-files", "-z", "--others", "--exclude-standard", "--directory"], only].concat();
        let listed = run_git(&session, &query, MAX_NAMES).await?;
        untracked.extend(
            String::from_utf8_lossy(&listed.stdout).split_terminator('\0').map(String::from),
        );
        text.extend(untracked.iter().map(|path| format!("Untracked: {path}\n")));
        if listed.dropped > 0 {
            text += "[The list of untracked files is cut here.]";
        }
    }
    report(
        text.trim_end(),
        &json!({ "diff": diff, "untracked": untracked, "cut": changes.dropped > 0 }),
    )
}

async fn run_git(session: &Handle, args: &[&str], limit: usize) -> Result<Captured> {
    let ran = git(&session.cwd, &session.env(), args, limit).await;
    let ran = ran.map_err(|error| Error::invalid(format!("{error:#}")))?;
    match ran.status.success() {
        true => Ok(ran),
        false => Err(Error::invalid(format!(
            "git failed: {}",
            String::from_utf8_lossy(&ran.stderr).trim()
        ))),
    }
}

/// `CLAUDE.md` belongs to another agent, so a project that has only that gets a file of our own.
pub async fn init(invocation: Invocation) -> Result<CommandOutput> {
    let cwd = &invocation.session.cwd;
    let governing =
        instructions::governing(&invocation.scope())?.filter(|path| !path.ends_with("CLAUDE.md"));
    let path = governing.unwrap_or_else(|| cwd.join(instructions::OWN_NAME));
    let path = path.strip_prefix(cwd).unwrap_or(&path).display();
    let text = format!(include_str!("init.md"), path = path);
    let turn_id = Some(invocation.start_turn(text).await?);
    Ok(build!(CommandOutput { text: format!("Writing {path}."), turn_id }))
}
