//! Recognises the images that a model can be sent, and shrinks the large ones.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use cxagent_core::tool::{ImageData, ToolError};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};
use image::{Rgba, RgbaImage, imageops};
use parking_lot::Mutex;
use tokio::task::block_in_place;

use super::file::MAX_LOADED_BYTES;

/// Claude takes no longer side once a request has over 20 images.
const MAX_SENT_SIDE: u32 = 2000;
/// An image of this size makes 2 MB of base64, so a request has room for several.
const MAX_SENT_BYTES: usize = 1_500_000;
/// A small file can hold a huge image, which is refused before it is decoded.
const MAX_PIXELS: usize = 64_000_000;
const JPEG_QUALITY: u8 = 85;

/// Images are decoded one at a time, since each can take hundreds of megabytes.
static DECODING: Mutex<()> = Mutex::new(());

/// An image that every provider takes.
pub struct Prepared {
    pub data: ImageData,
    /// Tells the model of the scale, since it may have to name a point. It is empty for a small image.
    pub remark: String,
}

/// Whether the bytes are in one of the four formats that all providers take.
pub fn is_image(bytes: &[u8]) -> bool {
    media_type(bytes).is_some()
}

/// The bytes decide the type, since a provider refuses an image whose stated type is wrong.
fn media_type(bytes: &[u8]) -> Option<&'static str> {
    let media_type = infer::get(bytes)?.mime_type();
    let is_supported = ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&media_type);
    // A text can start with `GIF`, but has no NUL.
    let is_text = !bytes.contains(&0) && str::from_utf8(bytes).is_ok();
    if is_supported && !is_text { Some(media_type) } else { None }
}

/// Passes a small image on as it is, and shrinks a large one. The error continues a sentence that
/// starts with the image's name.
pub fn prepare(bytes: &[u8]) -> Result<Prepared, ToolError> {
    let media_type = media_type(bytes).ok_or("is no PNG, JPEG, GIF or WebP image")?;
    let size = imagesize::blob_size(bytes).map_err(|_| "is a damaged image")?;
    if bytes.len() > MAX_LOADED_BYTES || size.width.saturating_mul(size.height) > MAX_PIXELS {
        return Err("is an image over 10 MiB or 64 megapixels. Use a smaller copy".into());
    }
    if bytes.len() <= MAX_SENT_BYTES && size.width.max(size.height) <= MAX_SENT_SIDE as usize {
        return Ok(Prepared { data: encoded(media_type, bytes), remark: String::new() });
    }
    block_in_place(|| shrink(bytes))
        .map_err(|error| ToolError::new(format!("is a damaged image ({error})")))
}

fn shrink(bytes: &[u8]) -> ImageResult<Prepared> {
    let _alone = DECODING.lock();
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let is_photo = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder()?;
    // The decoder may disagree with the header that was checked.
    Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut original = DynamicImage::from_decoder(decoder)?;
    original.apply_orientation(orientation);

    let (width, height) = (original.width(), original.height());
    let mut side = width.max(height).min(MAX_SENT_SIDE);
    loop {
        let small = original.thumbnail(side, side).into_rgba8();
        if let Some(data) = encode_within_limit(&small, is_photo)? {
            let remark = if small.dimensions() == (width, height) {
                String::new()
            } else {
                format!(" (shrunk from {width}x{height} to {}x{})", small.width(), small.height())
            };
            return Ok(Prepared { data, remark });
        }
        side = side / 4 * 3;
    }
}

/// PNG comes first, since it keeps the text of a screenshot sharp.
fn encode_within_limit(image: &RgbaImage, is_photo: bool) -> ImageResult<Option<ImageData>> {
    if !is_photo {
        let mut png = Vec::new();
        image.write_to(&mut Cursor::new(&mut png), ImageFormat::Png)?;
        if png.len() <= MAX_SENT_BYTES {
            return Ok(Some(encoded("image/png", &png)));
        }
    }
    // JPEG has no transparency, and what lies under it is often black.
    let mut opaque = RgbaImage::from_pixel(image.width(), image.height(), Rgba([u8::MAX; 4]));
    imageops::overlay(&mut opaque, image, 0, 0);
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY).encode_image(&opaque)?;
    Ok(if jpeg.len() <= MAX_SENT_BYTES { Some(encoded("image/jpeg", &jpeg)) } else { None })
}

fn encoded(media_type: &str, bytes: &[u8]) -> ImageData {
    ImageData { media_type: media_type.into(), base64: BASE64_STANDARD.encode(bytes) }
}
