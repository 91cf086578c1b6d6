//! UTF-16 files, as Windows tools write them. They are edited as UTF-8 and converted back.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

/// Converts UTF-16 to UTF-8 with its BOM, and leaves any other content as it is. It gives `None`
/// for damaged UTF-16.
pub fn to_utf8(content: &[u8]) -> Option<Cow<'_, [u8]>> {
    let Some(encoding) = utf16_encoding(content) else { return Some(content.into()) };
    let text = encoding.decode_without_bom_handling_and_without_replacement(content)?;
    Some(text.into_owned().into_bytes().into())
}

/// Undoes [`to_utf8`] for an edited copy of `original`.
pub fn from_utf8(edited: Vec<u8>, original: &[u8]) -> Vec<u8> {
    let Some(encoding) = utf16_encoding(original) else { return edited };
    let bytes = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
    String::from_utf8_lossy(&edited).encode_utf16().flat_map(bytes).collect()
}

fn utf16_encoding(content: &[u8]) -> Option<&'static Encoding> {
    let (encoding, _) = Encoding::for_bom(content)?;
    if encoding == UTF_8 { None } else { Some(encoding) }
}
