//! Lets a person replace the text that an edit of one file would write.

use cxagent_core::session::{Amendment, Proposal};
use cxagent_core::tool::{CallContext, ToolEffect, ToolError, ToolResult, Workspace, cap};

use super::commit::{Write, commit};
use super::locked_file::LockedFile;
use super::{change, diff, utf16};
use crate::features::files::file;
use crate::features::files::target::Target;

/// An edit that a person is asked about.
pub struct Proposed {
    target: Target,
    pub proposal: Proposal,
}

impl Proposed {
    /// Gives nothing if a content can't be shown as text without loss.
    pub fn new(target: &Target, old: Option<&[u8]>, new: &[u8]) -> Option<Self> {
        let before = match old {
            Some(old) => Some(exact_text(target, old)?),
            None => None,
        };
        let after = exact_text(target, new)?;
        let proposal = Proposal { before, after, amendment: Default::default() };
        Some(Self { target: target.clone(), proposal })
    }

    /// Writes the person's text as the agent's edit, if the answer had one. This blocks the thread.
    pub fn write_if_amended(
        &self,
        workspace: &Workspace,
        call: &CallContext,
    ) -> Result<Option<ToolResult>, ToolError> {
        let Some(amendment) = self.proposal.amendment.get() else { return Ok(None) };
        let target = &self.target;
        let file = LockedFile::open(target)?;
        let text_now = file.content().map(|content| exact_text(target, content));
        if text_now != self.proposal.before.clone().map(Some) {
            return Err(ToolError::new(format!(
                "{target} changed while the approval waited, so nothing was written. Read it again."
            )));
        }
        let old = file.content().unwrap_or_default();
        let new = utf16::from_utf8(amendment.content.clone().into(), old);
        let mut effects = Vec::new();
        if file.content() != Some(&new) {
            let write = Write { file: &file, new: Some(&new), moved_from: None };
            effects = commit(&[write], workspace, call)?;
        }
        let report = self.report(amendment, call);
        // The difference tells the model the new content only if it knew the old, and gets all of it.
        let seen_hash = call.seen_hashes.get(&target.real).map(String::as_str);
        if (old.is_empty() || seen_hash == file.content_hash())
            && report.len() <= workspace.output_cap
        {
            let content_hash = file::content_hash(&new);
            effects.push(ToolEffect::FileSeen { path: target.real.clone(), content_hash });
        }
        Ok(Some(ToolResult { effects, ..ToolResult::text(cap(report, workspace, &call.id)) }))
    }

    fn report(&self, amendment: &Amendment, call: &CallContext) -> String {
        let Self { target, proposal } = self;
        let is_changed = amendment.content != proposal.after;
        let mut report = if is_changed {
            format!("The user changed your edit, and {target} has their version. Keep it.")
        } else {
            format!("Wrote {target}.")
        };
        if let Some(reason) = &amendment.reason {
            report += &format!("\nThe user says: {reason}");
        }
        if is_changed && !(call.grant.hides)(&target.real) {
            let proposed = Some(proposal.after.as_bytes());
            report += "\nFrom your version to theirs:\n";
            report += &diff::unified(target, proposed, amendment.content.as_bytes());
        }
        report
    }
}

fn exact_text(target: &Target, content: &[u8]) -> Option<String> {
    String::from_utf8(change::text_of(target, content).ok()?.into_owned()).ok()
}
