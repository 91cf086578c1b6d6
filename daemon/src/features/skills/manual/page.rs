//! The pages of the manual, cut into sections.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use cxagent_protocol::DocsText;
use include_dir::{Dir, include_dir};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

/// Every address in the manual starts with this.
pub const ROOT: &str = "cxagent-docs";

// Cargo watches the files that this finds, but not the folder. A new page is built in because it
// needs a row in the index, which is such a file.
static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/docs");

/// The pages in the order of the index, whose rows are `| [Title](name.md) | Summary |`.
pub static PAGES: LazyLock<Vec<Page>> = LazyLock::new(|| {
    let text = |path: &str| FILES.get_file(path)?.contents_utf8();
    let rows = text("README.md").unwrap_or_default().lines().filter_map(|row| {
        let (_, link) = row.split_once("](")?;
        let (name, summary) = link.split_once(".md) | ")?;
        Some(Page::new(name, summary.trim_end_matches([' ', '|']), text(&format!("{name}.md"))?))
    });
    rows.collect()
});

pub struct Page {
    pub name: &'static str,
    pub summary: &'static str,
    /// The page's Markdown, with addresses in the place of its links.
    pub text: String,
    /// The first section is that of the title.
    pub sections: Vec<Section>,
}

pub struct Section {
    pub heading: String,
    anchor: String,
    level: usize,
    /// The section's bytes in the page, from its heading to the next heading of any level.
    pub span: Range<usize>,
}

impl Page {
    pub fn new(name: &'static str, summary: &'static str, markdown: &str) -> Self {
        let text = with_addresses(name, markdown);
        Self { name, summary, sections: sections(&text), text }
    }

    /// Gives the anchors of the headings below the title, down to this level.
    pub fn anchors(&self, level: usize) -> impl Iterator<Item = &str> {
        let sections = self.sections.iter().skip(1).filter(move |section| section.level <= level);
        sections.map(|section| section.anchor.as_str())
    }

    pub fn address(&self, section: &Section) -> String {
        match section.level {
            1 => format!("{ROOT}/{}", self.name),
            _ => format!("{ROOT}/{}#{}", self.name, section.anchor),
        }
    }

    /// Reads a section with its subsections, or the whole page if `heading` is empty.
    /// Subsections that don't fit into `max_bytes` are named instead.
    pub fn read(&self, heading: &str, max_bytes: usize) -> Result<DocsText> {
        let wanted = anchor(heading);
        let is_wanted = |section: &Section| wanted.is_empty() || section.anchor == wanted;
        let Some(start) = self.sections.iter().position(is_wanted) else {
            let name = self.name;
            let anchors = self.anchors(usize::MAX).collect::<Vec<_>>().join(", #");
            bail!("{ROOT}/{name} has no heading \"{heading:.60}\". It has: #{anchors}");
        };
        let first = &self.sections[start];
        let rest = &self.sections[start + 1..];
        let subsections = rest.iter().take_while(|section| section.level > first.level).count();
        let mut shown = subsections;
        loop {
            let end = self.sections[start + shown].span.end;
            let mut text = self.text[first.span.start..end].trim_end().to_owned();
            let left_out = &rest[shown..subsections];
            if !left_out.is_empty() {
                let addresses: Vec<_> =
                    left_out.iter().map(|section| self.address(section)).collect();
                text += &format!("\n\n[The rest is in: {}]", addresses.join(", "));
            }
            if text.len() <= max_bytes || shown == 0 {
                return Ok(DocsText { address: self.address(first), text });
            }
            shown -= 1;
        }
    }
}

/// Makes a heading's anchor as GitHub does, so that a link works in both places.
pub fn anchor(heading: &str) -> String {
    let is_kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
    heading.trim().to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()
}

fn parse(markdown: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter()
}

/// Links to pages become addresses. Those to other files of the source tree leave their text.
fn with_addresses(own_name: &str, markdown: &str) -> String {
    let mut text = String::new();
    let mut copied = 0;
    for (event, span) in parse(markdown) {
        if let Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url, .. }) = event
            && !dest_url.contains(':')
            && let Some((label, _)) = markdown[span.start + 1..span.end].rsplit_once("](")
        {
            text += &markdown[copied..span.start];
            copied = span.end;
            let (file, heading) = dest_url.split_at(dest_url.find('#').unwrap_or(dest_url.len()));
            let page = if file.is_empty() { Some(own_name) } else { file.strip_suffix(".md") };
            text += &match page.filter(|page| !page.contains('/')) {
                Some("README") => format!("[{label}]({ROOT})"),
                Some(page) if label == file => format!("{ROOT}/{page}{heading}"),
                Some(page) => format!("[{label}]({ROOT}/{page}{heading})"),
                None => label.into(),
            };
        }
    }
    text + &markdown[copied..]
}

fn sections(text: &str) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    let mut heading = String::new();
    for (event, span) in parse(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(words) | Event::Code(words) => heading += &words,
            Event::End(TagEnd::Heading(level)) => {
                if let Some(last) = sections.last_mut() {
                    last.span.end = span.start;
                }
                let plain = anchor(&heading);
                let anchor =
                    match sections.iter().filter(|section| section.heading == heading).count() {
                        0 => plain,
                        earlier => format!("{plain}-{earlier}"),
                    };
                let heading = heading.clone();
                let span = span.start..text.len();
                sections.push(Section { heading, anchor, level: level as usize, span });
            }
            _ => {}
        }
    }
    sections
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_become_addresses() {
        for (markdown, expected) in [
            ("See [rules](gate.md#rules).", "See [rules](cxagent-docs/gate#rules)."),
            ("[gate.md](gate.md), [`up`](#top)", "cxagent-docs/gate, [`up`](cxagent-docs/own#top)"),
            ("[`a.json`](../a.json) and [b](../b/README.md)", "`a.json` and b"),
            ("[web](https://example.org/a.md)", "[web](https://example.org/a.md)"),
            ("`[code](gate.md)`", "`[code](gate.md)`"),
        ] {
            assert_eq!(with_addresses("own", markdown), expected);
        }
    }

    #[test]
    fn a_heading_brings_its_subsections_as_far_as_they_fit() {
        let long = "word ".repeat(30);
        let markdown = format!(
            "# T\nTop\n## The `a.b` key\nA\n```sh\n# remark\n```\n### Use\n{long}\n## B\n### Use\nLast\n"
        );
        let page = Page::new("p", "", &markdown);
        let text = |heading, max_bytes| page.read(heading, max_bytes).unwrap().text;
        let key = "## The `a.b` key\nA\n```sh\n# remark\n```";

        assert_eq!(page.anchors(6).collect::<Vec<_>>(), ["the-ab-key", "use", "b", "use-1"]);
        assert_eq!(text("", 1000), markdown.trim_end());
        assert_eq!(text("The a.b key", 1000), format!("{key}\n### Use\n{}", long.trim_end()));
        assert_eq!(
            text("the-ab-key", 99),
            format!("{key}\n\n[The rest is in: cxagent-docs/p#use]")
        );
        assert_eq!(text("use-1", 1), "### Use\nLast");
        let error = page.read("remark", 1000).unwrap_err().to_string();
        assert!(error.ends_with("#the-ab-key, #use, #b, #use-1"));
    }
}
