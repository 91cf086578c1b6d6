//! `apply_patch`, which GPT models get.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

/// A daemon with the instances `chat` and `responses` of a GPT model, beside the usual one.
fn start() -> Daemon {
    let daemon = Daemon::prepare();
    let chat = patched(daemon.model.provider(), json!({"model": "gpt-5.1"}));
    let responses = patched(chat.clone(), json!({"kind": "openai"}));
    daemon.configure(json!({"providers": {"chat": chat, "responses": responses}}));
    daemon.write("a", "one\n");
    daemon.started()
}

fn gpt(daemon: &Daemon, settings: Value) -> Session<'_> {
    daemon.session_with(patched(json!({"provider": "chat", "trust": true}), settings))
}

fn wrapped(body: &str) -> String {
    format!("*** Begin Patch\n{body}\n*** End Patch")
}

fn apply(session: &Session, body: &str) -> String {
    output(session, "apply_patch", json!({"input": wrapped(body)}))
}

fn names(daemon: &Daemon) -> Vec<String> {
    let entries = fs::read_dir(&daemon.workspace).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

const UPDATE: &str = "*** Update File: a\n-one\n+two";

#[test]
fn a_patch_adds_updates_moves_and_deletes_and_a_rewind_takes_it_back() {
    let daemon = start();
    let session = gpt(&daemon, json!({}));
    daemon.write("old", "gone\n");
    let script = daemon.write("run", "\u{feff}x\r\ny\nz");
    fs::set_permissions(script, Permissions::from_mode(0o750)).unwrap();
    let body = format!(
        "{UPDATE}\n*** Add File: new/b\n+text\n*** Delete File: old\n\
         *** Update File: run\n*** Move to: bin/run\n-x\n+1\n+2\n y"
    );

    let result = finished(&session, "apply_patch", json!({"input": wrapped(&body)}));

    assert_eq!(
        result["output"],
        "Updated a.\nCreated new/b.\nDeleted old.\nUpdated run.\nMoved run to bin/run."
    );
    assert_contains(result["diff"].text(), "--- a/old\n+++ /dev/null\n");
    assert_eq!(names(&daemon), ["a", "bin", "new"]);
    assert_eq!([daemon.read("a"), daemon.read("new/b")], ["two\n", "text\n"]);
    assert_eq!(daemon.read("bin/run"), "\u{feff}1\r\n2\r\ny\nz");
    let mode = |name| daemon.workspace.join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode("bin/run"), 0o750);
    let request = daemon.model.last_request();
    assert!(
        request.tools().contains(&"apply_patch") && !request.tools().contains(&"replace_in_file")
    );
    assert_lacks(request.body.to_string(), "grammar");

    session.call("session/rewind", json!({}));
    assert_eq!(names(&daemon), ["a", "old", "run"]);
    assert_eq!([daemon.read("a"), daemon.read("old")], ["one\n", "gone\n"]);
    assert_eq!(mode("run"), 0o750);
}

#[test]
fn a_patch_that_fails_anywhere_changes_nothing() {
    let daemon = start();
    let deny = ["write_file(denied/**)", "read_file(hidden)"];
    let session = gpt(&daemon, json!({"deny": deny, "allow": ["write_file(.env)"]}));
    for name in ["b", "hidden", ".env"] {
        daemon.write(name, "text\n");
    }
    symlink("b", daemon.workspace.join("link")).unwrap();
    for (second, expected) in [
        ("*** Update File: b\n-other", "`other`, which is not in the file"),
        ("*** Add File: b\n+new", "b exists"),
        ("*** Delete File: b\n*** Add File: b\n+new", "you have not read it"),
        ("*** Update File: a\n*** Move to: b", "b exists"),
        ("*** Update File: b\n*** Move to: denied/b", "write_file(denied/**)"),
        ("*** Update File: hidden\n*** Move to: shown", "read_file(hidden)"),
        ("*** Update File: .env\n*** Move to: shown", "may not move it"),
        ("*** Delete File: link", "is a link"),
        ("*** Delete File: src/b", "Did you mean b?"),
        ("*** Add File: c/d\n+x\n*** Add File: e\n+x\n*** Add File: e/f\n+x", "Cannot write e/f"),
    ] {
        let text = apply(&session, &format!("{UPDATE}\n{second}"));
        assert_contains(text, expected);
        assert_eq!(names(&daemon), [".env", "a", "b", "hidden", "link"], "{second}");
        assert_eq!([daemon.read("a"), daemon.read("b")], ["one\n", "text\n"]);
        assert_eq!(session.events("turn.ended").pop().unwrap()["changedFiles"], json!([]));
    }

    apply(&session, "*** Update File: a\n*** Move to: ./a\n-one\n+two");
    assert_eq!(daemon.read("a"), "two\n");
}

#[test]
fn the_rules_and_selections_for_the_edit_tools_cover_a_patch() {
    let daemon = start();
    let add = "*** Add File: b\n+new";
    for (settings, body, expected) in [
        (json!({"deny": ["replace_in_file(a)"]}), UPDATE, "replace_in_file(a)"),
        (json!({"deny": ["write_file"]}), UPDATE, "write_file"),
        (json!({"deny": ["apply_patch(a)"]}), UPDATE, "apply_patch(a)"),
        (json!({"tools": ["-replace_in_file"]}), UPDATE, "not available"),
        (json!({"tools": ["-apply_patch"]}), UPDATE, "not available"),
        (json!({"tools": ["read_file"]}), UPDATE, "not available"),
        (json!({"tools": ["-write_file"]}), add, "not available"),
        (json!({"tools": ["-write_file"]}), "*** Delete File: a", "not available"),
    ] {
        assert_contains(apply(&gpt(&daemon, settings), body), expected);
        assert_eq!((names(&daemon), daemon.read("a")), (vec!["a".into()], "one\n".into()));
    }
    let allowed = json!({"edits": "always-ask", "allow": ["replace_in_file(a)"], "tools": ["replace_in_file"]});
    assert_eq!(apply(&gpt(&daemon, allowed), UPDATE), "Updated a.");
}

#[test]
fn one_ask_shows_every_file_and_holds_only_for_what_it_showed() {
    let daemon = start();
    let session = gpt(&daemon, json!({"edits": "always-ask"}));
    let input = wrapped(&format!("{UPDATE}\n*** Add File: b\n+new"));
    daemon.model.script([call("apply_patch", json!({"input": input})), say("Done.")]);
    let mut watch = session.watch();
    let turn = session.prompt("Go.");
    let ask = watch.until("ask.opened");
    assert_contains(ask["diff"].text(), "-one\n+two\n--- /dev/null\n+++ b/b\n");

    daemon.write("a", "one\nmine\n");
    session.answer(&ask, "allow");
    session.wait(&turn);

    assert_contains(daemon.model.last_request().all_text(), "changed while the approval waited");
    assert_eq!(names(&daemon), ["a"]);
}

#[test]
fn a_guard_sees_each_file_as_a_call_of_the_tools_that_it_knows() {
    let daemon = start();
    daemon.configure(json!({"experimental": {"luaPlugins": true}}));
    let plugin = "cxagent.on('tool_before', function(event)
        if event.tool == 'write_file' and event.args.path:match('lock$') then return 'generated' end
    end)
    cxagent.on('tool_after', function(event, ctx)
        if event.tool == 'replace_in_file' then
            ctx:call('replace_in_file', {path = event.path, pattern = 'two', replacement = '2'})
            return ctx:call('grep', {pattern = '2'}).output
        end
    end)";
    daemon.write(daemon.paths.config_dir.join("plugins/guard/init.lua"), plugin);
    let session = gpt(&daemon, json!({}));

    assert_contains(apply(&session, &format!("{UPDATE}\n*** Add File: x.lock\n+x")), "generated");
    assert_contains(apply(&session, "*** Update File: a\n*** Move to: x.lock"), "generated");
    assert_eq!(daemon.read("a"), "one\n");

    apply(&session, UPDATE);
    assert_contains(session.events("tool.finished").pop().unwrap()["output"].text(), "a:1:2");
}

fn responses_reply(output: Value) -> Reply {
    Reply::sse([json!({"type": "response.completed", "response": {"output": output}})])
}

#[test]
fn the_responses_api_gets_a_freeform_tool_and_a_session_can_change_its_model() {
    let daemon = start();
    let session = gpt(&daemon, json!({}));
    apply(&session, UPDATE);
    let second = wrapped("*** Update File: a\n-two\n+\"three\"");
    let item = json!({
        "type": "custom_tool_call", "id": "ctc_1", "call_id": "c1", "name": "apply_patch", "input": second,
    });
    let answer =
        json!([{"type": "message", "content": [{"type": "output_text", "text": "Done."}]}]);
    let thought = json!({"type": "reasoning", "encrypted_content": "x"});
    daemon.model.script([responses_reply(json!([thought, item])), responses_reply(answer)]);

    daemon.model.expect_rebuild();
    session.call("session/configure", json!({"provider": "responses"}));
    assert_eq!(session.run("Again.")["text"], "Done.");

    assert_eq!(daemon.read("a"), "\"three\"\n");
    let body = daemon.model.last_request().body;
    let tool = body["tools"].list().iter().find(|tool| tool["name"] == "apply_patch").unwrap();
    assert_has(tool, json!({"type": "custom", "format": {"type": "grammar", "syntax": "lark"}}));
    let items = body["input"].list();
    let calls = of_type(items, "custom_tool_call");
    assert_eq!((&calls[0]["input"], calls[1]), (&json!(wrapped(UPDATE)), &item));
    assert_eq!(each(of_type(items, "custom_tool_call_output"), "call_id"), each(calls, "call_id"));

    daemon.model.expect_rebuild();
    daemon.configure(json!({"providers": {"other": daemon.model.provider()}}));
    session.call("session/configure", json!({"provider": "other"}));
    let edit = json!({"path": "a", "pattern": "three", "replacement": "four"});
    output(&session, "replace_in_file", edit);
    assert_eq!(daemon.read("a"), "\"four\"\n");
    assert!(!daemon.model.last_request().tools().contains(&"apply_patch"));
}
