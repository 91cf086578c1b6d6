//! The pages of `docs/`, which are compiled in, so that they describe the running version.

mod page;
mod search;

use std::sync::LazyLock;

use cxagent_protocol::{DocsPage, DocsText};
use include_dir::{Dir, include_dir};

use self::page::Page;
pub use self::search::search;

/// Addresses start with this.
pub const ROOT: &str = "cxagent-docs";
/// About 2,500 tokens.
const MAX_CONTENTS: usize = 8750;

// Cargo watches the files that this finds, but not the folder. A new page is built in because it
// needs a row in the index, which is such a file.
static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/docs");
static PAGES: LazyLock<Vec<Page>> = LazyLock::new(|| {
    let text = |path: &str| FILES.get_file(path)?.contents_utf8();
    let rows = text("README.md").unwrap_or_default().lines().filter_map(|row| {
        let (name, summary) = row.split_once("](")?.1.split_once(".md) | ")?;
        Some(Page::new(name, summary.trim_end_matches([' ', '|']), text(&format!("{name}.md"))?))
    });
    rows.collect()
});

/// The contents, a page, a section or a search, with or without [`ROOT`] before it. The contents
/// and a long page are shortened to `room` bytes.
pub fn read(address: &str, room: usize) -> Result<DocsText, String> {
    let address = address.trim();
    let address = address.strip_prefix(ROOT).unwrap_or(address).trim_matches(['/', ' ']);
    let (place, query) = address.split_once('?').unwrap_or((address, ""));
    let (name, heading) = place.split_once('#').unwrap_or((place, ""));
    let (address, text) = match find_page(name) {
        _ if !query.trim().is_empty() => (format!("{ROOT}?{query}"), search::report(query)?),
        _ if place.is_empty() => (ROOT.into(), contents(room)),
        Some(page) => page.read(heading, room)?,
        None if name.contains(' ') => (format!("{ROOT}?{place}"), search::report(place)?),
        None => {
            let names: Vec<_> = PAGES.iter().map(|page| page.name).collect();
            return Err(format!(
                "The manual has no page \"{name:.60}\". To search, use {ROOT}?{name:.60}\nThe pages are: {}.",
                names.join(", ")
            ));
        }
    };
    Ok(DocsText { address, text })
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

/// With as many levels of headings as fit.
fn contents(room: usize) -> String {
    let down_to = |level| {
        let entries = PAGES.iter().map(|page| {
            let Page { name, summary, .. } = page;
            let size = page.text.len().div_ceil(1000);
            let anchors: String = page.anchors(level).map(|it| format!(" #{it}")).collect();
            let indent = if anchors.is_empty() { "" } else { "\n " };
            format!("\n{ROOT}/{name} ({size} kB): {summary}{indent}{anchors}")
        });
        include_str!("usage.md").to_owned() + String::from_iter(entries).as_str()
    };
    let mut versions = [usize::MAX, 2].into_iter().map(down_to);
    versions.find(|text| text.len() <= room.min(MAX_CONTENTS)).unwrap_or_else(|| down_to(1))
}
