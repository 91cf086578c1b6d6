//! UTF-16 files, as Windows tools write them. They are edited as UTF-8 and converted back.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

/// UTF-16 as UTF-8, with its BOM, and any other content as it is. `None` for damaged UTF-16.
pub fn narrow(content: &[u8]) -> Option<Cow<'_, [u8]>> {
    let Some(encoding) = encoding(content) else { return Some(content.into()) };
    let text = encoding.decode_without_bom_handling_and_without_replacement(content)?;
    Some(text.into_owned().into_bytes().into())
}

/// Undoes [`narrow`] for an edited copy of `original`.
pub fn widen(edited: Vec<u8>, original: &[u8]) -> Vec<u8> {
    let Some(encoding) = encoding(original) else { return edited };
    let bytes = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
    String::from_utf8_lossy(&edited).encode_utf16().flat_map(bytes).collect()
}

fn encoding(content: &[u8]) -> Option<&'static Encoding> {
    Encoding::for_bom(content).map(|(encoding, _)| encoding).filter(|encoding| *encoding != UTF_8)
}
