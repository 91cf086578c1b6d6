//! `write_file` and `replace_in_file`. They differ only in how they arrive at the new content.

mod attributes;
mod create;
mod diff;
mod disk;
mod excerpt;
mod indentation;
mod loose;
mod replace;
#[cfg(test)]
mod tests;
mod view;
mod wide;

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::session::FileEdit;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Kind, Prepared, PreparedCall, ToolEffect, ToolFlags,
    ToolResult, Workspace, line_cap, off_thread, optional, required,
};
use cxagent_permission::Access;

pub use self::disk::{Lock, replace};
use self::replace::{Applied, Replacement};
use self::view::View;
use super::file;
use super::file::MAX_LOADED;
use super::target::Target;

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

const TOO_LARGE: &str = "An edit is limited to files of 10 MiB.";

fn prepare(arguments: &Arguments, workspace: &Workspace, change: Change) -> Prepared {
    let path = arguments.text("path");
    if path.is_empty() || path.ends_with('/') {
        return Err("`path` must name a file, such as src/main.py.".into());
    }
    let target = Target::new(path, workspace)?;
    if !target.is_recordable() {
        return Err(format!(
            "{target} has a path that is not UTF-8, so an edit could not be recorded or undone. \
             Ask the user to rename it."
        )
        .into());
    }
    if workspace.unsaved.contains(&target.real) {
        return Err(format!(
            "{target} has unsaved changes in the user's editor, so it can't be edited in this \
             turn. Tell the user what to change, or ask them to save it."
        )
        .into());
    }
    let excerpt_cap = line_cap(workspace.output_cap);
    Ok(Box::new(Edit { target, change: Arc::new(change), excerpt_cap, previewed: None }))
}

#[derive(Clone)]
struct Edit {
    target: Target,
    change: Arc<Change>,
    /// The most bytes of the file that a result shows.
    excerpt_cap: usize,
    previewed: Option<Version>,
}

enum Change {
    Write(String),
    Replace(Replacement),
}

/// A file's stamp, or `None` for no file.
type Version = Option<String>;

#[async_trait]
impl PreparedCall for Edit {
    fn summary(&self) -> String {
        match *self.change {
            Change::Write(_) => format!("Write {}", self.target),
            Change::Replace(_) => format!("Edit {}", self.target),
        }
    }

    fn access(&self) -> Access {
        // A replacement that misses shows the text around the nearest match.
        let shows_content = matches!(*self.change, Change::Replace(_));
        Access::Write { paths: vec![self.target.real.clone()], shows_content }
    }

    async fn preview(&mut self, _workspace: &Workspace) -> Option<String> {
        let edit = self.clone();
        let look = tokio::task::spawn_blocking(move || {
            let old = edit.load().ok()?;
            let new = edit.apply(old.as_deref()).ok();
            let diff = new.map(|(new, _)| diff::unified(&edit.target, old.as_deref(), &new));
            Some((old.as_deref().map(file::content_hash), diff))
        });
        // What can't be previewed fails again in `run`, which says why.
        let (version, diff) = look.await.ok().flatten().unwrap_or_default();
        self.previewed = Some(version);
        diff
    }

    async fn run(mut self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        if (call.grant.hides)(&self.target.real) {
            self.excerpt_cap = 0;
        }
        let umask = workspace.env.attributes().map(|attributes| attributes.umask);
        // A cancel waits for this, since the model must learn whether the file was changed.
        off_thread(move || Ok(self.commit(&call, umask)?)).await
    }
}

impl Edit {
    fn commit(&self, call: &CallContext, umask: Option<u32>) -> Result<ToolResult, String> {
        let target = &self.target;
        let _lock = disk::Lock::acquire(&target.real);
        target.verify()?;
        let old = self.load()?;
        let version = old.as_deref().map(file::content_hash);
        if self.previewed.as_ref().is_some_and(|previewed| *previewed != version) {
            return Err(format!(
                "{target} changed while the approval waited, so nothing was written. Read it again."
            ));
        }
        let last_hash = call.seen_hashes.get(&target.real).cloned();
        let seen = |content_hash| ToolEffect::FileSeen { path: target.real.clone(), content_hash };
        let is_stale = last_hash.is_some() && version.is_some() && last_hash != version;
        let is_write = matches!(*self.change, Change::Write(_));
        if is_stale && is_write {
            return Err(format!(
                "{target} has changed since you read it, so nothing was written. Read it again."
            ));
        }

        let (new, mut text) = self.apply(old.as_deref())?;
        let has_content = old.as_ref().is_some_and(|old| !old.is_empty());
        let is_unread = call.is_from_model && last_hash.is_none() && has_content;
        if old.as_ref() == Some(&new) {
            let text = format!("{target} already has this content. Nothing changed.");
            let effects = version.filter(|_| is_write).map(seen).into_iter().collect();
            return Ok(ToolResult { effects, ..ToolResult::text(text) });
        }
        if is_unread && is_write {
            return Err(format!(
                "{target} exists and you have not read it, so nothing was written. Read it first."
            ));
        }
        if call.cancel.is_cancelled() {
            return Err("Cancelled. Nothing was written.".into());
        }
        let mut stamp = Some(self.save(call, old.as_deref(), version, &new, umask)?);
        if is_stale || is_unread {
            // A replacement loses nothing, but the agent still hasn't seen the rest of the file.
            stamp.clone_from(&last_hash);
        }
        if is_stale {
            text += "\nThe file has other changes since you read it. Read it again.";
        }
        let diff = diff::unified(target, old.as_deref(), &new);
        let mut effects = vec![ToolEffect::FileChanged { path: target.real.clone(), diff }];
        effects.extend(stamp.map(seen));
        Ok(ToolResult { effects, ..ToolResult::text(text) })
    }

    /// Gives the new stamp. The old content is stored first, so that no crash can lose it.
    fn save(
        &self,
        call: &CallContext,
        old: Option<&[u8]>,
        before: Version,
        new: &[u8],
        umask: Option<u32>,
    ) -> Result<String, String> {
        let path = &self.target.real;
        let stamp = file::content_hash(new);
        let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists());
        let new_folders = missing.map(Into::into).collect();
        let after = stamp.clone();
        call.host.checkpoint(
            FileEdit { path: path.clone(), before, after, new_folders, blob: None },
            old,
        )?;
        let written = match old {
            Some(old) => disk::replace(path, old, new),
            None => create::create(path, new, umask),
        };
        written.map_err(|error| self.target.cannot("write", &error))?;
        Ok(stamp)
    }

    /// `None` if there is no such file.
    fn load(&self) -> Result<Option<Vec<u8>>, String> {
        match file::open(&self.target.real).and_then(|opened| file::load(&opened)) {
            Ok(content) if content.len() > MAX_LOADED => Err(TOO_LARGE.into()),
            Ok(content) => Ok(Some(content)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.target.cannot("edit", &error)),
        }
    }

    /// The new content, and what to tell the model.
    fn apply(&self, old: Option<&[u8]>) -> Result<(Vec<u8>, String), String> {
        let target = &self.target;
        let binary = old.and_then(file::binary_kind);
        let text = old.filter(|_| binary.is_none()).and_then(wide::narrow);
        let mut changed_lines = String::new();
        let (new, report) = match (&*self.change, old, text) {
            (Change::Write(content), None, _) => {
                if let Some(offer) = target.offer_look_alike() {
                    return Err(format!("{target} was not created. {offer}"));
                }
                (content.clone().into(), "Created".into())
            }
            (Change::Write(content), _, None) => (content.clone().into(), "Overwrote".into()),
            (Change::Write(content), Some(old), Some(text)) => {
                (wide::widen(View::new(&text).overwrite(content)?, old), "Overwrote".into())
            }
            (Change::Replace(_), None, _) => {
                return Err(target.cannot("edit", &io::ErrorKind::NotFound.into()));
            }
            (Change::Replace(_), _, None) => {
                return Err(format!(
                    "{target} is {}.",
                    binary.as_deref().unwrap_or("damaged UTF-16")
                ));
            }
            (Change::Replace(replacement), Some(old), Some(text)) => {
                let view = View::new(&text);
                let Applied { content, report, may_surprise } =
                    replacement.apply(&view, self.excerpt_cap)?;
                if may_surprise && self.excerpt_cap > 0 {
                    let edited = View::new(&content).text;
                    changed_lines = excerpt::changed_lines(&view.text, &edited, self.excerpt_cap);
                }
                (wide::widen(content, old), report)
            }
        };
        if new.len() > MAX_LOADED {
            return Err(TOO_LARGE.into());
        }
        Ok((new, format!("{report} {target}.{changed_lines}")))
    }
}
