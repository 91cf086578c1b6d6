//! One page of the manual, cut into sections.

use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::ROOT;

pub struct Page {
    pub name: &'static str,
    pub summary: &'static str,
    /// Its links are addresses.
    pub text: String,
    /// The first is the title's.
    pub sections: Vec<Section>,
}

pub struct Section {
    pub heading: String,
    anchor: String,
    level: usize,
    /// From its heading to the next of any level.
    pub span: Range<usize>,
}

impl Page {
    pub fn new(name: &'static str, summary: &'static str, markdown: &str) -> Self {
        let text = with_addresses(name, markdown);
        Self { name, summary, sections: sections(&text), text }
    }

    /// Those of the headings below the title, down to this level.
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

    /// The address and text of a heading with its subsections, or of the page if it is empty.
    /// Subsections that don't fit into `room` are named instead.
    pub fn read(&self, heading: &str, room: usize) -> Result<(String, String), String> {
        let wanted = anchor(heading);
        let start = self.sections.iter().position(|it| wanted.is_empty() || it.anchor == wanted);
        let Some((first, rest)) = start.and_then(|start| self.sections[start..].split_first())
        else {
            let name = self.name;
            let anchors = Vec::from_iter(self.anchors(usize::MAX)).join(", #");
            return Err(format!(
                "{ROOT}/{name} has no heading \"{heading:.60}\". It has: #{anchors}"
            ));
        };
        let below = &rest[..rest.iter().take_while(|section| section.level > first.level).count()];
        let showing = |count: usize| {
            let (shown, left) = below.split_at(count);
            let end = shown.last().unwrap_or(first).span.end;
            let text = self.text[first.span.start..end].trim_end();
            match left.iter().map(|section| self.address(section)).collect::<Vec<_>>().join(", ") {
                left if left.is_empty() => text.to_owned(),
                left => format!("{text}\n\n[The rest is in: {left}]"),
            }
        };
        let fitting = (1..=below.len()).rev().map(showing).find(|text| text.len() <= room);
        Ok((self.address(first), fitting.unwrap_or_else(|| showing(0))))
    }
}

/// What GitHub makes of a heading, so that a link works in both places.
pub fn anchor(heading: &str) -> String {
    let is_kept = |it: &char| it.is_alphanumeric() || "-_".contains(*it);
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
                let anchor = match sections.iter().filter(|it| it.heading == heading).count() {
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
        let text = |heading, room| page.read(heading, room).unwrap().1;
        let key = "## The `a.b` key\nA\n```sh\n# remark\n```";

        assert_eq!(Vec::from_iter(page.anchors(6)), ["the-ab-key", "use", "b", "use-1"]);
        assert_eq!(text("", 1000), markdown.trim_end());
        assert_eq!(text("The a.b key", 1000), format!("{key}\n### Use\n{}", long.trim_end()));
        assert_eq!(
            text("the-ab-key", 99),
            format!("{key}\n\n[The rest is in: cxagent-docs/p#use]")
        );
        assert_eq!(text("use-1", 1), "### Use\nLast");
        assert!(page.read("remark", 1000).unwrap_err().ends_with("#the-ab-key, #use, #b, #use-1"));
    }
}
