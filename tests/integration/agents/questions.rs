//! `ask_user` and `todowrite`.

use super::*;

fn two_questions() -> Reply {
    let options = json!([{"label": "SQLite", "description": "One file"}, "Postgres"]);
    let store = json!({"question": "Which stores?", "options": options, "multiple": true});
    call("ask_user", json!({"questions": [store, {"question": "Which port?"}]}))
}

#[test]
fn a_question_is_answered_from_another_client() {
    let daemon = Daemon::start();
    daemon.model.script([two_questions(), say("Done.")]);
    let session = daemon.session_with(json!({}));
    let turn = session.prompt("Go");

    let ask = session.watch().until("ask.opened");
    let options = json!([{"label": "SQLite", "description": "One file"}, {"label": "Postgres"}]);
    assert_has(
        &ask,
        json!({"kind": "question", "questions": [{"options": options, "multiple": true}, {"options": []}]}),
    );
    assert_eq!(session.get()["status"], "asking");
    daemon.cxagent(&["answer", &session.id, "only one"]).exits(2);
    daemon.cxagent(&["answer", &session.id, "1,2", ""]).exits(0);
    session.wait(&turn);

    let told = daemon.model.request(1).last_text();
    assert_contains(&told, "Which stores?\nThe user answered: SQLite; Postgres");
    assert_contains(&told, "Which port?\nThe user skipped this. Decide yourself");
}

#[test]
fn a_question_can_be_declined_and_is_withdrawn_by_a_cancel() {
    let daemon = Daemon::start();
    daemon.model.script([two_questions(), two_questions()]);
    let session = daemon.session_with(json!({}));
    let mut events = session.watch();
    session.prompt("Go");

    session.answer(&events.until("ask.opened"), "deny");
    events.until("ask.opened");
    session.cancel();

    assert_contains(&results(&session)[0], "Decide yourself");
    assert_eq!(each(&session.events("ask.closed"), "decision"), json!(["deny", "withdrawn"]));
    assert_settled(&session.log());
}

#[test]
fn the_todo_list_is_replaced_and_survives_compaction_and_a_restart() {
    let daemon = Daemon::start();
    let write = |todos: Value| call("todowrite", json!({"todos": todos}));
    let sloppy = json!([{"content": "Read", "status": "Completed", "id": 1}, {"text": "Fix", "status": "in-progress"}, "Test"]);
    daemon.model.script([write(json!(["Old"])), write(sloppy.to_string().into()), say("Later.")]);
    let session = daemon.session_with(json!({}));
    session.run("Go");
    daemon.restart();

    daemon.model.script([say("A summary."), say("Done.")]);
    daemon.model.expect_rebuild();
    session.wait(session.command("/compress")["turnId"].text());
    session.run("Go on");

    assert_eq!(results(&session)[1], "Saved, with 1 of 3 done. Next: Fix");
    assert_eq!(
        each(session.get()["todos"].list(), "status"),
        json!(["completed", "in_progress", "pending"])
    );
    assert_contains(
        daemon.model.last_request().all_text(),
        "- [in_progress] Fix\n- [pending] Test",
    );
}

#[test]
fn a_childs_todos_are_its_own() {
    let daemon = Daemon::start();
    daemon.model.script([
        delegate("", "Go"),
        call("todowrite", json!({"todos": ["Mine"]})),
        say("Here."),
        say("Done."),
    ]);
    let parent = daemon.session();

    parent.run("Go");

    assert_eq!(parent.get()["todos"], json!([]));
    assert_eq!(children(&parent)[0].get()["todos"], json!([{"text": "Mine", "status": "pending"}]));
}

#[test]
fn bad_lists_say_how_to_get_them_right() {
    let daemon = Daemon::start();
    for (tool, arguments, expected) in [
        ("todowrite", json!({}), r#"like this: {"todos": [{"text": "..."}]}"#),
        (
            "todowrite",
            json!({"todos": [{"text": "a", "status": "soon"}]}),
            "one of pending, in_progress",
        ),
        ("todowrite", json!({"todos": [{"status": "pending"}]}), "`text` is missing"),
        ("todowrite", json!({"todos": vec!["a"; 51]}), "up to 50 todos"),
        ("todowrite", json!({"todos": [" "]}), "1 to 500 characters"),
        ("ask_user", json!({"questions": []}), "1 to 10 questions"),
        (
            "ask_user",
            json!({"questions": [{"question": "?", "options": [[]]}]}),
            "`label` must be a string",
        ),
    ] {
        daemon.model.script([call(tool, arguments), say("Sorry.")]);
        let session = daemon.session_with(json!({}));
        session.run("Go");
        assert_contains(&results(&session)[0], expected);
        assert_eq!(session.get()["todos"], json!([]));
    }
}
