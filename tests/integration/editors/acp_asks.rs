//! Asks over ACP.

use super::*;

const REQUEST: &str = "session/request_permission";

fn options(request: &Value) -> Vec<&str> {
    request["params"]["options"].list().iter().map(|option| option["optionId"].text()).collect()
}

#[test]
fn a_request_shows_the_diff_and_offers_trust_while_the_folder_is_undecided() {
    let daemon = Daemon::start();
    daemon.model.script([write("a.txt"), write("b.txt"), shell("tee c.txt"), say("Done.")]);
    let mut editor = Editor::start(&daemon);
    editor.new_session();
    let prompt = editor.prompt("Write");

    let request = editor.until_method(REQUEST);
    assert_eq!(options(&request), ["allow", "always", "trust", "deny"]);
    let card = &request["params"]["toolCall"];
    let diff = json!({"path": daemon.workspace.join("a.txt"), "oldText": null, "newText": "new\n"});
    assert_has(&card["content"][0], diff);
    assert_eq!(card["toolCallId"], editor.updates("tool_call")[0]["toolCallId"]);
    editor.choose(&request, "trust");

    let request = editor.until_method(REQUEST);
    assert_eq!(options(&request), ["allow", "always", "deny"]);
    assert_contains(request["params"]["toolCall"]["title"].text(), "tee c.txt");
    editor.choose(&request, "deny");

    assert_eq!(editor.result(prompt)["stopReason"], "end_turn");
    assert_eq!(["a.txt", "b.txt", "c.txt"].map(|file| daemon.exists(file)), [true, true, false]);
}

#[test]
fn an_ask_outlives_the_editor_and_is_taken_back_when_another_client_answers() {
    for method in ["session/load", "session/resume"] {
        let daemon = Daemon::start();
        daemon.model.script([write("a.txt"), write("b.txt"), say("Done.")]);
        let mut editor = Editor::start(&daemon);
        let session = editor.new_session();
        editor.prompt("Write");
        let request = editor.until_method(REQUEST);
        editor.choose(&request, "allow");
        editor.until_method(REQUEST);
        editor.quit();

        let mut editor = Editor::start(&daemon);
        editor.join(method, &session);
        let request = editor.until_method(REQUEST);
        assert_contains(request["params"]["toolCall"]["title"].text(), "b.txt");
        session.answer(&session.get()["asks"][0], "allow");

        assert_eq!(editor.until_method("$/cancel_request")["params"]["requestId"], request["id"]);
        assert_eq!(session.call("session/wait", json!({}))["text"], "Done.");
    }
}

#[test]
fn a_request_that_gets_no_answer_allows_nothing() {
    let daemon = Daemon::start();
    daemon.model.script([write("a.txt"), write("a.txt"), write("a.txt")]);
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();
    let dismissal = json!({"outcome": {"outcome": "cancelled"}});

    let prompt = editor.prompt("Dismissed");
    let request = editor.until_method(REQUEST);
    editor.answer(&request, dismissal.clone());
    assert_eq!(editor.result(prompt)["stopReason"], "cancelled");

    let prompt = editor.prompt("Garbled");
    let request = editor.until_method(REQUEST);
    editor.choose(&request, "perhaps");
    editor.until_text("cxagent asks");
    editor.cancel();
    assert_eq!(editor.result(prompt)["stopReason"], "cancelled");

    session.prompt("Another client's");
    let request = editor.until_method(REQUEST);
    editor.answer(&request, dismissal);
    editor.run("/jobs");
    assert_eq!(session.get()["status"], "asking");
    assert!(!daemon.exists("a.txt"));
}

#[test]
fn a_sub_agents_request_has_a_card_of_its_own_which_its_answer_ends() {
    let daemon = Daemon::start();
    let task = call("agent", json!({"description": "Write", "prompt": "Write."}));
    daemon.model.script([task, write("a.txt"), say("Written."), say("Done.")]);
    let mut editor = Editor::start(&daemon);
    editor.new_session();
    let prompt = editor.prompt("Delegate");

    let request = editor.until_method(REQUEST);
    editor.choose(&request, "allow");

    assert_eq!(editor.result(prompt)["stopReason"], "end_turn");
    assert_eq!(daemon.read("a.txt"), "new\n");
    let id = &request["params"]["toolCall"]["toolCallId"];
    assert_has(&json!(editor.updates("tool_call")), json!([{"name": "agent"}, {"toolCallId": id}]));
    let last = editor.updates("tool_call_update").into_iter().rfind(|it| it["toolCallId"] == *id);
    assert_eq!(last.unwrap()["status"], "completed");
}

#[test]
fn questions_are_a_form_where_the_editor_has_forms() {
    let daemon = Daemon::start();
    daemon.model.script([two_questions(), say("Done.")]);
    let mut editor = Editor::with(&daemon, json!({"elicitation": {"form": {}}}));
    let session = editor.new_session();
    let prompt = editor.prompt("Ask");

    let form = editor.until_method("elicitation/create");
    let fields = json!({"q00-choice": {"type": "array"}, "q01-words": {"title": "Which port?"}});
    assert_has(&form["params"]["requestedSchema"]["properties"], fields);
    let filled = json!({"q00-choice": ["Redis"], "q00-words": "a file", "q01-words": "80"});
    editor.answer(&form, json!({"action": "accept", "content": filled}));

    editor.result(prompt);
    assert_eq!(session.events("ask.closed")[0]["answers"], json!([["Redis", "a file"], ["80"]]));
}

#[test]
fn questions_are_buttons_elsewhere() {
    let daemon = Daemon::start();
    daemon.model.script([two_questions(), say("Done.")]);
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();
    let prompt = editor.prompt("Ask");

    for (title, choice) in [("Which stores?", "1"), ("Which port?", "skip")] {
        let request = editor.until_method(REQUEST);
        assert_eq!(request["params"]["toolCall"]["title"], title);
        editor.choose(&request, choice);
    }

    editor.result(prompt);
    assert_eq!(session.events("ask.closed")[0]["answers"], json!([["Redis"], []]));
}

#[test]
fn a_plugins_command_can_be_answered_and_cancelled() {
    let daemon = with_asking_command();
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();

    let prompt = editor.prompt("/save a.txt");
    let request = editor.until_method(REQUEST);
    editor.choose(&request, "allow");
    assert_eq!(editor.result(prompt)["stopReason"], "end_turn");

    let prompt = editor.prompt("/save b.txt");
    editor.until_method(REQUEST);
    editor.cancel();
    assert_eq!(editor.result(prompt)["stopReason"], "cancelled");

    let card = &request["params"]["toolCall"]["toolCallId"];
    let updates = editor.updates("tool_call_update");
    assert!(updates.iter().any(|it| it["toolCallId"] == *card && it["status"] == "completed"));
    assert_eq!(each(&session.events("ask.closed"), "decision"), json!(["allow", "withdrawn"]));
    assert_eq!(["a.txt", "b.txt"].map(|file| daemon.exists(file)), [true, false]);
}

#[test]
fn a_plan_is_shown_and_approved_in_an_edit_mode() {
    let daemon = Daemon::start();
    daemon.model.script([say("1. Greet."), say("Done.")]);
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();
    session.command("/mode work plan");
    let prompt = editor.prompt("Plan");

    let request = editor.until_method(REQUEST);
    assert_eq!(options(&request), ["allow", "always-ask", "deny"]);
    assert_contains(request["params"]["toolCall"]["content"].to_string(), "1. Greet.");
    editor.choose(&request, "always-ask");

    assert_eq!(editor.result(prompt)["stopReason"], "end_turn");
    assert_has(&session.get(), json!({"work": "build", "edits": "always-ask"}));
}

#[test]
fn an_edit_shows_the_whole_file_before_and_after_its_approval() {
    let daemon = Daemon::start();
    let old: String = (1..=30).map(|number| format!("line {number}\r\n")).collect();
    daemon.write("a.txt", &old);
    let patch = json!({"path": "a.txt", "content": old.replace("line 15", "changed")});
    let read = call("read_file", json!({"path": "a.txt"}));
    daemon.model.script([read, call("write_file", patch.clone()), say("Done.")]);
    let mut editor = Editor::start(&daemon);
    editor.new_session();
    let prompt = editor.prompt("Edit");

    let request = editor.until_method(REQUEST);
    editor.choose(&request, "allow");
    editor.result(prompt);

    let diff = json!([{"oldText": old, "newText": patch["content"]}]);
    assert_has(&request["params"]["toolCall"]["content"][0], diff[0].clone());
    assert_has(&editor.updates("tool_call_update").last().unwrap()["content"], diff);
}
