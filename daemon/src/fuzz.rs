//! What must hold for any input to the features' parsers. The targets in `.fuzz/` call these.
//!
//! Where a check needs two texts, a NUL parts them.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use cxagent_core::agent::{CallInfo, CallTarget};
use cxagent_core::config::{HookName, HookSource, Hooks};
use cxagent_core::lines;
use cxagent_os::Captured;
use cxagent_permission::{Access, Domain, Endpoint};
use hyper::{Method, Request};
use serde_json::{Map, Value, json};
use similar::DiffTag;

use crate::features::files::edit::indentation::Patch;
use crate::features::files::edit::patch::hunks;
use crate::features::files::edit::patch::parse::{Action, Line, parse};
use crate::features::files::edit::view::View;
use crate::features::files::notebook::Notebook;
use crate::features::hooks::output;
use crate::features::instructions::markup;
use crate::features::network::exchange::endpoint_of;
use crate::features::skills::template::{Part, Template};

/// A patch's line endings change nothing, and a hunk that applies adds and removes just its lines.
pub fn patch(text: &str) {
    let text = text.replace('\r', "");
    let (file, body) = text.split_once('\0').unwrap_or(("", &text));
    let file = format!("{file}\n");
    let patch = update(body);
    assert_eq!(parse(&patch), parse(&patch.replace('\n', "\r\n")));
    for section in parse(&patch).unwrap_or_default() {
        let Action::Update { hunks, .. } = section.action else { continue };
        let Ok(patched) = hunks::apply(&file, &hunks) else { continue };
        let lines = || hunks.iter().flat_map(|hunk| &hunk.lines);
        assert_eq!(
            file.lines().count() + lines().filter_map(Line::after).count(),
            patched.text.lines().count() + lines().filter_map(Line::before).count()
        );
    }
}

/// The patch from a file's bytes to a new text gives that text, in the file's line endings.
pub fn edit(bytes: &[u8]) {
    let mut halves = bytes.splitn(2, |byte| *byte == 0);
    let (Some(old), Some(new)) = (halves.next(), halves.next()) else { return };
    let new = String::from_utf8_lossy(new).replace(['\r', '\u{feff}'], "") + "\n";
    let view = View::new(old);
    let sections = parse(&update(&difference(&view.text, &new))).expect("the patch is valid");
    let Action::Update { hunks, .. } = &sections[0].action else { panic!("{sections:?}") };
    let patched = hunks::apply(&view.text, hunks).expect("the hunk is the whole file").text;
    let is_open_ended = !view.text.is_empty() && !view.text.ends_with('\n');
    assert_eq!(patched, new[..new.len() - usize::from(is_open_ended)]);

    let splice =
        |text: &str| view.splice([Ok(Patch { range: 0..view.text.len(), text: text.into() })]);
    assert_eq!(splice(&view.text).as_deref(), Ok(old));
    let written = splice(&patched);
    if str::from_utf8(old).is_ok() {
        let written = written.expect("UTF-8 can hold any text");
        assert_eq!(View::new(&written).text, patched);
        let count = |bytes: &[u8], end: &str| memchr::memmem::find_iter(bytes, end).count();
        let is_all_crlf = |bytes| count(bytes, "\r\n") == count(bytes, "\n");
        assert!(!old.contains(&b'\n') || !is_all_crlf(old) || is_all_crlf(&written));
    }
}

/// No edit changes no byte of a notebook, and a text that is put into a cell is read back from it.
pub fn notebook(text: &str) {
    let (json, added) = text.split_once('\0').unwrap_or((text, ""));
    let path = Path::new("a.ipynb");
    let Some(notebook) = Notebook::parse(path, json.as_bytes()) else { return };
    let cells = notebook.editable_text();
    assert_eq!(cells.matches('\n').count(), notebook.text().matches('\n').count());
    if let Ok(same) = notebook.with_text(&cells) {
        assert_eq!(same, json.as_bytes());
    }
    let edited = cells.replacen("]\n", &format!("]\n{added}"), 1);
    if let Ok(new) = notebook.with_text(&edited) {
        let again = Notebook::parse(path, &new).expect("it is still a notebook");
        assert!(again.editable_text() == edited || edited.contains('\r'));
    }
}

/// A guard that fails or refuses never lets a call pass unasked. A byte order mark changes nothing.
pub fn hook(stdout: &str) {
    let stdout = stdout.trim_start_matches('\u{feff}');
    let json: Value = serde_json::from_str(stdout).unwrap_or_default();
    let refuses =
        json["decision"] == "block" || json["hookSpecificOutput"]["permissionDecision"] == "deny";
    for event in [
        HookName::PreToolUse,
        HookName::PermissionRequest,
        HookName::PostToolUse,
        HookName::SessionStart,
    ] {
        for code in [0, 1, 2] {
            let output::Reading { answer, warnings } = read_hook(event, stdout, code);
            let is_stopped = answer.block.is_some() || answer.ask.is_some();
            assert!(is_stopped || event != HookName::PreToolUse || (code == 0 && !refuses));
            let marked = read_hook(event, &format!("\u{feff}{stdout}"), code);
            assert_eq!((answer, warnings), (marked.answer, marked.warnings));
        }
    }
}

/// An argument of a custom command adds no command, and stays one piece of text in each.
pub fn template(text: &str) {
    const PLAIN: &str = "#\0";
    let (body, argument) = text.split_once('\0').unwrap_or((text, ""));
    assert!(markup::without_comments(body).len() <= body.len());
    // A line with a `#` is split only at blanks.
    let line = format!("#{}", argument.replace(char::is_whitespace, ""));
    let (Some(plain), Some(filled)) = (Template::new(body, PLAIN), Template::new(body, &line))
    else {
        return;
    };
    assert_eq!(plain.parts.len(), filled.parts.len());
    assert_eq!(plain.mentions.len(), filled.mentions.len());
    // The splitter doesn't know `$(…)`, and the template knows no comment.
    if body.contains(['(', '#']) {
        return;
    }
    for pair in plain.parts.iter().zip(&filled.parts) {
        if let (Part::Command(plain), Part::Command(filled)) = pair
            && let Some(words) = shlex::split(plain)
        {
            let expected = words.iter().map(|word| word.replace(PLAIN, &line)).collect();
            assert_eq!(shlex::split(filled), Some(expected), "{filled}");
        }
    }
}

/// The host that the proxy judges is the one that it names to a server, and that its advice allows.
pub fn proxy(target: &str) {
    for method in [Method::CONNECT, Method::GET] {
        let Ok(request) = Request::builder().method(method).uri(target).body(()) else { continue };
        let Ok(endpoint) = endpoint_of(&request) else { continue };
        let url = format!("http://{endpoint}/").parse().expect("an endpoint fits a URL");
        assert_eq!(Endpoint::of_url(&url).as_ref(), Some(&endpoint));
        let advice = endpoint.as_domain().parse::<Domain>();
        assert!(endpoint.port == 0 || advice.is_ok_and(|domain| domain.matches(&endpoint)));
    }
}

fn update(body: &str) -> String {
    format!("*** Begin Patch\n*** Update File: a\n{body}\n*** End Patch")
}

/// Gives one hunk that has all lines of both texts.
fn difference(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.split_terminator('\n').collect::<Vec<_>>());
    let mut hunk = String::new();
    for (tag, from, to) in lines::compare(&old, &new).iter().map(|run| run.as_tag_tuple()) {
        if tag == DiffTag::Equal {
            hunk.extend(old[from].iter().map(|line| format!(" {line}\n")));
        } else {
            hunk.extend(old[from].iter().map(|line| format!("-{line}\n")));
            hunk.extend(new[to].iter().map(|line| format!("+{line}\n")));
        }
    }
    hunk
}

/// Reads what a hook would have printed. Nothing is run.
fn read_hook(event: HookName, stdout: &str, code: i32) -> output::Reading {
    let events = json!({event.to_string(): [{"hooks": [{"command": "hook"}]}]});
    let (hooks, _) = Hooks::parse(&events, HookSource::User);
    let call = CallInfo {
        tool: "run_shell".into(),
        args: Map::from_iter([("command".into(), "ls".into()), ("tty".into(), true.into())]),
        plugin: None,
        target: CallTarget::Other,
        call_id: String::new(),
        server_and_tool: None,
        access: Access::Free,
    };
    let status = ExitStatus::from_raw(code << 8);
    let captured = Captured { status, stdout: stdout.into(), stderr: Vec::new(), dropped: 0 };
    output::read(hooks.iter().next().expect("the hook is valid"), Some(&call), Ok(captured))
}

#[test]
fn the_checks_hold_for_usual_input() {
    patch("a\nb\0@@ a\n-b\n+c\n+d");
    edit(b"\xef\xbb\xbfa\r\nb\r\nc\0a\nnew\nc");
    notebook("{\"cells\": [{\"cell_type\": \"code\", \"source\": [\"a\\n\", \"b\"]}]}\0new\n");
    hook(r#"{"hookSpecificOutput": {"permissionDecision": "deny"}}"#);
    template("See @$1 and !`grep \"$1\" '$ARGUMENTS' $1`.\0it's;$(id)");
    for target in ["Example.com.:443", "http://me@[::1]:8080/a?b"] {
        proxy(target);
    }
}
