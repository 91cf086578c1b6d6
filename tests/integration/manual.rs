//! The manual is complete and holds together. Each failure says what to add.
//!
//! The checks of config keys and examples are in `daemon/src/config/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The text of each file in `docs/`, by its path from the root.
fn pages() -> BTreeMap<PathBuf, String> {
    let files = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    files.map(|path| (path.strip_prefix(root()).unwrap().into(), read(&path))).collect()
}

fn read(path: &Path) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn parse(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES)
}

/// The words of each code span, and of each line of a code block.
fn code_in(markdown: &str) -> Vec<Vec<String>> {
    let code = parse(markdown).into_offset_iter().filter_map(|(event, span)| match event {
        Event::Code(code) => Some(code.to_string()),
        Event::Start(Tag::CodeBlock(_)) => Some(markdown[span].to_owned()),
        _ => None,
    });
    let is_gap = |it: char| !it.is_alphanumeric() && !"-_/.".contains(it);
    let words = |line: &str| line.split(is_gap).map(String::from).collect();
    code.flat_map(|code| code.lines().map(words).collect::<Vec<_>>()).collect()
}

#[track_caller]
fn assert_none(faults: Vec<String>) {
    assert!(faults.is_empty(), "The manual needs this:\n- {}\n", faults.join("\n- "));
}

#[test]
fn every_page_is_in_the_index_and_in_the_daemon() {
    let listed = Daemon::start().call("docs/list", json!({}));
    let built_in = each(listed["pages"].list(), "name");
    let names = pages().into_keys().map(|path| path.file_stem().unwrap().display().to_string());
    let missing = names.filter(|name| name != "README" && !built_in.list().contains(&json!(name)));
    let row = |name| format!("Add a row to docs/README.md: | [Title]({name}.md) | Topic |");
    assert_none(missing.map(row).collect());
}

#[test]
fn the_contents_fit_with_each_pages_main_headings() {
    let daemon = Daemon::start();
    let contents = daemon.call("docs/get", json!({}));
    let contents = contents["text"].text();

    assert!(contents.len() <= 8750, "{} bytes", contents.len());
    assert!(
        contents.contains(" #loading"),
        "the headings no longer fit; use fewer or shorter ones"
    );
}

#[test]
fn every_link_resolves() {
    let daemon = Daemon::start();
    let (mut client, mut faults) = (daemon.connect(), Vec::new());
    let readme = PathBuf::from("README.md");
    for (page, text) in pages().into_iter().chain([(readme.clone(), read(&readme))]) {
        for event in parse(&text) {
            let Event::Start(Tag::Link { dest_url: link, .. }) = event else { continue };
            let (file, heading) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let address = format!("{}#{heading}", target.file_stem().unwrap().display());
            let problem = match heading {
                _ if link.contains(':') => None,
                _ if !root().join(&target).exists() => Some("there is no such file.".into()),
                _ if heading.is_empty() || target.parent() != Some("docs".as_ref()) => None,
                _ => client
                    .try_call("docs/get", json!({"address": address}))
                    .err()
                    .map(|it| it.message),
            };
            faults.extend(
                problem.map(|it| format!("Fix the link to {link} in {}: {it}", page.display())),
            );
        }
    }
    assert_none(faults);
}

#[test]
fn every_subcommand_and_flag_is_named() {
    let daemon = Daemon::prepare();
    let code: Vec<_> = pages().values().flat_map(|text| code_in(text)).collect();
    let is_named =
        |words: &[String]| code.iter().any(|it| words.iter().all(|word| it.contains(word)));
    let mut faults = Vec::new();
    for (command, flags) in subcommands(&daemon) {
        let line = format!("cxagent {}", command.join(" "));
        if !is_named(&command) {
            faults.push(format!("Add `{line}` to docs/cli.md."));
        }
        let unnamed = flags.iter().filter(|flag| !is_named(&[flag.to_string()]));
        faults.extend(unnamed.map(|flag| format!("Add `{flag}` of `{line}` to docs/cli.md.")));
    }
    assert_none(faults);
}

#[test]
fn every_slash_command_method_and_tool_is_named() {
    let daemon = Daemon::start();
    daemon.model.script([say("Done.")]);
    daemon.session().run("Hello.");
    let words_in = |text: &str| code_in(text).into_iter().flatten().collect::<BTreeSet<_>>();
    let (commands, manual) = (
        words_in(&read("docs/commands.md".as_ref())),
        words_in(&pages().into_values().collect::<Vec<_>>().join("\n")),
    );
    let mut faults = Vec::new();
    let mut require = |known: &BTreeSet<String>, name: &str, page: &str| {
        faults.extend((!known.contains(name)).then(|| format!("Add `{name}` to docs/{page}.md.")));
    };

    for command in daemon.call("command/list", json!({}))["commands"].list() {
        require(&commands, &format!("/{}", command["name"].text()), "commands");
    }
    for method in daemon.call("initialize", json!({"protocolVersion": 1}))["capabilities"].list() {
        require(&manual, method.text(), "protocol");
    }
    for tool in daemon.model.request(0).tools() {
        require(&manual, tool, "tools");
    }
    assert_none(faults);
}
