//! Turns HTML into Markdown in a helper process, since a page can overflow the converter's stack.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cxagent_os::{Helper, HelperLimits, receive_request, send_reply};
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::options::Options;
use htmd::{Element, HtmlToMarkdown};
use nix::sys::resource::Resource;

/// The first argument that makes this binary a converter.
pub const CONVERT_HTML: &str = "--convert-html";

const TIMEOUT: Duration = Duration::from_secs(15);
/// Deep lists and wide tables can make Markdown far longer than its source.
const MAX_MARKDOWN_MIB: usize = 16;
const LIMITS: HelperLimits = HelperLimits {
    // The timeout comes first. This limit ends a converter whose daemon was killed.
    cpu_seconds: TIMEOUT.as_secs() + 1,
    memory_resource: Resource::RLIMIT_AS,
    memory_mib: 1024,
    // JSON spells a control character with six bytes, and adds two quotes.
    reply_mib: 6 * MAX_MARKDOWN_MIB + 1,
};

/// Converts a page. The message of an error can follow the word "since".
pub async fn from_html(html: &str) -> Result<String> {
    let mut converter: Helper<&str, String> =
        Helper::start(CONVERT_HTML, LIMITS).context("it could not be converted")?;
    match tokio::time::timeout(TIMEOUT, converter.call(&html)).await {
        Ok(Ok(markdown)) => Ok(markdown),
        Ok(Err(_)) => bail!("it is too large or too deeply nested to convert"),
        Err(_) => bail!("it could not be converted within {TIMEOUT:?}"),
    }
}

/// The `main` of the converter's process, which converts one page.
pub fn convert_html() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn serve() -> Result<()> {
    LIMITS.impose()?;
    let html: String = receive_request()?.context("the daemon is gone")?;
    let markdown = convert(&html)?;
    if markdown.len() > MAX_MARKDOWN_MIB << 20 {
        bail!("the Markdown is too long");
    }
    Ok(send_reply(&markdown)?)
}

pub fn convert(html: &str) -> io::Result<String> {
    HtmlToMarkdown::builder()
        .options(Options { ul_bullet_spacing: 1, ol_number_spacing: 1, ..Options::default() })
        // No script runs here, so what a page offers in their place is its text.
        .scripting_enabled(false)
        .skip_tags(vec!["head", "script", "style", "template", "svg", "iframe"])
        .add_handler(vec!["img"], image)
        .build()
        .convert(html)
}

/// An embedded image would be pages of base64, so only its description is kept.
fn image(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    if !element.node.attr("src")?.starts_with("data:") {
        return handlers.fallback(element);
    }
    element.node.attr("alt").map(|description| description.to_string().into())
}
