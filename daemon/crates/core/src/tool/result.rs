//! What a call gives back.

use std::path::PathBuf;

use cxagent_protocol::{Refuser, Todo};

use crate::session::SkillLoad;

/// The result of a call. A failure is a result too.
#[derive(Clone, Debug, Default)]
pub struct ToolResult {
    /// What the model reads. The tool keeps it within the workspace's `output_cap`.
    pub text: String,
    pub is_error: bool,
    /// The exit code of the command that the call ran, if that exited by itself.
    pub exit_code: Option<i32>,
    /// Who or what kept the call from running.
    pub refused_by: Option<Refuser>,
    pub images: Vec<ImageData>,
    pub effects: Vec<ToolEffect>,
    pub gist: Gist,
}

/// What is compared with earlier results, to notice a model that goes in circles.
#[derive(Clone, Debug, Default)]
pub enum Gist {
    /// The result's text, without the name of the call's output file.
    #[default]
    Text,
    /// This stands for a text that has parts which are new each time, such as an id.
    Only(String),
    /// The result never repeats another, because the work goes on while the model waits.
    Progress,
}

/// A change to the session's state, which the session commits together with the result.
#[derive(Clone, Debug)]
pub enum ToolEffect {
    /// The model knows the content of the file at this real path, so it may overwrite the file.
    FileSeen { path: PathBuf, content_hash: String },
    /// The call changed the file at this real path.
    FileChanged { path: PathBuf, diff: String },
    /// This list replaces the session's todo list.
    Todos(Vec<Todo>),
    /// The text of the result puts a skill in force.
    SkillLoaded(SkillLoad),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ImageData {
    pub media_type: String,
    pub base64: String,
}

impl ToolResult {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }

    /// Adds paragraphs to the text.
    pub fn with_additions(mut self, additions: Vec<String>) -> Self {
        for addition in additions {
            self.text.push_str("\n\n");
            self.text.push_str(&addition);
        }
        self
    }

    pub fn with_gist(self, gist: Gist) -> Self {
        Self { gist, ..self }
    }

    pub fn with_effect(mut self, effect: ToolEffect) -> Self {
        self.effects.push(effect);
        self
    }

    /// The diffs of all changed files, one after another. It is `None` if no file changed.
    pub fn diff(&self) -> Option<String> {
        let mut all: Option<String> = None;
        for effect in &self.effects {
            if let ToolEffect::FileChanged { diff, .. } = effect {
                all.get_or_insert_default().push_str(diff);
            }
        }
        all
    }
}
