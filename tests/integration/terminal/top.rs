//! `cxagent top`.

use super::*;

const FOCUS_LOST: &str = "\x1b[O";

#[test]
fn top_shows_sessions_and_slots_answers_asks_and_attaches() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"maxConcurrentAgents": 1}}}));
    let mut top = Terminal::with_size(&daemon, &["top"], 110, 30);
    top.shows("There are no sessions");
    let asking = session(&daemon);
    daemon.model.script([write("a.txt").usage(1500, 20)]);
    asking.prompt("write the file");
    top.shows("1 asking").shows("? Write a.txt").shows("1.5k");
    let hog = daemon.session_with(json!({"name": "hog"}));
    hog.start_hanging("hold the slot");
    top.shows("1 of 1 slot · held by hog");

    top.keys("a").shows("+ new line").shows(ARMED).keys("y").shows("1 of 1 slot · 1 waiting");
    assert!(daemon.exists("a.txt"));

    daemon.model.script([say("Written.")]);
    hog.cancel();
    top.shows("0 of 1 slot").send("").shows("Written.").shows(IDLE);
    top.keys(CTRL_D).shows("cxagent top").keys("q");
    top.exits(0);
}

#[test]
fn a_form_in_top_closes_when_another_client_answers() {
    let daemon = Daemon::start();
    daemon.model.script([write("a.txt"), say("Done.")]);
    session(&daemon).prompt("write");
    let top = Terminal::open(&daemon, &["top"]);
    top.shows("a answer").keys("a").shows("Allow this?");

    daemon.cxagent(&["deny", "s"]).exits(0);

    top.lacks("Allow this?").shows("done");
}

#[test]
fn a_workflow_shows_its_progress_in_top_and_in_the_chat() {
    let daemon = Daemon::start_with(json!({"experimental": {"workflows": true}}));
    let script = r#"let meta = #{ name: "demo", description: "" };
        agent("First part"); phase("Verify"); log("One to go"); agent("Second part");"#;
    daemon.write(daemon.paths.config_dir.join("workflows/demo.rhai"), script);
    daemon.model.script([say("Done."), say("So far").hang()]);
    session(&daemon);
    let (chat, top) = (attach(&daemon), Terminal::open(&daemon, &["top"]));

    chat.send("/workflows run demo");

    chat.shows("✓ 1. First part").shows("One to go").shows("demo · Verify · 2 agents started");
    top.shows("demo · Verify");
    chat.send("/workflows stop").shows("Workflow demo stopped").lacks("agents started");
    top.lacks("▸ running");
}

#[test]
fn an_ask_names_its_session_and_folder_and_its_key_does_not_answer_it() {
    let daemon = Daemon::start();
    daemon.model.script([shell("touch made"), say("Done.")]);
    let session = session(&daemon);
    session.prompt("make it");
    let top = Terminal::with_size(&daemon, &["top"], 120, 30);

    top.shows("1 asking").keys("aa").shows(ARMED).shows("Yes, and always allow");
    top.shows(&format!("s asks, in {}", daemon.workspace.display()));
    top.keys("an").shows("Done.");

    assert_eq!(session.events("ask.closed")[0]["decision"], "deny");
    assert!(!daemon.exists("made"));
}

#[test]
fn a_session_is_prompted_cancelled_and_closed_but_not_by_one_key_twice() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"name": "s", "onAsk": "allow"}));
    daemon.model.script([shell("echo started; sleep 600")]);
    let top = Terminal::with_size(&daemon, &["top"], 120, 30);

    top.shows("No prompt yet").keys("p").shows("Prompt for s").send("work hard");
    top.shows("▸ running").shows("▌ work hard");
    eventually("the command runs", || session.get()["activity"].is_string());
    assert_contains(session.get()["activity"].text(), "sleep 600");

    top.keys("ccxx?").shows("Show or fold").keys("?").lacks("Show or fold");
    assert_eq!(session.get()["status"], "running");
    top.keys("c").shows("Cancel the turn of s?").send("").shows("cancelled");
    assert_has(&session.get(), json!({"activity": null}));
    top.keys("p").send("/rename t").shows("› t ");
    top.keys("x").shows("Close t?").send("").shows("closed");
}

#[test]
fn one_shot_runs_are_folded_and_the_filter_and_the_search_find_them() {
    let daemon = Daemon::start();
    daemon.model.script([say("The cache is stale."), say("All is well.")]);
    daemon.cxagent(&["run", "inspect it"]).exits(0);
    session(&daemon).run("look around");
    let top = Terminal::with_size(&daemon, &["top"], 120, 30);

    top.shows("1 finished one-shot run").shows("All is well.").lacks("inspect it");
    top.keys("o").shows("inspect it").keys("o").lacks("inspect it");

    top.keys("/INSPECT").shows("inspect it").lacks("look around");
    top.keys(ESC).shows("look around").lacks("inspect it");

    top.keys("s").send("stale cache").shows("1 session with").shows("The cache is stale.");
    top.lacks("look around").keys(ESC).shows("look around");
}

#[test]
fn a_start_that_fails_keeps_the_prompt_and_touches_no_other_session() {
    let daemon = Daemon::start();
    daemon.call("folder/trust", json!({"path": daemon.workspace, "trusted": true}));
    let taken = session(&daemon);
    daemon.model.script([say("Here.")]);
    let top = Terminal::open(&daemon, &["top"]);

    top.shows("1 session").keys("ndo this\t\t\t").send("s").shows("choose another name");
    top.shows("do this").keys("\t\t\t").send("2").shows("Started s2").shows("Here.");

    assert!(taken.events("user.message").is_empty());
    let started = daemon.call("session/get", json!({"sessionId": "s2"}));
    assert_has(&started, json!({"title": "do this", "worktree": null, "cwd": daemon.workspace}));
}

#[test]
fn the_title_has_the_state_and_a_window_out_of_focus_is_notified() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    let (mut chat, top) = (attach(&daemon), Terminal::open(&daemon, &["top"]));
    let wrote = |terminal: &Terminal, bytes: &str| {
        eventually(&format!("{bytes:?} is written"), || terminal.bytes().contains(bytes));
    };
    daemon.model.script([say("Seen."), shell("touch a; # \x1b]0;x\x07"), say("Done.")]);
    session.run("first");
    top.shows("done").shows("Seen.");
    chat.shows("Completed");
    assert_lacks(top.bytes() + &chat.bytes(), "\x1b]9;");

    top.keys(FOCUS_LOST).keys("?").shows("Keys");
    chat.keys(FOCUS_LOST).keys("x").shows("› x").keys("\x7f");
    session.prompt("second");

    wrote(&top, "\x1b]2;1 asking · cxagent top\x1b\\");
    wrote(&chat, "\x1b]2;asking · s · cxagent\x1b\\");
    for terminal in [&top, &chat] {
        wrote(terminal, "\x1b]9;cxagent: s asks: ");
    }
    daemon.cxagent(&["deny", "s"]).exits(0);
    for terminal in [&top, &chat] {
        wrote(terminal, "\x1b]9;cxagent: s: done\x1b\\\x07");
        assert_lacks(terminal.bytes(), "\x1b]0;");
    }
    chat.keys(CTRL_D);
    chat.exits(0);
    wrote(&chat, "\x1b[23;2t");
}
