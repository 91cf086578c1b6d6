//! The pages of `docs/`, which are compiled in, so that they describe the running version.

mod page;
mod search;

use anyhow::{Result, bail};
use cxagent_protocol::{DocsPage, DocsText};

pub use self::page::ROOT;
use self::page::{PAGES, Page};
pub use self::search::search;

/// The table of contents takes at most about 2,500 tokens.
const MAX_CONTENTS_BYTES: usize = 8750;

/// Reads the contents, a page, a section or a search, with or without [`ROOT`] before its address.
/// The contents and a long page are shortened to `max_bytes` bytes.
pub fn read(address: &str, max_bytes: usize) -> Result<DocsText> {
    let address = address.trim();
    let address = address.strip_prefix(ROOT).unwrap_or(address).trim_matches(['/', ' ']);
    let (place, query) = address.split_once('?').unwrap_or((address, ""));
    let (name, heading) = place.split_once('#').unwrap_or((place, ""));
    let search = |query: &str| {
        Ok(DocsText { address: format!("{ROOT}?{query}"), text: search::report(query)? })
    };
    if !query.trim().is_empty() {
        return search(query);
    }
    if place.is_empty() {
        return Ok(DocsText { address: ROOT.into(), text: contents(max_bytes) });
    }
    if let Some(page) = find_page(name) {
        return page.read(heading, max_bytes);
    }
    if name.contains(' ') {
        return search(place);
    }
    let names: Vec<_> = PAGES.iter().map(|page| page.name).collect();
    bail!(
        "The manual has no page \"{name:.60}\". To search, use {ROOT}?{name:.60}\nThe pages are: {}.",
        names.join(", ")
    )
}

pub fn pages() -> Vec<DocsPage> {
    let describe = |page: &Page| DocsPage {
        name: page.name.into(),
        title: page.sections.first().map(|first| first.heading.clone()).unwrap_or_default(),
        summary: page.summary.into(),
        bytes: page.text.len() as u64,
        headings: page.anchors(usize::MAX).map(Into::into).collect(),
    };
    PAGES.iter().map(describe).collect()
}

fn find_page(name: &str) -> Option<&'static Page> {
    let name = page::anchor(name.trim_start_matches("docs/").trim_end_matches(".md"));
    PAGES.iter().find(|page| page.name == name)
}

/// Makes the table of contents, with as many levels of headings as fit.
fn contents(max_bytes: usize) -> String {
    for level in [usize::MAX, 2] {
        let text = contents_down_to(level);
        if text.len() <= max_bytes.min(MAX_CONTENTS_BYTES) {
            return text;
        }
    }
    contents_down_to(1)
}

fn contents_down_to(level: usize) -> String {
    let mut text = include_str!("usage.md").to_owned();
    for page in PAGES.iter() {
        let Page { name, summary, .. } = page;
        let size = page.text.len().div_ceil(1000);
        let anchors: String = page.anchors(level).map(|anchor| format!(" #{anchor}")).collect();
        let indent = if anchors.is_empty() { "" } else { "\n " };
        text += &format!("\n{ROOT}/{name} ({size} kB): {summary}{indent}{anchors}");
    }
    text
}
