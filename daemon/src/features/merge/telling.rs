//! Puts the result of a merge into words, for the user and for the agent that is to mend it.

use std::path::PathBuf;

use cxagent_core::session::PrivateEntry;
use cxagent_protocol::{CheckFinished, MergeOutcome, Merged};

use super::attempt::{Findings, Plan, Verdict};

const MAX_NAMED_FILES: usize = 20;

pub fn describe(plan: &Plan, verdict: &anyhow::Result<Verdict>, findings: Findings) -> Merged {
    let Plan { worktree, into, .. } = plan;
    let branch = &worktree.branch;
    let mut merged = Merged { into: into.clone(), check: findings.check, ..Merged::default() };
    let (outcome, text) = match verdict {
        Ok(Verdict::Merged { commit, size }) => {
            merged.commit = Some(commit.clone());
            (MergeOutcome::Merged, format!("Merged {branch} into {into} as {commit:.7}: {size}."))
        }
        Ok(Verdict::UpToDate) => (
            MergeOutcome::UpToDate,
            format!("There is nothing to merge: {into} already has all the work of {branch}."),
        ),
        Ok(verdict @ (Verdict::Conflict(files) | Verdict::Unsettled(files))) => {
            // JSON has no form for a path that is not UTF-8.
            merged.conflicts = files.iter().map(|file| file.display().to_string().into()).collect();
            let (files, path) = (list(files), worktree.path.display());
            let text = match verdict {
                Verdict::Conflict(_) => format!(
                    "Nothing was merged. {branch} and {into} conflict in:{files}\n\
                     With --resolve, the agent settles that in its worktree."
                ),
                _ => format!(
                    "Nothing was merged. {path} still has conflicts in:{files}\n\
                     Edit them there and merge again, or let the agent try with --resolve."
                ),
            };
            (MergeOutcome::Conflict, text)
        }
        Ok(Verdict::CheckFailed) => {
            let command = plan.until.as_ref().map_or("", |until| &until.command);
            let text = format!(
                "Nothing was merged. The check `{command}` fails on the result of merging into \
                 {into}.\nWith --resolve, the agent mends that in its worktree."
            );
            (MergeOutcome::CheckFailed, text)
        }
        Err(error) => (MergeOutcome::Failed, format!("Nothing was merged. {error:#}")),
    };
    merged.outcome = outcome;
    merged.text = text;
    if merged.is_merged() && !findings.left.is_empty() {
        let left = findings.left.iter().map(|(name, why)| format!("{} ({why})", name.display()));
        let left = Vec::from_iter(left.map(PathBuf::from));
        merged.text += &format!("\nNot committed:{}", list(&left));
    }
    for remark in findings.remarks {
        merged.text += &format!("\n{remark}");
    }
    merged
}

/// Gives each of the first names a line of its own.
pub fn list(names: &[PathBuf]) -> String {
    let mut text = String::new();
    for name in names.iter().take(MAX_NAMED_FILES) {
        text += &format!("\n  {}", name.to_string_lossy().replace(char::is_control, "?"));
    }
    if names.len() > MAX_NAMED_FILES {
        text += &format!("\n  and {} more", names.len() - MAX_NAMED_FILES);
    }
    text
}

pub fn ask_to_resolve(plan: &Plan, files: &[PathBuf]) -> String {
    let paths = Vec::from_iter(files.iter().map(|name| plan.worktree.path.join(name)));
    format!(include_str!("prompts/resolve.md"), into = plan.into, files = list(&paths))
}

pub fn ask_to_mend(plan: &Plan, check: &CheckFinished) -> String {
    let output = PrivateEntry::untrusted(&check.output);
    let command = &check.command;
    format!(include_str!("prompts/mend.md"), into = plan.into, command = command, output = output)
}
