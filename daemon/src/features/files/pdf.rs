//! Takes the text out of a PDF in a helper process, since a file can crash or hang the parser.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cxagent_os::{Helper, HelperLimits, receive_request, send_reply};
use nix::sys::resource::Resource;
use pdf_extract::{Document, PlainTextOutput, output_doc_page};
use serde::{Deserialize, Serialize};

/// The first argument that makes this binary a converter.
pub const CONVERT_PDF: &str = "--convert-pdf";
pub const SIGNATURE: &[u8] = b"%PDF-";
pub const MAX_BYTES: usize = 50 << 20;

const TIMEOUT: Duration = Duration::from_secs(30);
const LIMITS: HelperLimits = HelperLimits {
    // The timeout comes first. This limit ends a converter whose daemon was killed.
    cpu_seconds: TIMEOUT.as_secs() + 1,
    memory_resource: Resource::RLIMIT_AS,
    memory_mib: 1024,
    reply_mib: 32,
};

#[derive(Serialize, Deserialize)]
enum Reply {
    Text(String),
    /// The pages are pictures, or none could be read.
    NoText,
    Encrypted,
    Damaged,
}

/// Gives the text, with a heading for each page. The message of an error can follow the word "since".
pub async fn to_text(content: &[u8]) -> Result<String> {
    if content.len() > MAX_BYTES {
        bail!("it is over {} MiB", MAX_BYTES >> 20);
    }
    let mut converter: Helper<String, Reply> = Helper::start(CONVERT_PDF, LIMITS)?;
    let request = STANDARD.encode(content);
    let Ok(reply) = tokio::time::timeout(TIMEOUT, converter.call(&request)).await else {
        bail!("it could not be converted within {TIMEOUT:?}");
    };
    match reply? {
        Reply::Text(text) => Ok(text),
        Reply::NoText => bail!("no text was found in it, as in a scan"),
        Reply::Encrypted => bail!("it needs a password"),
        Reply::Damaged => bail!("it is damaged"),
    }
}

/// The `main` of the converter's process, which converts one file.
pub fn convert_pdf() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn serve() -> Result<()> {
    LIMITS.impose()?;
    let request: String = receive_request()?.context("the daemon is gone")?;
    Ok(send_reply(&convert(&STANDARD.decode(request)?))?)
}

fn convert(content: &[u8]) -> Reply {
    let Ok(mut document) = Document::load_mem(content) else { return Reply::Damaged };
    // A file that only restricts printing or copying has an empty password.
    if document.is_encrypted() && document.decrypt("").is_err() {
        return Reply::Encrypted;
    }
    let pages = document.get_pages();
    let mut text = String::new();
    let mut has_text = false;
    for number in pages.keys() {
        text += &format!("[page {number} of {}]\n", pages.len());
        let Some(page) = page_text(&document, *number) else {
            text += "[This page could not be read.]\n";
            continue;
        };
        for line in page.lines().map(str::trim_end).filter(|line| !line.is_empty()) {
            has_text = true;
            text.extend([line, "\n"]);
        }
    }
    if has_text { Reply::Text(text) } else { Reply::NoText }
}

/// The library panics on a font that it doesn't know, which must not cost the other pages.
fn page_text(document: &Document, number: u32) -> Option<String> {
    let mut text = String::new();
    let extract = || output_doc_page(document, &mut PlainTextOutput::new(&mut text), number);
    catch_unwind(AssertUnwindSafe(extract)).ok()?.ok()?;
    Some(text)
}
