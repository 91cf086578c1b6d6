//! Values that appear in several methods and events.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use macro_rules_attribute::apply;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::currency::Currency;

/// Environment variables, by name.
pub type Variables = BTreeMap<String, String>;

/// What programs note on a session, to find it again.
pub type Labels = BTreeMap<String, String>;

/// The result of a method that has nothing to report.
#[apply(shape)]
pub struct Done {}

/// Whom a session serves. A prompt that is not `scripted` makes any session `interactive`.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum SessionKind {
    /// A person works in it.
    #[default]
    Interactive,
    /// A script works in it, so an editor doesn't take it up unasked.
    Script,
    /// A script made it for one turn. It expires unless it has a name.
    OneShot,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Status {
    #[default]
    Idle,
    /// Waiting for a provider slot.
    Waiting,
    Running,
    Asking,
    Closed,
    /// Waiting for a provider to come back, or for its rate limit to pass.
    Parked,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// Why a turn waits for its provider, and for how long.
#[apply(shape)]
pub struct Parked {
    /// How the last attempt failed.
    pub reason: String,
    /// When the request is sent again.
    #[schemars(with = "String")]
    #[serde(serialize_with = "crate::wire::time")]
    pub retry_at: Timestamp,
    /// When the waiting ends at the latest.
    #[schemars(with = "String")]
    #[serde(serialize_with = "crate::wire::time")]
    pub give_up_at: Timestamp,
}

/// The size of the model's context, in tokens.
#[apply(shape)]
#[derive(Copy)]
pub struct ContextUse {
    pub used: u64,
    /// Absent when it is not known.
    pub window: Option<u64>,
}

#[apply(shape)]
#[derive(Copy)]
pub struct Usage {
    /// Cached ones included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub cost: Option<f64>,
    /// The currency of `cost`. Absent means `USD`, and `XXX` marks a sum of several.
    #[serde(default, skip_serializing_if = "Currency::is_usd")]
    #[schemars(with = "String")]
    pub currency: Currency,
}

impl Usage {
    /// Input plus output: what a budget counts.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        if let Some(cost) = more.cost {
            let so_far = self.cost.unwrap_or_default();
            if so_far == 0.0 {
                self.currency = more.currency;
            } else if cost != 0.0 && more.currency != self.currency {
                self.currency = Currency::MIXED;
            }
            self.cost = Some(so_far + cost);
        }
    }
}

#[apply(shape)]
pub struct Todo {
    pub text: String,
    pub status: TodoStatus,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum TodoStatus {
    #[default]
    Pending,
    #[serde(rename = "in_progress")]
    InProgress,
    Completed,
    Cancelled,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// Something that goes to the model along with a prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Attachment {
    File(FileAttachment),
    Text(TextAttachment),
    Image(ImageAttachment),
    Unsaved(UnsavedFiles),
}

/// Files with unsaved changes in an editor. Edits to them are refused in this turn, and the model
/// gets none of their text.
#[apply(params)]
pub struct UnsavedFiles {
    pub paths: Vec<PathBuf>,
}

/// A text file, an image or a folder's listing, which the daemon reads when the prompt arrives.
#[apply(params)]
pub struct FileAttachment {
    /// Absolute, or relative to the session's folder.
    pub path: PathBuf,
    /// The content in base64, from a client on another machine. `path` then only names it.
    pub data: Option<String>,
    /// Attaches a text file only from this line on. The first line is 1.
    pub start_line: Option<u64>,
    /// The last line to attach.
    pub end_line: Option<u64>,
}

#[apply(params)]
pub struct TextAttachment {
    pub text: String,
    /// The file that the text is from.
    pub path: Option<PathBuf>,
    pub start_line: Option<u64>,
    pub end_line: Option<u64>,
    /// The text is from an editor's unsaved buffer, so edits to `path` are refused in this turn.
    pub unsaved: Option<bool>,
}

#[apply(params)]
pub struct ImageAttachment {
    pub media_type: String,
    /// Base64.
    pub data: String,
}

/// What a turn may spend, sub-agents included.
#[apply(params)]
#[derive(Copy)]
pub struct Budget {
    /// Input plus output.
    pub tokens: Option<u64>,
    pub seconds: Option<f64>,
    /// In the currency of the prices. No request is sent that could cost more than is left.
    pub cost: Option<f64>,
}
