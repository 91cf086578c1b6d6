//! Images for a model.

use base64::prelude::{BASE64_STANDARD, Engine};
use cxagent_core::tool::ImageData;

/// `None` unless the bytes are in one of the four formats that all providers take.
pub fn image_of(bytes: &[u8]) -> Option<ImageData> {
    let media_type = media_type(bytes)?.into();
    Some(ImageData { media_type, base64: BASE64_STANDARD.encode(bytes) })
}

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    let media_type = infer::get(bytes)?.mime_type();
    // A text can start with `GIF`, but has no NUL.
    let is_image = ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&media_type);
    (is_image && (bytes.contains(&0) || str::from_utf8(bytes).is_err())).then_some(media_type)
}

/// Refuses an image that a provider would, since it would then refuse every later request too.
pub fn check_size(bytes: &[u8]) -> Result<(), String> {
    /// This makes 5 MB of base64.
    const MAX_BYTES: usize = 3_750_000;
    const MAX_SIDE: usize = 8000;
    let size = imagesize::blob_size(bytes).map_err(|_| "is a damaged image")?;
    if bytes.len() > MAX_BYTES || size.width.max(size.height) > MAX_SIDE {
        return Err(format!(
            "is an image over {MAX_BYTES} bytes or {MAX_SIDE} pixels a side. Read a smaller copy"
        ));
    }
    Ok(())
}
