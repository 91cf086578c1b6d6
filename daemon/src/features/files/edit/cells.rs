//! Edits a notebook as the model has read it, which is as cells.

use cxagent_core::tool::ToolError;

use super::changed::Changed;
use crate::features::files::notebook::Notebook;
use crate::features::files::target::Target;

/// Makes an edit to the cells of a notebook, or to the bytes of any other file.
///
/// An edit that fits no cell may be meant for the notebook's JSON, which is what a search shows.
pub fn edit(
    target: &Target,
    old: &[u8],
    apply: impl Fn(&[u8]) -> Result<Changed, ToolError>,
) -> Result<Changed, ToolError> {
    let Some(notebook) = Notebook::parse(&target.real, old).filter(Notebook::has_cells) else {
        return apply(old);
    };
    match apply(notebook.editable_text().as_bytes()) {
        Ok(Changed { content, report }) => {
            let content = notebook.with_text(&String::from_utf8_lossy(&content))?;
            Ok(Changed { content, report })
        }
        Err(error) => {
            let changed = apply(old).map_err(|_| error)?;
            require_intact(target, old, &changed.content)?;
            Ok(changed)
        }
    }
}

/// Refuses to put something else in the place of a notebook, such as the text of its cells.
pub fn require_intact(target: &Target, old: &[u8], new: &[u8]) -> Result<(), ToolError> {
    let is_notebook = |content| Notebook::parse(&target.real, content).is_some();
    if is_notebook(old) && !is_notebook(new) {
        return Err(ToolError::new(format!(
            "{target} is a notebook, which is stored as JSON, and this would damage it. Nothing \
             changed. Edit the text within its cells."
        )));
    }
    Ok(())
}
