//! The encoding of a reply's text.

use encoding_rs::{Encoding, UTF_8};
use html5ever::{ParseOpts, TokenizerResult, parse_document};
use markup5ever_rcdom::RcDom;
use mime::Mime;

/// The standard wants `<meta>` within 1,024 bytes, but many pages have it later.
const SCANNED_BYTES: usize = 16 * 1024;

pub fn is_html(media_type: &Mime) -> bool {
    matches!(media_type.subtype().as_str(), "html" | "xhtml")
}

/// Gives the encoding that the reply declares. The header wins over the page, as in a browser.
pub fn declared(media_type: Option<&Mime>, body: &[u8]) -> &'static Encoding {
    let Some(media_type) = media_type else { return UTF_8 };
    let label = media_type.get_param(mime::CHARSET);
    match label.and_then(|label| Encoding::for_label(label.as_str().as_bytes())) {
        Some(encoding) => encoding,
        None if is_html(media_type) => in_meta(body).unwrap_or(UTF_8),
        None => UTF_8,
    }
}

fn in_meta(page: &[u8]) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(&page[..page.len().min(SCANNED_BYTES)]);
    let parser = parse_document(RcDom::default(), ParseOpts::default());
    parser.input_buffer.push_back(start.as_ref().into());
    loop {
        match parser.tokenizer.feed(&parser.input_buffer) {
            TokenizerResult::EncodingIndicator(label) => {
                if let Some(encoding) = Encoding::for_label(label.as_bytes()) {
                    // A page whose tags could be read as ASCII is not UTF-16, whatever it says.
                    return Some(encoding.output_encoding());
                }
            }
            TokenizerResult::Script(_) => {}
            TokenizerResult::Done => return None,
        }
    }
}
