//! Works out what a patch makes of its files, without writing them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use cxagent_core::tool::ToolError;

use super::hunks;
use super::parse::{Action, Hunk};
use crate::features::files::edit::change::{self, Change};
use crate::features::files::edit::changed::Changed;
use crate::features::files::edit::indentation::Patch;
use crate::features::files::edit::view::View;
use crate::features::files::edit::{cells, excerpt, utf16};
use crate::features::files::target::Target;

/// A section of a patch, with its paths resolved.
pub struct Step {
    pub target: Target,
    /// Where the file goes, if that is another real path.
    pub destination: Option<Target>,
    pub action: Action,
}

/// The files of a patch as the steps so far leave them, so that a step may build on another.
#[derive(Default)]
pub struct Draft {
    /// The content is `None` where there is no file.
    pub files: BTreeMap<PathBuf, Option<Vec<u8>>>,
    /// For a file on the disk that lives on, its path now and its path before the patch.
    pub origins: BTreeMap<PathBuf, PathBuf>,
    pub reports: Vec<String>,
}

impl Draft {
    /// Starts from a file as it is on the disk.
    pub fn load(&mut self, path: &Path, content: Option<&[u8]>) {
        self.files.insert(path.into(), content.map(Vec::from));
        if content.is_some() {
            self.origins.insert(path.into(), path.into());
        }
    }

    pub fn content(&self, target: &Target) -> Option<&[u8]> {
        self.files.get(&target.real)?.as_deref()
    }

    /// A report quotes at most `excerpt_cap` bytes of the file.
    pub fn apply(&mut self, step: &Step, excerpt_cap: usize) -> Result<(), ToolError> {
        let target = &step.target;
        let (content, report) = match (&step.action, self.content(target)) {
            (Action::Add(_), Some(_)) => {
                return Err(format!("{target} exists. Change it with `*** Update File:`.").into());
            }
            (Action::Add(text), None) => {
                let created = Change::Write(text.clone()).apply(target, None, 0, true)?;
                (Some(created.content), created.report)
            }
            (_, None) => return Err(target.io_error("edit", &io::ErrorKind::NotFound.into())),
            (Action::Delete, Some(_)) => {
                self.origins.remove(&target.real);
                (None, format!("Deleted {target}."))
            }
            (Action::Update { hunks, .. }, Some(_)) if hunks.is_empty() => {
                return self.move_file(step);
            }
            (Action::Update { hunks, .. }, Some(old)) => {
                let updated =
                    cells::edit(target, old, |old| update(target, old, hunks, excerpt_cap))?;
                (Some(updated.content), updated.report)
            }
        };
        self.files.insert(target.real.clone(), content);
        self.reports.push(report);
        self.move_file(step)
    }

    fn move_file(&mut self, step: &Step) -> Result<(), ToolError> {
        let Step { target, destination: Some(destination), .. } = step else { return Ok(()) };
        if self.content(destination).is_some() {
            return Err(format!("{destination} exists, so {target} can't be moved there.").into());
        }
        let content = self.files.insert(target.real.clone(), None).flatten();
        self.files.insert(destination.real.clone(), content);
        if let Some(origin) = self.origins.remove(&target.real) {
            self.origins.insert(destination.real.clone(), origin);
        }
        self.reports.push(format!("Moved {target} to {destination}."));
        Ok(())
    }
}

fn update(
    target: &Target,
    old: &[u8],
    hunks: &[Hunk],
    excerpt_cap: usize,
) -> Result<Changed, ToolError> {
    let old_text = change::text_of(target, old)?;
    let view = View::new(&old_text);
    let patched = hunks::apply(&view.text, hunks).map_err(|miss| {
        format!("In {target}, {miss}. Read the file, and copy its lines exactly.")
    })?;
    let whole = Patch { range: 0..view.text.len(), text: patched.text.as_str().into() };
    let content = utf16::from_utf8(view.splice([Ok(whole)])?, old);
    let mut report = if content == old {
        format!("{target} stays as it was.")
    } else {
        format!("Updated {target}.")
    };
    if patched.may_surprise && excerpt_cap > 0 {
        report += " A hunk fitted loosely or in several places, so check it.";
        report += &excerpt::changed_lines(&view.text, &patched.text, excerpt_cap);
    }
    Ok(Changed { content, report })
}
