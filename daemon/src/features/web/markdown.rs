//! Turns HTML into Markdown in a helper process, since a page can overflow the converter's stack.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cxagent_os::{Capture, Env, OWN_BINARY, capture};
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::options::Options;
use htmd::{Element, HtmlToMarkdown};
use nix::sys::resource::{Resource, setrlimit};

/// The first argument that makes this binary a converter.
pub const CONVERT_HTML: &str = "--convert-html";

const TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_MEMORY: u64 = 1 << 30;
/// Deep lists and wide tables can make Markdown far longer than its source.
const MAX_MARKDOWN: usize = 16 * 1024 * 1024;

/// The error continues a sentence.
pub async fn of(html: &str) -> Result<String> {
    let options = Capture {
        stdin: html.into(),
        timeout: TIME_LIMIT,
        limit: MAX_MARKDOWN,
        ..Capture::new(Env::of_daemon())
    };
    let converted = capture(&[OWN_BINARY.into(), CONVERT_HTML.into()], options).await;
    let converted = converted.context("it could not be converted")?;
    let is_whole = converted.status.success() && converted.dropped == 0;
    ensure!(is_whole, "it is too large or too deeply nested to convert");
    Ok(String::from_utf8(converted.stdout)?)
}

/// The whole life of a converter: HTML on stdin, Markdown on stdout.
pub fn convert_html() -> ExitCode {
    let run = || -> Result<()> {
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        // This fails only where the limit is lower already.
        _ = setrlimit(Resource::RLIMIT_AS, MAX_MEMORY, MAX_MEMORY);
        let markdown = convert(&io::read_to_string(io::stdin())?)?;
        let mut stdout = io::stdout();
        stdout.write_all(markdown.as_bytes())?;
        Ok(stdout.flush()?)
    };
    if run().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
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
