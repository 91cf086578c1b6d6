//! The test that the examples of a config in the manual load.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::keys::parse;

/// Parts of the findings that come of an example showing only the keys that it is about.
const LEFT_OUT: [&str; 2] = ["providers must hold", "names no instance"];

#[test]
fn the_config_examples_in_the_manual_load() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    let mut faults = Vec::new();
    let is_markdown = |page: &PathBuf| page.extension().is_some_and(|ending| ending == "md");
    for page in pages.chain([root.join("README.md")]).filter(is_markdown) {
        let text = fs::read_to_string(&page).unwrap();
        for (line, block) in json_blocks(&text) {
            let Some(config) = as_config(block) else { continue };
            count += 1;
            let (_, findings) = parse(&config);
            let name = page.file_name().unwrap().display();
            for problem in findings.errors.iter().chain(&findings.warnings) {
                if !LEFT_OUT.iter().any(|part| problem.contains(part)) {
                    faults.push(format!("{name}:{line}: {problem}"));
                }
            }
        }
    }
    assert!(count >= 12, "only {count} examples were found");
    let faults = faults.join("\n");
    assert!(faults.is_empty(), "Fix these, or mark a block that is no config as `text`:\n{faults}");
}

/// The JSON blocks of a page, each with its line number.
fn json_blocks(markdown: &str) -> impl Iterator<Item = (usize, &str)> {
    Parser::new(markdown).into_offset_iter().filter_map(|(event, span)| {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event else {
            return None;
        };
        let inside = markdown[span.clone()].split_once('\n')?.1.trim_end().trim_end_matches('`');
        let line = 1 + markdown[..span.start].matches('\n').count();
        if language.starts_with("json") { Some((line, inside.trim())) } else { None }
    })
}

/// A block counts if it starts with a key of the file, with an instance, or with a key of an
/// instance. Braces are optional.
fn as_config(block: &str) -> Option<String> {
    let key = block.split('"').nth(1)?;
    let known = parse(r#"{"providers": {"a": {}}}"#).1.known;
    let is_bare = block.starts_with('"');
    if known.contains(key) {
        return Some(if is_bare { format!("{{{block}\n}}") } else { block.into() });
    }
    if is_bare && block.split('"').nth(3) == Some("kind") {
        return Some(format!("{{\"defaultProvider\": \"{key}\", \"providers\": {{{block}\n}}}}"));
    }
    let kind = if block.contains("\"kind\"") { "" } else { "\"kind\": \"mock\"," };
    let instance = format!("{{\"providers\": {{\"a\": {{{kind}{block}\n}}}}}}");
    if is_bare && known.contains(&format!("providers.a.{key}")) { Some(instance) } else { None }
}
