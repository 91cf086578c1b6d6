//! Reading back what was attached to a message.

use std::path::PathBuf;

use macro_rules_attribute::apply;

/// Reads an attachment of a `user.message`.
#[apply(params)]
pub struct GetAttachment {
    pub session_id: String,
    /// The `seq` of the `user.message`.
    pub seq: u64,
    /// The place in its `attachments`, from 0.
    pub index: u32,
}

/// An attachment as it was stored. A file has become a text or an image.
#[apply(shape)]
pub struct StoredAttachment {
    #[serde(rename = "type")]
    pub kind: AttachmentKind,
    pub path: Option<PathBuf>,
    pub text: Option<String>,
    pub start_line: Option<u64>,
    pub end_line: Option<u64>,
    pub unsaved: Option<bool>,
    pub media_type: Option<String>,
    /// An image, in base64.
    pub data: Option<String>,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum AttachmentKind {
    #[default]
    Text,
    Image,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
