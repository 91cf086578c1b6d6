//! Recognises the images that a model can be sent.

use base64::prelude::{BASE64_STANDARD, Engine};
use cxagent_core::tool::{ImageData, ToolError};

/// An image of this size makes 5 MB of base64.
const MAX_BYTES: usize = 3_750_000;
const MAX_SIDE_PIXELS: usize = 8000;

/// Gives `None` unless the bytes are in one of the four formats that all providers take.
pub fn image_of(bytes: &[u8]) -> Option<ImageData> {
    let media_type = media_type(bytes)?.into();
    Some(ImageData { media_type, base64: BASE64_STANDARD.encode(bytes) })
}

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    let media_type = infer::get(bytes)?.mime_type();
    let is_supported = ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&media_type);
    // A text can start with `GIF`, but has no NUL.
    let is_text = !bytes.contains(&0) && str::from_utf8(bytes).is_ok();
    if is_supported && !is_text { Some(media_type) } else { None }
}

/// Refuses an image that a provider would, since it would then refuse every later request too.
/// The error continues a sentence that starts with the image's name.
pub fn check_size(bytes: &[u8]) -> Result<(), ToolError> {
    let size = imagesize::blob_size(bytes).map_err(|_| "is a damaged image")?;
    if bytes.len() > MAX_BYTES || size.width.max(size.height) > MAX_SIDE_PIXELS {
        return Err(ToolError::new(format!(
            "is an image over {MAX_BYTES} bytes or {MAX_SIDE_PIXELS} pixels a side. Read a \
             smaller copy"
        )));
    }
    Ok(())
}
