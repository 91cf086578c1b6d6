//! The tools `write_file` and `replace_in_file`, which differ only in their [`Change`].

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::session::Proposal;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Kind, Prepared, PreparedCall, ToolEffect, ToolError,
    ToolFlags, ToolResult, Workspace, line_cap, off_thread, optional, required,
};
use cxagent_permission::Access;

use super::amend::Proposed;
use super::change::Change;
use super::changed::Changed;
use super::commit::{Write, commit};
use super::locked_file::{self, LockedFile};
use super::replace::Replacement;
use super::{diff, hidden_keys};
use crate::features::files::target::Target;
use crate::features::files::{file, near_name};

pub const WRITE: BuiltIn = BuiltIn {
    name: "write_file",
    description: include_str!("../prompts/write_file.md"),
    parameters: &[required("path"), required("content")],
    flags: ToolFlags::WRITES_FILES,
    prepare: |arguments, workspace| {
        prepare(arguments, workspace, Change::Write(arguments.text("content").into()))
    },
};

pub const REPLACE: BuiltIn = BuiltIn {
    name: "replace_in_file",
    description: include_str!("../prompts/replace_in_file.md"),
    parameters: &[
        required("path"),
        required("pattern"),
        required("replacement"),
        optional("all", Kind::Flag),
    ],
    flags: ToolFlags::WRITES_FILES,
    prepare: |arguments, workspace| {
        let pattern = arguments.text("pattern");
        let text = arguments.text("replacement");
        let replacement = Replacement::new(pattern, text, arguments.flag("all"))?;
        prepare(arguments, workspace, Change::Replace(replacement))
    },
};

fn prepare(arguments: &Arguments, workspace: &Workspace, change: Change) -> Prepared {
    Ok(Box::new(Edit {
        target: Target::for_writing(arguments.text("path"), workspace)?,
        change: Arc::new(change),
        excerpt_cap: line_cap(workspace.output_cap),
        was_previewed: false,
        previewed_hash: None,
        proposed: None,
    }))
}

#[derive(Clone)]
struct Edit {
    target: Target,
    change: Arc<Change>,
    /// The most bytes of the file that a result shows.
    excerpt_cap: usize,
    was_previewed: bool,
    /// The hash of the content that the preview was made from, if there was a file.
    previewed_hash: Option<String>,
    proposed: Option<Arc<Proposed>>,
}

#[derive(Default)]
struct Preview {
    content_hash: Option<String>,
    diff: Option<String>,
    proposed: Option<Proposed>,
}

#[async_trait]
impl PreparedCall for Edit {
    fn summary(&self) -> String {
        match *self.change {
            Change::Write(_) => format!("Write {}", self.target),
            Change::Replace(_) => format!("Edit {}", self.target),
        }
    }

    fn access(&self) -> Access {
        // A replacement that misses shows the text that comes nearest.
        let shows_content = matches!(*self.change, Change::Replace(_));
        Access::Write { paths: vec![self.target.real.clone()], shows_content }
    }

    async fn preview(&mut self, is_from_model: bool) -> Option<String> {
        let edit = self.clone();
        let preview = tokio::task::spawn_blocking(move || edit.make_preview(is_from_model)).await;
        let preview = preview.unwrap_or_default();
        self.was_previewed = true;
        self.previewed_hash = preview.content_hash;
        self.proposed = preview.proposed.map(Arc::new);
        preview.diff
    }

    fn proposal(&self) -> Option<Proposal> {
        Some(self.proposed.as_ref()?.proposal.clone())
    }

    async fn run(mut self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        if (call.grant.hides)(&self.target.real) {
            self.excerpt_cap = 0;
        }
        let workspace = workspace.clone();
        // A cancel waits for this, since the model must learn whether the file was changed.
        off_thread(move || self.write(&workspace, &call)).await
    }
}

impl Edit {
    /// Errors are dropped here, since what can't be previewed fails again in `run`, which says why.
    fn make_preview(&self, is_from_model: bool) -> Preview {
        let Ok(old) = locked_file::load(&self.target) else { return Preview::default() };
        let old = old.as_deref();
        let changed = self.change.apply(&self.target, old, self.excerpt_cap, is_from_model).ok();
        let new = changed.as_ref().map(|changed| changed.content.as_slice());
        Preview {
            content_hash: old.map(file::content_hash),
            diff: new.map(|new| diff::unified(&self.target, old, new)),
            proposed: new.and_then(|new| Proposed::new(&self.target, old, new)),
        }
    }

    fn write(&self, workspace: &Workspace, call: &CallContext) -> Result<ToolResult, ToolError> {
        if let Some(proposed) = &self.proposed
            && let Some(result) = proposed.write_if_amended(workspace, call)?
        {
            return Ok(result);
        }
        let target = &self.target;
        let file = LockedFile::open(target)?;
        let hash = file.content_hash();
        if self.was_previewed && self.previewed_hash.as_deref() != hash {
            return Err(ToolError::new(format!(
                "{target} changed while the approval waited, so nothing was written. Read it again."
            )));
        }
        let seen_hash = call.seen_hashes.get(&target.real).map(String::as_str);
        let is_stale = seen_hash.is_some() && hash.is_some() && seen_hash != hash;
        let is_whole_file = matches!(*self.change, Change::Write(_));
        if is_stale && is_whole_file {
            return Err(ToolError::new(format!(
                "{target} has changed since you read it, so nothing was written. Read it again."
            )));
        }

        let changed =
            self.change.apply(target, file.content(), self.excerpt_cap, call.is_from_model);
        let Changed { content, report } = changed.map_err(|error| match hash {
            None if !is_whole_file => near_name::add_to(error, target, call),
            _ => hidden_keys::explain(&workspace.keys, error),
        })?;
        if file.content() == Some(content.as_slice()) {
            let text = format!("{target} already has this content. Nothing changed.");
            let mut result = ToolResult::text(text);
            if is_whole_file && let Some(hash) = hash {
                result.effects.push(self.seen(hash.to_owned()));
            }
            return Ok(result);
        }
        let has_content = file.content().is_some_and(|old| !old.is_empty());
        let is_unread = call.is_from_model && seen_hash.is_none() && has_content;
        if is_unread && is_whole_file {
            return Err(ToolError::new(format!(
                "{target} exists and you have not read it, so nothing was written. Read it first."
            )));
        }

        let write = Write { file: &file, new: Some(&content), moved_from: None };
        let effects = commit(&[write], workspace, call)?;
        let mut result = ToolResult { effects, ..ToolResult::text(report) };
        // A replacement in a stale or unread file loses nothing, but the model still hasn't seen
        // the rest of that file.
        if is_stale {
            result.text += "\nThe file has other changes since you read it. Read it again.";
        } else if !is_unread {
            result.effects.push(self.seen(file::content_hash(&content)));
        }
        Ok(result)
    }

    fn seen(&self, content_hash: String) -> ToolEffect {
        ToolEffect::FileSeen { path: self.target.real.clone(), content_hash }
    }
}
