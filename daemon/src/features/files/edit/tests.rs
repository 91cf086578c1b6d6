//! Edits, from the arguments to the bytes on disk.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::sync::Arc;

use cxagent_core::tool::{CallContext, ToolEffect, ToolResult};
use futures_util::future::join_all;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::diff;
use super::replace::Replacement;
use super::view::View;
use crate::features::files::file;
use crate::features::files::file::{MAX_LOADED_BYTES, TOO_LARGE};
use crate::features::files::testing::{FakeHost, Fixture, call, property_config};

fn replacing(pattern: &str, replacement: &str) -> Value {
    json!({"path": "file", "pattern": pattern, "replacement": replacement})
}

fn writing(content: &str) -> Value {
    json!({"path": "file", "content": content})
}

fn replace(old: &[u8], pattern: &str, text: &str, all: bool) -> Result<Vec<u8>, String> {
    Ok(Replacement::new(pattern, text, all)?.apply(&View::new(old), 1000)?.content)
}

fn check(cases: &[(&[u8], &str, &str, &[u8])]) {
    for (old, pattern, text, expected) in cases {
        let new = replace(old, pattern, text, false).map(|new| new.escape_ascii().to_string());
        assert_eq!(new, Ok(expected.escape_ascii().to_string()), "{pattern:?} to {text:?}");
    }
}

#[test]
fn a_replacement_keeps_what_the_model_cannot_see() {
    check(&[
        (b"\xEF\xBB\xBFone\n", "one", "two", b"\xEF\xBB\xBFtwo\n"),
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
        (b"a\nb", "a", "x", b"x\nb"),
        (b"a\nb\n\n", "a", "x", b"x\nb\n\n"),
        (b"\xFF\ncaf\xE9 = 1\n", "caf\u{fffd} = 1", "caf\u{fffd} = 2", b"\xFF\ncaf\xE9 = 2\n"),
        (b"a.*\n", ".*", "$0\\1", b"a$0\\1\n"),
    ]);
}

#[test]
fn a_match_that_differs_in_indentation_keeps_that_of_the_file() {
    check(&[
        (b"\tone;\n", "    one", "    two", b"\ttwo;\n"),
        (b"\t\tx\n", "        x", "        if a:\n            x", b"\t\tif a:\n\t\t\tx\n"),
        (b"\t\tx\n", "        x", "        x\n    y", b"\t\tx\n\ty\n"),
        (b"\tx\n", "    x", "    /*\n     */", b"\t/*\n\t */\n"),
        (b"    x\n", "\tx", "\tif a:\n\t\tx", b"    if a:\n        x\n"),
        (b"\tif a:\r\n\t\tb\r\n", "if a:\n  b", "if a:\n  b\nc", b"\tif a:\r\n\t\tb\r\n\tc\r\n"),
        (b"a:\n    b\n", "a:\n  b", "a:\n  c:\n    b", b"a:\n    c:\n        b\n"),
        (b"a:\n\tb\nc\n", "a:\nb\nc", "a:\nB\nc", b"a:\n\tB\nc\n"),
        (b"a  \n \nb\n", "a\n\nb", "a\n\nc", b"a  \n \nc\n"),
        (b"x = f(\n\t1)\n", "f(\n  1)", "g(\n  2)", b"x = g(\n\t2)\n"),
        (b"\ta\n\tb\n\tc\n", "  b\n", "", b"\ta\n\tc\n"),
    ]);
}

#[test]
fn a_match_that_starts_within_the_indentation_never_misplaces_a_line() {
    let code = b"if a:\n        b()\nc\n";
    check(&[
        (code, "    b()", "    b()\n    e()", b"if a:\n        b()\n        e()\nc\n"),
        (code, "    b()\n", "    b()\n\n    e()\n", b"if a:\n        b()\n\n        e()\nc\n"),
        (code, "b()", "b()\n        e()", b"if a:\n        b()\n        e()\nc\n"),
        (code, "b()", "b()\n\ne()", b"if a:\n        b()\n\ne()\nc\n"),
        (code, "    b()\nc", "    B()\nC", b"if a:\n        B()\nC\n"),
        (code, "    b()\n", "", b"if a:\nc\n"),
        (b"\t\tb\r\n", "\tb", "\tb\n\te", b"\t\tb\r\n\t\te\r\n"),
    ]);
    assert_eq!(replace(b" a\n  a\n", " a", " a\n b", true).unwrap(), b" a\n b\n  a\n  b\n");
    for (pattern, text) in [
        ("b()", "b()\ne()"),
        ("    b()", "    b()\n        e()"),
        ("    b()\nc", "    b()\n    e()\nc"),
    ] {
        let error = replace(code, pattern, text, false).unwrap_err();
        assert!(error.starts_with("Line 2 is indented more"), "{text:?}: {error}");
    }
}

#[test]
fn a_huge_diff_is_abridged_and_still_shows_what_is_new() {
    let half = "€x".repeat(200_000);
    let cases = [
        (format!("{half}A{half}\n"), format!("{half}NEW{half}\n"), 1000),
        (format!("{half}{half}\n"), format!("{half}\nNEW{half}\n"), 1000),
        (format!("{half}\nA\n"), format!("{half}\nNEW\n"), 1000),
        ("an old line\n".repeat(100_000), "NEW\n".into(), 530_000),
    ];
    for (old, new, most) in cases {
        let diff = diff::unified(&"file", Some(old.as_bytes()), new.as_bytes());
        assert!(diff.len() < most, "{} bytes", diff.len());
        assert!(diff.contains("NEW") && diff.contains("\\ This diff is abridged"), "{diff:.2000}");
    }
}

#[test]
fn a_failed_replacement_says_how_to_succeed() {
    let code = b"def add(a, b):\n    return a - b\n";
    let cases: [(&[u8], &str, &str, &str); 10] = [
        (code, "return a-b", "x", "starts at line 2:\n    return a - b"),
        (code, "1\tdef add(a, b):", "x", "starts at line 1:\ndef add(a, b):"),
        (code, "zzz", "x", "Read the file again."),
        (b"a\nb\na\n", "a", "x", "matches at lines 1, 3, so"),
        (b"}\n}\n}\n", "}\n}", "x", "matches at lines 1, 2, so"),
        (b"\ta\n\t\ta\n", "  a", "x", "give its exact indentation"),
        (b"xy\n", "x ", "z", "is not in the file"),
        (b"a", "", "x", "`pattern` is empty"),
        (b"a", "a", "a", "are the same"),
        (b"a\xE9b", "a\u{fffd}b", "x\u{fffd}y", "would destroy them"),
    ];
    for (old, pattern, text, expected) in cases {
        let error = replace(old, pattern, text, false).unwrap_err();
        assert!(error.contains(expected), "{pattern:?}: {error}");
    }
}

#[test]
fn all_replaces_every_match_up_to_the_size_limit() {
    assert_eq!(replace(b"a\r\na\n", "a", "b\nc", true).unwrap(), b"b\r\nc\r\nb\nc\n");
    let swollen = replace(&[b'a'; 100_000], "a", &"b".repeat(100_000), true);
    assert_eq!(swollen, Err(TOO_LARGE.into()));
}

#[tokio::test]
async fn an_overwrite_keeps_the_conventions_of_the_file() {
    let cases: [(&[u8], &str, &[u8]); 6] = [
        (b"\xEF\xBB\xBFone\n", "two\n", b"\xEF\xBB\xBFtwo\n"),
        (b"\xEF\xBB\xBFone\n", "\u{feff}two\n", b"\xEF\xBB\xBFtwo\n"),
        (b"a\r\nb\r\n", "x\ny\nz\n", b"x\r\ny\r\nz\r\n"),
        (b"a\r\n\xE9\nc\r\n", "A\n\u{fffd}\nC\n", b"A\r\n\xE9\nC\r\n"),
        (b"a\n", "a\r\n", b"a\r\n"),
        (b"\0\r\n", "a\n", b"a\n"),
    ];
    let fixture = Fixture::new();
    for (old, content, expected) in cases {
        fixture.write("file", old);
        fixture.run("write_file", writing(content)).await;
        assert_eq!(fixture.read("file"), expected, "{content:?}");
    }
}

#[tokio::test]
async fn utf_16_stays_utf_16_and_its_diff_is_text() {
    let fixture = Fixture::new();
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide = |text: &str| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        fixture.write("file", wide("\u{feff}😀\r\none\r\n"));
        let output = fixture.run("replace_in_file", replacing("one", "two\n€")).await;
        assert!(output.diff().unwrap().ends_with("-one\r\n+two\r\n+€\r\n"));
        assert_eq!(fixture.read("file"), wide("\u{feff}😀\r\ntwo\r\n€\r\n"));
        fixture.run("write_file", writing("three\n")).await;
        assert_eq!(fixture.read("file"), wide("\u{feff}three\r\n"));
    }
    fixture.write("file", b"\xFF\xFEa\0b");
    assert_eq!(
        fixture.run("replace_in_file", replacing("a", "c")).await.text,
        "file is damaged UTF-16."
    );
}

#[tokio::test]
async fn a_new_file_gets_its_folders_and_a_diff() {
    let fixture = Fixture::new();
    let output = fixture.run("write_file", json!({"path": "a/b/c", "content": "x\n"})).await;
    assert_eq!(output.text, "Created a/b/c.");
    assert_eq!(output.diff().unwrap(), "--- /dev/null\n+++ b/a/b/c\n@@ -0,0 +1 @@\n+x\n");
    fixture.write("usual", "");
    let mode = |name| fixture.path(name).metadata().unwrap().mode();
    assert_eq!((fixture.read("a/b/c"), mode("a/b/c")), (b"x\n".into(), mode("usual")));
}

#[tokio::test]
async fn the_old_content_is_stored_for_undo_or_nothing_is_written() {
    let fixture = Fixture::new();
    fixture.write("file", "old\n");
    let host = Arc::new(FakeHost { is_disk_full: true, ..FakeHost::default() });
    let result =
        fixture.run_as(CallContext { host, ..call() }, "write_file", writing("new\n")).await;
    assert_eq!(result.text, "The disk is full.");
    assert_eq!(fixture.read("file"), b"old\n");

    let host = Arc::new(FakeHost::default());
    let context = CallContext { host: host.clone(), ..call() };
    fixture.run_as(context, "write_file", writing("new\n")).await;
    assert_eq!(host.changes.lock()[0].path, fixture.path("file"));
    assert_eq!(*host.contents.lock(), [b"old\n", b"new\n"]);
}

#[tokio::test]
async fn modes_and_links_survive() {
    for (mode, is_hard_linked) in [(0o755, false), (0o600, false), (0o640, true)] {
        let fixture = Fixture::new();
        fixture.write("real", "a long line\n");
        fs::set_permissions(fixture.path("real"), Permissions::from_mode(mode)).unwrap();
        symlink("real", fixture.path("file")).unwrap();
        if is_hard_linked {
            fs::hard_link(fixture.path("real"), fixture.path("twin")).unwrap();
        }
        fixture.run("replace_in_file", replacing("long ", "")).await;
        assert!(fixture.path("file").is_symlink());
        assert_eq!(fixture.path("real").metadata().unwrap().mode() & 0o777, mode);
        for entry in fs::read_dir(&fixture.workspace.cwd).unwrap() {
            assert_eq!(fs::read(entry.unwrap().path()).unwrap(), b"a line\n");
        }
    }
}

#[tokio::test]
async fn simultaneous_replacements_all_land() {
    let fixture = Fixture::new();
    let lines = |word| (0..30).map(|number| format!("{word}{number};\n")).collect::<Vec<_>>();
    let old = lines("old");
    let new = lines("new");
    fixture.write("file", old.concat());
    let edits = old.iter().zip(&new).map(|(old, new)| replacing(old, new));
    join_all(edits.map(|arguments| fixture.run("replace_in_file", arguments))).await;
    assert_eq!(fixture.read("file"), new.concat().as_bytes());
}

#[tokio::test]
async fn what_the_user_saved_after_a_read_is_not_overwritten() {
    let fixture = Fixture::new();
    let after = |result: ToolResult| {
        let mut call = call();
        call.is_from_model = true;
        for effect in result.effects {
            if let ToolEffect::FileSeen { path, content_hash } = effect {
                call.seen_hashes.insert(path, content_hash);
            }
        }
        call
    };
    let read = || fixture.run("read_file", json!({"path": "file"}));
    fixture.write("file", "one\n");
    let seen = read().await;
    fixture.write("file", "one\nmine\n");
    // A replacement lands, but must not make the file count as read.
    let replaced = fixture.run_as(after(seen), "replace_in_file", replacing("one", "two")).await;
    assert!(replaced.text.ends_with("Read it again."));
    let refused = fixture.run_as(after(replaced), "write_file", writing("lost\n")).await;
    assert!(refused.is_error && refused.text.ends_with("Read it first."));
    assert_eq!(fixture.read("file"), b"two\nmine\n");

    let written = fixture.run_as(after(read().await), "write_file", writing("three\n")).await;
    fixture.run_as(after(written), "write_file", writing("four\n")).await;
    assert_eq!(fixture.read("file"), b"four\n");
}

#[tokio::test]
async fn an_approval_covers_only_the_file_that_was_shown() {
    for (tool, arguments, before) in [
        ("replace_in_file", replacing("one", "two"), Some("one\n")),
        ("write_file", writing("two\n"), Some("one\n")),
        ("write_file", writing("two\n"), None),
    ] {
        let fixture = Fixture::new();
        if let Some(content) = before {
            fixture.write("file", content);
        }
        let mut prepared = fixture.prepare(tool, arguments).unwrap();
        assert!(prepared.preview(true).await.unwrap().ends_with("+two\n"));
        fixture.write("file", "one\nmine\n");
        let output = prepared.run(&fixture.workspace, call()).await;
        assert!(output.is_error && output.text.ends_with("Read it again."));
        assert_eq!(fixture.read("file"), b"one\nmine\n");
    }
}

#[tokio::test]
async fn a_link_made_after_the_gate_is_not_followed() {
    let fixture = Fixture::new();
    let prepared =
        fixture.prepare("write_file", json!({"path": "out/new", "content": ""})).unwrap();
    symlink("..", fixture.path("out")).unwrap();
    assert!(prepared.run(&fixture.workspace, call()).await.text.contains("leads somewhere else"));
    assert!(!fixture.path("../new").exists());
}

#[tokio::test]
async fn refuses_what_it_must_not_edit() {
    let mut fixture = Fixture::new();
    fixture.workspace.unsaved = vec![fixture.path("open")];
    fixture.write("folder/huge", vec![b'a'; MAX_LOADED_BYTES + 1]);
    fixture.write("binary", "secre\0");
    fixture.write("private", "secret");
    for (path, expected) in [
        ("open", "unsaved changes"),
        ("folder", "it is a folder"),
        ("folder/huge", "limited to files of 10 MiB"),
        ("binary", "is a binary file"),
        ("absent", "does not exist"),
        ("private", "Read the file again."),
    ] {
        let arguments = json!({"path": path, "pattern": "secrex", "replacement": ""});
        let output = fixture.run("replace_in_file", arguments).await;
        assert!(output.is_error && output.text.contains(expected), "{}", output.text);
    }
}

/// Bytes of all awkward kinds, with no NUL and no `#`.
fn awkward() -> impl Strategy<Value = Vec<u8>> {
    let pieces: &[&[u8]] =
        &[b"a", b"b", b" ", b"\t", b"\n", b"\n", b"\r\n", b"\r", b"\xE9", b"\xE2\x82\xAC", b"--"];
    prop::collection::vec(prop::sample::select(pieces), 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(property_config())]

    #[test]
    fn an_edit_changes_only_the_replaced_bytes_and_its_diff_applies(
        bom in prop::sample::select(&["", file::BOM][..]),
        (before, inside, after) in (awkward(), awkward(), awkward()),
        text in "[ab\t\n]{0,12}",
    ) {
        // The dot keeps the match from starting in the indentation.
        let before = [bom.as_bytes(), &before, b"."].concat();
        let old = [&before[..], b"#", &inside, b"#", &after].concat();
        let pattern = format!("#{}#", String::from_utf8_lossy(&inside));
        let new = replace(&old, &pattern, &text, false).unwrap();
        let middle = new.strip_prefix(&before[..]).and_then(|rest| rest.strip_suffix(&after[..]));
        prop_assert_eq!(middle.map(|bytes| View::new(bytes).text), Some(text));

        let diff = diff::unified(&"file", Some(&old), &new);
        let patch = diffy::Patch::from_str(&diff).unwrap();
        let patched = diffy::apply(&String::from_utf8_lossy(&old), &patch).unwrap();
        prop_assert_eq!(patched, String::from_utf8_lossy(&new));
    }

    #[test]
    fn a_loose_match_changes_the_words_that_were_asked_for(
        old in "[ab€ \t\n]{0,20}",
        pattern in "[ab€ \t\n]{1,4}",
        text in "[abc \t\n]{0,8}",
    ) {
        let words = |text: &str| text.replace([' ', '\t'], "");
        if let Ok(new) = replace(old.as_bytes(), &pattern, &text, false) {
            let (old, new) = (words(&old), words(str::from_utf8(&new).unwrap()));
            let (pattern, text) = (words(&pattern), words(&text));
            let mut cuts = (0..=old.len()).filter_map(|at| old.split_at_checked(at));
            let explains = |(before, rest): (&str, &str)| {
                rest.strip_prefix(&pattern).is_some_and(|after| [before, &text, after].concat() == new)
            };
            prop_assert!(cuts.any(explains));
        }
    }
}
