//! `cxagent top`.

use super::*;

#[test]
fn top_shows_sessions_and_slots_answers_asks_and_attaches() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"maxConcurrentAgents": 1}}}));
    let mut top = Terminal::with_size(&daemon, &["top"], 110, 30);
    top.shows("There are none");
    let asking = session(&daemon);
    daemon.model.script([write("a.txt").usage(1500, 20)]);
    asking.prompt("write the file");
    top.shows("1 asking").shows("s  Write a.txt").shows("1.5k");
    let hog = daemon.session_with(json!({"name": "hog"}));
    hog.start_hanging("hold the slot");
    top.shows("1 of 1 slot · held by hog");

    top.keys("a").shows("+ new line").keys("y").shows("1 of 1 slot · 1 waiting");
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
    top.shows("a answers").keys("a").shows("Allow this?");

    daemon.cxagent(&["deny", "s"]).exits(0);

    top.lacks("Allow this?").shows("idle");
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
    top.shows("s  demo · Verify, 1 of 2 agents");
    chat.send("/workflows stop").shows("Workflow demo stopped").lacks("agents started");
    top.lacks("Workflows");
}
