//! Works out the new content of a file, without writing it.

use std::borrow::Cow;
use std::io;

use cxagent_core::tool::ToolError;

use super::changed::Changed;
use super::replace::Replacement;
use super::view::View;
use super::{cells, excerpt, utf16};
use crate::features::files::file::{self, MAX_LOADED_BYTES, TOO_LARGE};
use crate::features::files::target::Target;

pub enum Change {
    /// This text becomes the whole content.
    Write(String),
    Replace(Replacement),
}

impl Change {
    /// Applies the change to `old`, which is `None` if there is no such file. A report or an error
    /// quotes at most `excerpt_cap` bytes of the file. Only the model sees a notebook as cells.
    pub fn apply(
        &self,
        target: &Target,
        old: Option<&[u8]>,
        excerpt_cap: usize,
        is_from_model: bool,
    ) -> Result<Changed, ToolError> {
        let changed = match (self, old) {
            (Self::Write(text), None) => create(target, text)?,
            (Self::Write(text), Some(old)) => {
                if is_from_model {
                    cells::require_intact(target, old, text.as_bytes())?;
                }
                overwrite(target, old, text)?
            }
            (Self::Replace(_), None) => {
                return Err(target.io_error("edit", &io::ErrorKind::NotFound.into()));
            }
            (Self::Replace(replacement), Some(old)) => {
                let apply = |old: &[u8]| replace(target, old, replacement, excerpt_cap);
                if is_from_model { cells::edit(target, old, apply)? } else { apply(old)? }
            }
        };
        if changed.content.len() > MAX_LOADED_BYTES {
            return Err(TOO_LARGE.into());
        }
        Ok(changed)
    }
}

fn create(target: &Target, text: &str) -> Result<Changed, ToolError> {
    if let Some(suggestion) = target.suggest_look_alike() {
        return Err(format!("{target} was not created. {suggestion}").into());
    }
    Ok(Changed { content: text.into(), report: format!("Created {target}.") })
}

/// A text file keeps its encoding, its BOM and its line ends.
fn overwrite(target: &Target, old: &[u8], text: &str) -> Result<Changed, ToolError> {
    let content = if file::binary_kind(old).is_none()
        && let Some(old_text) = utf16::to_utf8(old)
    {
        utf16::from_utf8(View::new(&old_text).overwrite(text)?, old)
    } else {
        text.into()
    };
    Ok(Changed { content, report: format!("Overwrote {target}.") })
}

fn replace(
    target: &Target,
    old: &[u8],
    replacement: &Replacement,
    excerpt_cap: usize,
) -> Result<Changed, ToolError> {
    let old_text = text_of(target, old)?;
    let view = View::new(&old_text);
    let applied = replacement.apply(&view, excerpt_cap)?;
    let mut report = format!("{} {target}.", applied.report);
    if applied.may_surprise && excerpt_cap > 0 {
        let new_text = View::new(&applied.content).text;
        report += &excerpt::changed_lines(&view.text, &new_text, excerpt_cap);
    }
    Ok(Changed { content: utf16::from_utf8(applied.content, old), report })
}

/// The content of a file in the form that a [`View`] takes, if the file is text.
pub fn text_of<'a>(target: &Target, content: &'a [u8]) -> Result<Cow<'a, [u8]>, ToolError> {
    if let Some(kind) = file::binary_kind(content) {
        return Err(format!("{target} is {kind}.").into());
    }
    utf16::to_utf8(content).ok_or_else(|| format!("{target} is damaged UTF-16.").into())
}
