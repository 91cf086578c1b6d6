//! `glob` and `grep` on small trees.

use std::os::unix::fs::symlink;
use std::sync::Arc;

use cxagent_permission::Access;
use serde_json::json;

use crate::features::files::testing::{Fixture, call};

/// Every file holds `needle`, but only four are to be found.
fn tree() -> Fixture {
    let fixture = Fixture::new();
    let found = ["z.rs", "src/b.rs", "src/deep/a.rs", ".ci/run"];
    let passed_over = ["out/x.rs", ".git/x.rs", "private/x.rs", "src/private", "../other/x.rs"];
    for name in found.iter().chain(&passed_over) {
        fixture.write(name, "needle\n");
    }
    fixture.write(".gitignore", "out/\n");
    // An ignore file above the repository has no say in it.
    fixture.write("../.gitignore", "z.rs\n");
    symlink("../other", fixture.path("folder-link")).unwrap();
    symlink("../other/x.rs", fixture.path("file-link")).unwrap();
    fixture
}

#[tokio::test]
async fn glob_finds_files_in_a_stable_order() {
    let fixture = tree();
    let absolute = fixture.path("src/*.rs");
    for (arguments, expected) in [
        (json!({"pattern": "*.rs"}), "src/b.rs\nsrc/deep/a.rs\nz.rs\n"),
        (json!({"pattern": "**/{a,z}.rs"}), "src/deep/a.rs\nz.rs\n"),
        (json!({"pattern": "./*.rs"}), "z.rs\n"),
        (json!({"pattern": "src/*.rs"}), "src/b.rs\n"),
        (json!({"pattern": absolute}), "src/b.rs\n"),
        (json!({"pattern": "src/"}), "src/b.rs\nsrc/deep/a.rs\n"),
        (json!({"pattern": "*/*.rs", "path": "src"}), "src/deep/a.rs\n"),
        (json!({"pattern": "run"}), ".ci/run\n"),
        (json!({"pattern": "*.rs", "path": "out"}), "out/x.rs\n"),
        (json!({"pattern": "*.c"}), "No files match."),
        (json!({"pattern": "z.rs", "limit": 1}), "z.rs\n"),
        (
            json!({"pattern": "*.rs", "limit": 1}),
            "src/b.rs\n[Stopped at 1. Narrow the search or raise limit.]",
        ),
    ] {
        let text = fixture.run("glob", arguments.clone()).await.text;
        assert_eq!(without_links(&text), expected.trim_end(), "{arguments}");
    }
}

fn without_links(text: &str) -> &str {
    text.split("[Links not followed").next().unwrap().trim_end()
}

#[tokio::test]
async fn brackets_braces_and_plain_forms_match_real_names() {
    let fixture = Fixture::new();
    for (name, pattern) in [
        ("app/[lang]/a/page.tsx", "app/[lang]/**/*.tsx"),
        ("app/[post-id]/page.js", "**/[post-id]/*.[jt]s"),
        ("docs/[[...slug]].md", "[[...slug]].md"),
        ("{{name}}/setup.py", "{{name}}/*.py"),
        ("a1.txt", "a[0-9].txt"),
        ("Shot 1\u{202f}PM.png", "Shot * PM.png"),
        ("cafe\u{301}.c", "café.*"),
    ] {
        fixture.write(name, "needle");
        assert_eq!(
            fixture.run("glob", json!({"pattern": pattern})).await.text,
            format!("{name}\n")
        );
        let found = fixture.run("grep", json!({"pattern": "needle", "glob": pattern})).await;
        assert_eq!(found.text, format!("{name}:1:needle\n"));
    }
}

#[test]
fn the_gate_sees_where_a_pattern_leads() {
    let fixture = tree();
    let other = fixture.workspace.cwd.with_file_name("other");
    for pattern in ["../other/*.rs", "folder-link/**", "~/other/*"] {
        let prepared = fixture.prepare("glob", json!({"pattern": pattern})).unwrap();
        assert_eq!(
            prepared.access(),
            Access::Read { path: other.clone(), shows_content: false },
            "{pattern}"
        );
    }
}

#[tokio::test]
async fn grep_searches_what_is_neither_ignored_nor_hidden_nor_behind_a_link() {
    let fixture = tree();
    for (path, glob, expected) in [
        ("", "", ".ci/run src/b.rs src/deep/a.rs z.rs"),
        ("", "!*.rs", ".ci/run"),
        ("src", "deep/*", "src/deep/a.rs"),
        ("src", "src/*.rs", "src/b.rs"),
        ("out/x.rs", "*.rs", "out/x.rs"),
    ] {
        let arguments = json!({"pattern": "needle", "path": path, "glob": glob});
        let expected: String =
            expected.split(' ').map(|name| format!("{name}:1:needle\n")).collect();
        assert_eq!(without_links(&fixture.run("grep", arguments).await.text), expected.trim_end());
    }
}

#[tokio::test]
async fn a_hidden_plan_or_link_is_not_named() {
    let fixture = Fixture::new();
    fixture.write("plans/plan-open.md", "needle\n");
    fixture.write("plans/plan-private.md", "needle\n");
    symlink("/", fixture.path("private-link")).unwrap();
    for (tool, pattern, expected) in [
        ("glob", "*.md", "plans/plan-open.md\n"),
        ("grep", "needle", "plans/plan-open.md:1:needle\n"),
    ] {
        let mut call = call();
        call.grant.hides =
            Arc::new(|path| path.ends_with("plan-private.md") || path.ends_with("private-link"));
        assert_eq!(fixture.run_as(call, tool, json!({"pattern": pattern})).await.text, expected);
    }
}

#[tokio::test]
async fn grep_matches_lines() {
    let literally = "No matches. The pattern was taken literally; for a regex, set regex to true.";
    let cases: [(&[u8], _, &str); 10] = [
        (b"a.c\nabc\n", json!({"pattern": "a.c"}), "f:1:a.c\n"),
        (b"one\n", json!({"pattern": "one|two"}), literally),
        (b"\xEF\xBB\xBFone\n", json!({"pattern": "^one", "regex": true}), "f:1:one\n"),
        (b"a\r\nb\na", json!({"pattern": "^[ab]$", "regex": true}), "f:1:a\nf:2:b\nf:3:a\n"),
        (b"caf\xE9 One\n", json!({"pattern": "one", "ignore_case": true}), "f:1:caf\u{fffd} One\n"),
        (b"a\nb\nc\nd\n", json!({"pattern": "b", "context": 1}), "f-1-a\nf:2:b\nf-3-c\n"),
        (
            b"a\na\n",
            json!({"pattern": "a", "limit": 1}),
            "f:1:a\n[Stopped at 1. Narrow the search or raise limit.]",
        ),
        (b"a\0", json!({"pattern": "a"}), "No matches."),
        (
            b"a\0",
            json!({"pattern": "a", "path": "f"}),
            "No matches.\n[1 skipped, such as f: it is a binary file]",
        ),
        (
            b"",
            json!({"pattern": "f(", "regex": true}),
            "Bad regex: unclosed group. To find the text as it is, set regex to false.",
        ),
    ];
    let fixture = Fixture::new();
    for (content, arguments, expected) in cases {
        fixture.write("f", content);
        assert_eq!(fixture.run("grep", arguments.clone()).await.text, expected, "{arguments}");
    }
}

#[tokio::test]
async fn grep_shows_a_window_around_a_match_in_a_long_line() {
    let fixture = Fixture::new();
    let half = "€".repeat(850_000);
    fixture.write("f", format!("{half}NEEDLE{half}"));
    let window = format!("{}NEEDLE{}", "€".repeat(33), "€".repeat(98));
    assert_eq!(
        fixture.run("grep", json!({"pattern": "NEEDLE"})).await.text,
        format!("f:1:{window} [line cut; bytes 2549901 to 2550300 of 5100006]\n")
    );
}

#[tokio::test]
async fn bad_arguments_name_their_cause() {
    let fixture = Fixture::new();
    for (tool, arguments, expected) in [
        ("glob", json!({"pattern": "[a"}), "Bad glob"),
        ("glob", json!({"pattern": "{".repeat(900) + "}".repeat(900).as_str()}), "Bad glob"),
        ("glob", json!({"pattern": "absent/*"}), "absent does not exist"),
        ("grep", json!({"pattern": "a", "path": "absent"}), "absent does not exist"),
        ("grep", json!({"pattern": "a\nb"}), "must be one line"),
    ] {
        let output = fixture.run(tool, arguments).await;
        assert!(output.is_error && output.text.contains(expected), "{}", output.text);
    }
}
