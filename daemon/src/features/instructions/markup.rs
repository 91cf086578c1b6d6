//! What instruction files and commands say beyond their words: `@path`, code and comments.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// The places of a text's code spans and fenced blocks, in order.
pub struct Code(Vec<Range<usize>>);

impl Code {
    pub fn of(text: &str) -> Self {
        let mut places = Vec::new();
        for (event, place) in Parser::new(text).into_offset_iter() {
            if let Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) = event {
                places.push(place);
            }
        }
        Self(places)
    }

    pub fn holds(&self, offset: usize) -> bool {
        let next = self.0.partition_point(|place| place.end <= offset);
        self.0.get(next).is_some_and(|place| place.contains(&offset))
    }
}

/// Whether the character at `offset` starts a word, unlike the `@` of an address.
pub fn starts_word(text: &str, offset: usize) -> bool {
    let before = text[..offset].chars().next_back();
    before.is_none_or(|letter| letter.is_whitespace() || "([*_>\"'".contains(letter))
}

/// Gives what follows each `@` that may name a file. `\ ` stands for a blank in a name.
pub fn mentions(text: &str) -> Vec<String> {
    if !text.contains('@') {
        return Vec::new();
    }
    let code = Code::of(text);
    let mut names = Vec::new();
    let mut taken_up_to = 0;
    for (offset, _) in text.match_indices('@') {
        if offset < taken_up_to || !starts_word(text, offset) || code.holds(offset) {
            continue;
        }
        let rest = &text[offset + 1..];
        let mut previous = '@';
        let ends_name = |letter: char| {
            let is_escaped = previous == '\\' && letter == ' ';
            previous = letter;
            (letter.is_whitespace() && !is_escaped) || "#<`".contains(letter)
        };
        let word = &rest[..rest.find(ends_name).unwrap_or(rest.len())];
        taken_up_to = offset + word.len();
        // The word may be a link's text, as in `[@a.md](a.md)`.
        let word = word.split_once("](").map_or(word, |(start, _)| start);
        let name = word.trim_end_matches(|letter| ".,:;!?)]*_\"'".contains(letter));
        if !name.is_empty() {
            names.push(name.replace("\\ ", " "));
        }
    }
    names
}

/// Whether a mention was surely meant as a file, unlike `@scope/package` or `@example.org`.
pub fn is_surely_a_file(mention: &str) -> bool {
    let mention = mention.to_lowercase();
    ["./", "../", "~/"].iter().any(|start| mention.starts_with(start))
        || [".md", ".mdc", ".mdx", ".txt", ".rst"].iter().any(|end| mention.ends_with(end))
}

/// Removes the HTML comments that stand as blocks of their own.
pub fn without_comments(text: &str) -> String {
    if !text.contains("<!--") {
        return text.into();
    }
    let mut kept = String::new();
    let mut copied_up_to = 0;
    for (event, place) in Parser::new(text).into_offset_iter() {
        let block = &text[place.clone()];
        if event == Event::Start(Tag::HtmlBlock)
            && block.trim_start().starts_with("<!--")
            && let Some((comment, _)) = block.split_once("-->")
        {
            kept += &text[copied_up_to..place.start];
            copied_up_to = place.start + comment.len() + "-->".len();
        }
    }
    kept += &text[copied_up_to..];
    kept.trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_ends_where_the_sentence_goes_on() {
        for (text, expected) in [
            ("see @a.md: it says", "a.md"),
            ("@a.md\n- **@b/c.md**, (@~/d.md).", "a.md|b/c.md|~/d.md"),
            ("@my\\ notes.md and @a.md#part", "my notes.md|a.md"),
            ("[@a.md](a.md) <rules>@b.md</rules>", "a.md|b.md"),
            ("me@a.md, a lone @, `@b.md` and `` x @c.md ``", ""),
            ("```\n@a.md\n```\n@é.md", "é.md"),
        ] {
            assert_eq!(mentions(text).join("|"), expected, "{text}");
        }
        for word in ["scope/pkg", "host.org", "/components/ui", "scope/chart.js"] {
            assert!(!is_surely_a_file(word), "{word}");
        }
    }

    #[test]
    fn only_comments_that_are_blocks_go() {
        for (text, expected) in [
            ("<!-- a\n\n@b.md -->\nText", "Text"),
            ("<!-- a --> Text", "Text"),
            ("Text <!-- a -->", "Text <!-- a -->"),
            ("```\n<!-- a -->\n```", "```\n<!-- a -->\n```"),
            ("<!-- never closed", "<!-- never closed"),
        ] {
            assert_eq!(without_comments(text), expected);
        }
    }
}
