//! A Markdown file with optional YAML frontmatter, as people write it.

use std::path::Path;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value};
use serde_saphyr::DuplicateKeyPolicy;

use super::text::{DecodedText, with_plain_line_ends};

const MAX_HEADER_BYTES: usize = 64 * 1024;

#[derive(Debug, PartialEq)]
pub struct Document {
    pub header: Header,
    /// The body is not blank, and its lines end in `\n` alone.
    pub body: String,
    /// The body's first line in the file, from 1.
    pub first_line: usize,
    /// Whether the file has bytes that are not UTF-8, each of which is now U+FFFD.
    pub is_malformed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Header {
    pub name: Option<String>,
    pub description: Option<String>,
    pub argument_hint: Option<String>,
    disable_model_invocation: Option<String>,
    paths: Option<Value>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let DecodedText { text, is_malformed, .. } = DecodedText::of_file(path)?;
        Ok(Self { is_malformed, ..Self::parse(&text)? })
    }

    pub fn parse(text: &str) -> Result<Self> {
        let text = with_plain_line_ends(text);
        let (header, rest) = split(&text)?;
        let header = Header::parse(header)?;
        let blank = rest.split_inclusive('\n').take_while(|line| line.trim().is_empty());
        let body = &rest[blank.map(str::len).sum()..];
        if body.is_empty() {
            bail!("it has no body; write the instructions below the frontmatter");
        }
        let first_line = 1 + text[..text.len() - body.len()].matches('\n').count();
        Ok(Self { header, body: body.trim_end().into(), first_line, is_malformed: false })
    }

    /// Gives every field of the frontmatter. One that is not YAML counts as text.
    pub fn fields(text: &str) -> Result<Map<String, Value>> {
        let text = with_plain_line_ends(text);
        let mut fields = Map::new();
        for entry in entries(split(&text)?.0) {
            let Some((key, written)) = key_and_value(&entry) else { continue };
            match serde_saphyr::from_str::<Map<String, Value>>(&entry) {
                Ok(parsed) => fields.extend(parsed),
                Err(_) => _ = fields.insert(key.into(), one_line(written).into()),
            }
        }
        fields.retain(|_, value| !value.is_null());
        Ok(fields)
    }

    /// Gives the body's first line, which stands in for a missing description.
    pub fn opening(&self) -> String {
        let line = self.body.lines().next().unwrap_or_default();
        format!("{:.200}", one_line(line.trim_start_matches(['#', ' '])))
    }
}

/// Splits off the frontmatter, from the start of the file so that its line numbers are right.
fn split(text: &str) -> Result<(&str, &str)> {
    let mut lines = text.trim_start().split_inclusive('\n');
    let Some(opening) = lines.next().filter(|line| line.trim_end() == "---") else {
        return Ok(("", text));
    };
    let mut end = text.len() - text.trim_start().len() + opening.len();
    for line in lines {
        if matches!(line.trim_end(), "---" | "...") {
            return Ok((&text[..end], &text[end + line.len()..]));
        }
        end += line.len();
    }
    bail!("its frontmatter is not closed; end it with a line of ---")
}

impl Header {
    fn parse(yaml: &str) -> Result<Self> {
        if yaml.len() > MAX_HEADER_BYTES {
            bail!("its frontmatter is larger than the limit of 64 KiB");
        }
        let yaml = yaml.replacen("---", "", 1);
        let yaml: String = entries(&yaml).into_iter().map(keep_hashes).collect();
        let repaired = || entries(&yaml).into_iter().map(repair).collect::<String>();
        let header = Self::strict(&yaml).or_else(|_| Self::strict(&repaired()))?;
        let tidy = |text: Option<String>| {
            let line = one_line(&text?);
            if line.is_empty() { None } else { Some(line) }
        };
        Ok(Self {
            name: tidy(header.name),
            description: tidy(header.description),
            argument_hint: tidy(header.argument_hint),
            ..header
        })
    }

    fn strict(yaml: &str) -> Result<Self> {
        let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
        match serde_saphyr::from_str_with_options::<Option<Self>>(yaml, options) {
            Ok(header) => Ok(header.unwrap_or_default()),
            Err(error) => bail!("its frontmatter is not YAML: {}", error.without_snippet()),
        }
    }

    /// Whether the author wants the skill used only when a person names it.
    pub fn is_unlisted(&self) -> bool {
        let value = self.disable_model_invocation.as_deref().unwrap_or_default();
        ["true", "yes", "on"].iter().any(|word| value.eq_ignore_ascii_case(word))
    }

    /// The globs of the files that a rule is about. Without any, it is about all files.
    pub fn paths(&self) -> Vec<String> {
        match &self.paths {
            Some(Value::Array(items)) => {
                items.iter().filter_map(Value::as_str).map(String::from).collect()
            }
            Some(Value::String(text)) => split_globs(text),
            _ => Vec::new(),
        }
    }
}

/// Splits at the commas and blanks outside braces. A list of unquoted globs is no YAML, so it
/// arrives here as text too.
fn split_globs(text: &str) -> Vec<String> {
    let text = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let mut depth = 0;
    let pieces = text.split(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        depth == 0 && matches!(letter, ',' | ' ')
    });
    let globs = pieces.map(|piece| piece.trim_matches(['"', '\'']));
    globs.filter(|glob| !matches!(*glob, "" | "-")).map(String::from).collect()
}

/// Cuts YAML before each top-level key.
fn entries(yaml: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    for line in yaml.split_inclusive('\n') {
        match entries.last_mut() {
            Some(entry) if key_and_value(line).is_none() => *entry += line,
            _ => entries.push(line.into()),
        }
    }
    entries
}

fn key_and_value(entry: &str) -> Option<(&str, &str)> {
    let (key, value) = entry.split_once(':')?;
    let is_key = key.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    if is_key && !key.is_empty() { Some((key, value)) } else { None }
}

/// Quotes a value that YAML refuses and people mean as text, such as `Use for: releases`.
/// One that opens a bracket or a quote and never closes it is left to fail.
fn repair(entry: String) -> String {
    let Some((key, value)) = key_and_text(&entry) else { return entry };
    let is_open =
        |(open, close)| value.strip_prefix(open).is_some_and(|rest| !rest.contains(close));
    let pairs = [('[', ']'), ('{', '}'), ('"', '"'), ('\'', '\'')];
    if pairs.into_iter().any(is_open) || Header::strict(&entry).is_ok() {
        return entry;
    }
    quoted(key, value, &entry)
}

/// Quotes a text such as `Posts to #general`, whose end YAML would take for a comment. A real
/// comment has a blank after its `#`.
fn keep_hashes(entry: String) -> String {
    let Some((key, value)) = key_and_text(&entry) else { return entry };
    let is_plain_text =
        matches!(key, "description" | "argument-hint") && !value.starts_with(['"', '\'', '|', '>']);
    let first_hash = value.split(' ').find(|word| word.starts_with('#'));
    if is_plain_text && first_hash.is_some_and(|word| word != "#") {
        return quoted(key, value, &entry);
    }
    entry
}

/// Gives an entry's key, and its value on one line.
fn key_and_text(entry: &str) -> Option<(&str, String)> {
    let (key, value) = key_and_value(entry)?;
    let lines = value.lines().filter(|line| !line.starts_with('#'));
    Some((key, one_line(&lines.collect::<Vec<_>>().join(" "))))
}

/// The line breaks keep the line numbers of later errors right.
fn quoted(key: &str, value: String, entry: &str) -> String {
    format!("{key}: {}{}", Value::from(value), "\n".repeat(entry.lines().count()))
}

fn one_line(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn header(yaml: &str) -> Result<Header> {
        Document::parse(&format!("---\n{yaml}\n---\nBody.\n")).map(|document| document.header)
    }

    #[test]
    fn a_description_is_read_as_its_author_meant_it() {
        for (yaml, expected) in [
            ("description: Plain. # A remark", "Plain."),
            ("description: Posts to #general now", "Posts to #general now"),
            ("description: #1 of all\n  and #2\n# A remark", "#1 of all and #2"),
            ("description: 'To #a' #remark", "To #a"),
            ("description: >-\n  Folded\n  text: here\n", "Folded text: here"),
            ("description: |\n  Block\n  ---\n  # text", "Block --- # text"),
            ("description: Goes\n  on", "Goes on"),
            ("description: Goes\non unindented", "Goes on unindented"),
            ("description: 'It''s: quoted'", "It's: quoted"),
            ("description: \"A \\\"word\\\"\"", "A \"word\""),
            ("description: \"Ship it\" and the like", "\"Ship it\" and the like"),
            ("description: Use for: releases\n# A remark\nname: a", "Use for: releases"),
            ("description: Use for: tags\n  and: \"notes\"", "Use for: tags and: \"notes\""),
            ("description:\n  Use for: releases", "Use for: releases"),
            ("description:No space", "No space"),
            ("description: `make` *all* of it", "`make` *all* of it"),
            ("description: [Beta] Deploys", "[Beta] Deploys"),
            ("description: no", "no"),
            ("description: 1.10", "1.10"),
            ("description: Old\ndescription: New", "New"),
            ("  name: a\n  description: Indented", "Indented"),
            ("metadata:\n\tdescription: Inner\ndescription: >\n  Outer", "Outer"),
            ("allowed-tools:\n- Bash(git:*)\nwhen: a: b\ndescription: Known", "Known"),
        ] {
            assert_eq!(header(yaml).unwrap().description.as_deref(), Some(expected), "{yaml}");
        }
        for yaml in ["", "# A remark", "description:", "description: ' '", "license: MIT"] {
            assert_eq!(header(yaml).unwrap(), Header::default(), "{yaml}");
        }
    }

    #[test]
    fn paths_are_a_list_or_a_text_with_or_without_quotes() {
        for yaml in [
            "paths:\n  - \"**/*.{a,b}\"\n  - src/**",
            "paths:\n  - **/*.{a,b}\n  - src/**",
            "paths: **/*.{a,b}, src/**",
            "paths: '**/*.{a,b},src/**'",
            "paths: [**/*.{a,b}, 'src/**']",
        ] {
            assert_eq!(header(yaml).unwrap().paths(), ["**/*.{a,b}", "src/**"], "{yaml}");
        }
    }

    #[test]
    fn a_hint_in_brackets_stays_text() {
        for hint in ["[tag] [notes]", "[tag]", "<file> [a|b]", "{name}"] {
            let header = header(&format!("argument-hint: {hint}")).unwrap();
            assert_eq!(header.argument_hint.as_deref(), Some(hint));
        }
    }

    #[test]
    fn the_body_keeps_its_place_in_the_file() {
        for (text, body, first_line) in [
            ("# Title\n\nText\n", "# Title\n\nText", 1),
            ("---\n---\nText", "Text", 3),
            ("\n--- \r\nname: a\r\n---\t\r\n\r\n  Code\r\n---\r\n", "  Code\n---", 6),
            ("---\rname: a\r...\rText\r", "Text", 4),
        ] {
            let document = Document::parse(text).unwrap();
            assert_eq!((document.body.as_str(), document.first_line), (body, first_line));
        }
    }

    #[test]
    fn what_is_broken_is_refused_with_its_cause() {
        let deep = format!("---\nmetadata: {}\n---\nText", "[".repeat(20_000));
        let long = format!("---\n{}---\nText", "a: b\n".repeat(20_000));
        for (text, cause) in [
            ("", "no body"),
            ("---\nname: a\n---\n \n", "no body"),
            ("---\nname: a\nText", "not closed"),
            ("---\njust words\n---\nText", "not YAML"),
            ("---\ndescription: [open\n---\nText", "not YAML"),
            ("---\nwhen: a: b\n  c\ndescription: \"open\n---\nText", "line 4"),
            (&deep, "not YAML"),
            (&long, "64 KiB"),
        ] {
            let error = Document::parse(text).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains('\n'), "{text:.80}: {error}");
        }
    }

    proptest! {
        #[test]
        fn no_frontmatter_causes_a_panic(yaml in r#"(description:|a:|[\n\t "'\[\]{}#&*!|>é:-]){0,30}"#) {
            _ = header(&yaml);
        }
    }
}
