//! Keeps an edit from destroying a provider's key, which the model sees only as `[hidden]`.

use cxagent_core::tool::ToolError;
use cxagent_provider::Keys;

use super::utf16;

const ADVICE: &str = "The file holds an API key, for which you are shown `[hidden]`. Edit \
    only parts of it, with patterns that leave that word out.";

/// Refuses new content that has `[hidden]` in the place of a key.
pub fn require_kept(keys: &Keys, old: &[u8], new: &[u8]) -> Result<(), ToolError> {
    let old = utf16::to_utf8(old).unwrap_or(old.into());
    let new = utf16::to_utf8(new).unwrap_or(new.into());
    if keys.are_overwritten(&String::from_utf8_lossy(&old), &String::from_utf8_lossy(&new)) {
        return Err(format!("Nothing was written, as this would destroy a key. {ADVICE}").into());
    }
    Ok(())
}

/// Explains a failed replacement whose nearest text has a key, since that text will look to the
/// model just like its pattern.
pub fn explain(keys: &Keys, error: ToolError) -> ToolError {
    if keys.occur_in(&error.to_string()) { format!("{error}\n{ADVICE}").into() } else { error }
}
