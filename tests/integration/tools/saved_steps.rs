//! Results that spare the model another call.

use super::*;

#[test]
fn grep_groups_its_lines_and_gives_the_total() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("a", "hit\n2\n3\n4\nhit\n");
    daemon.write("b", "1\nhit|miss\nhit\n");
    let stopped = "Narrow the search or raise limit.]";
    for (arguments, expected) in [
        (json!({}), "a\n1:hit\n5:hit\n\nb\n2:hit|miss\n3:hit\n".to_owned()),
        (json!({"include": "a", "-C": 1}), "a\n1:hit\n2-2\n--\n4-4\n5:hit\n".into()),
        (
            json!({"limit": 1, "context": 1}),
            format!("a\n1:hit\n2-2\n[Stopped at 1 of 4 matches in 2 files. {stopped}"),
        ),
        (json!({"files_only": true, "context": 1}), "a\nb\n".into()),
        (
            json!({"files_only": true, "limit": 1}),
            format!("a\n[Stopped at 1 of 2 files. {stopped}"),
        ),
        (
            json!({"pattern": "hit|miss"}),
            "b\n2:hit|miss\n[The pattern was taken literally; for a regex, set regex to true.]"
                .into(),
        ),
    ] {
        let arguments = patched(json!({"pattern": "hit"}), arguments);
        assert_eq!(output(&session, "grep", arguments.clone()), expected, "{arguments}");
    }
}

#[test]
fn a_command_given_as_a_list_is_judged_and_shown_as_it_runs() {
    let daemon = Daemon::start();
    daemon.write("keep", "");
    let session = daemon.session_with(json!({"onAsk": "allow", "deny": ["run_shell(rm *)"]}));
    let run =
        |words| output(&session, "run_shell", json!({"command": words, "timeout_ms": 60_000}));

    assert_contains(
        run(json!(["printf", "%s|", "a b", "$HOME", "; rm keep"])),
        "a b|$HOME|; rm keep|",
    );
    assert_contains(run(json!(["rm", "keep"])), "run_shell(rm *)");
    assert_contains(run(json!(["bash", "-lc", "true; rm keep"])), "run_shell(rm *)");
    assert!(daemon.exists("keep"));

    let asking = daemon.session_with(json!({"edits": "always-ask"}));
    daemon.model.script([call("run_shell", json!({"cmd": ["touch", "a b"], "timeout_ms": 5000}))]);
    let mut watch = asking.watch();
    asking.prompt("Go.");
    let ask = watch.until_match(|event| event["type"] == "ask.opened");
    assert_eq!(ask["arguments"], json!({"command": "touch 'a b'", "timeout_seconds": 5}));
    asking.cancel();
}

#[test]
fn a_missing_file_suggests_near_names_but_no_denied_one() {
    let daemon = Daemon::start();
    for name in ["src/parser.rs", "src/view.tsx", "private/notes.md", "salary.csv", "../near.txt"] {
        daemon.write(name, "text\n");
    }
    let deny = ["read_file(private/**)", "read_file(salary.csv)"];
    let session = daemon.session_with(json!({"onAsk": "allow", "deny": deny}));
    for (path, expected) in [
        ("src/praser.rs", Some("src/parser.rs?")),
        ("lib/Parser.rs", Some("src/parser.rs?")),
        ("src/view.js", Some("src/view.tsx?")),
        ("src/other.rs", None),
        ("notes.md", None),
        ("salary.cvs", None),
        ("../neer.txt", None),
    ] {
        for (tool, arguments) in [
            ("read_file", json!({"path": path})),
            ("grep", json!({"path": path, "pattern": "a"})),
            ("replace_in_file", json!({"path": path, "pattern": "a", "replacement": "b"})),
        ] {
            let text = output(&session, tool, arguments);
            assert_contains(&text, "does not exist");
            assert_eq!(text.split("Did you mean ").nth(1), expected, "{tool} {path}");
        }
    }
}

#[test]
fn a_read_gets_the_room_that_earlier_calls_left() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"contextWindow": 16_384}}}));
    daemon.write("long", "This is one of the lines.\n".repeat(150) + "The end.\n");
    let mut reply = Reply::chat();
    for name in 0..9 {
        reply = reply.call("write_file", json!({"path": name.to_string(), "content": "a"}));
    }
    let reply = reply.call("read_file", json!({"path": "long"}));
    daemon.model.script([reply, say("Done.")]);
    let session = daemon.session();

    session.run("Write, and then read.");

    assert_contains(session.events("tool.finished")[9]["output"].text(), "The end.");
}
