//! The first run, and the ways into a session.

use super::*;
use crate::setup;

#[test]
fn the_first_run_goes_from_setup_through_trust_to_a_session() {
    let (daemon, _socket) = setup::machine(&["LLAMA_CPP_HOST"]);
    setup::list_models(&daemon, &["small"]);
    daemon.model.script([setup::confirm()]);
    let mut terminal = Terminal::open(&daemon, &[]);
    terminal.shows("First it needs a model").shows("Model, by number or name").send("");
    terminal.shows("Trust this folder?").keys("y").shows("small · accept-edits").send("/exit");
    terminal.exits(0).shows("The session is closed");
}

#[test]
fn trust_is_asked_once_and_leaving_there_makes_no_session() {
    let daemon = Daemon::start();
    let mut left = Terminal::open(&daemon, &[]);
    left.shows("Trust this folder?").keys(ESC);
    left.exits(130);
    assert_eq!(daemon.call("session/list", json!({}))["sessions"], json!([]));

    Terminal::open(&daemon, &[])
        .shows("Trust this folder?")
        .keys(DOWN)
        .keys(DOWN)
        .send("")
        .shows("untrusted");
    assert_eq!(daemon.call("folder/get", json!({"path": daemon.workspace}))["trusted"], false);

    let flags = ["--mock", "--edits", "always-ask", "--mode", "single"];
    Terminal::open(&daemon, &flags).shows("always-ask · single").send("hello").shows("Completed");
}

#[test]
fn the_first_answer_about_trust_makes_the_terminal_work_contained_but_not_run() {
    let daemon = Daemon::start();
    Terminal::open(&daemon, &[]).shows("Trust this folder?").send("").shows("· contained");
    daemon.restart();
    Terminal::open(&daemon, &[]).shows("· contained");
    Terminal::open(&daemon, &["--edits", "always-ask"]).shows("· always-ask");

    daemon.model.script([shell("tee made"), say("Done.")]);
    daemon.cxagent(&["run", "go"]).exits(3);
    assert!(!daemon.exists("made"));

    daemon.cxagent(&["untrust"]).exits(0);
    daemon.cxagent(&["trust"]).exits(0);
    Terminal::open(&daemon, &[]).shows("· accept-edits");
}

#[test]
fn resume_offers_a_list_that_typing_narrows() {
    let daemon = Daemon::start();
    daemon.model.script([say("About the parser."), say("About the docs.")]);
    daemon.session().run("port the parser");
    daemon.session().run("write the docs");

    let terminal = Terminal::open(&daemon, &["--resume"]);
    terminal.shows("2 in this folder").keys("PARS").shows("1 in this folder").send("");

    terminal.shows("About the parser.").shows(IDLE).lacks("Resume a session");
}

#[test]
fn a_long_session_shows_its_end_and_the_pager_has_the_rest() {
    let daemon = Daemon::start_with(json!({"ui": {"toolOutputLines": 3}}));
    let session = daemon.session_with(json!({"name": "s", "onAsk": "allow"}));
    for turn in 0..40 {
        daemon.model.script([say(&format!("Answer {turn}."))]);
        session.run("next");
    }
    daemon.model.script([shell("seq 1001 1010"), say("Counted.")]);
    session.run("count");

    let terminal = attach(&daemon);
    terminal.shows("│ 1001\n  │ … 7 more lines (Ctrl+O)\n  │ 1009\n  │ 1010\n");
    assert_contains(terminal.everything(), "Earlier messages are left out");
    assert_lacks(terminal.everything(), "Answer 0.");

    terminal.keys(CTRL_O).shows("│ 1005");
    eventually("the pager is at the start", || {
        terminal.keys("g").everything().contains("Answer 0.")
    });
    terminal.keys("q").shows(IDLE);
    assert_once(&terminal, &["Counted."]);
}

#[test]
fn the_flag_beats_the_config_and_an_unknown_theme_is_the_default() {
    let daemon = Daemon::start_with(json!({"theme": "OCEAN"}));
    let _session = session(&daemon);
    let accents = ["38;5;214m", "38;5;39m", "38;5;130m"];
    for (flags, accent) in [
        (&[][..], Some(accents[1])),
        (&["--theme", "light"], Some(accents[2])),
        (&["--theme", "sepia"], Some(accents[0])),
        (&["--theme", "Plain"], None),
    ] {
        let terminal = Terminal::open(&daemon, &[&["attach", "s"], flags].concat());
        let bytes = terminal.shows(IDLE).bytes();
        assert_eq!(accents.into_iter().find(|accent| bytes.contains(accent)), accent, "{flags:?}");
    }
    let daemon = daemon.with_env("NO_COLOR", "1");
    assert_lacks(attach(&daemon).bytes(), "38;5");
}

#[test]
fn without_a_terminal_it_names_the_command_for_scripts() {
    let daemon = Daemon::prepare();
    for (arguments, advice) in [
        (&[][..], "cxagent run"),
        (&["attach"], "cxagent log"),
        (&["top"], "cxagent sessions"),
        (&["--mock", "run", "hi"], "go after its name"),
    ] {
        let refused = daemon.cxagent(arguments).exits(2);
        assert_contains(refused.stderr, advice);
        assert_eq!((refused.stdout.as_str(), daemon.pid()), ("", None));
    }
}

#[test]
fn a_session_that_is_not_there_is_named() {
    let daemon = Daemon::start();
    Terminal::open(&daemon, &["attach"]).exits(2).shows("this folder has no session");
    Terminal::open(&daemon, &["--resume", "gone"]).exits(2).shows("gone");
}

#[test]
fn a_projects_settings_are_asked_about_once_for_each_content() {
    let daemon = Daemon::start();
    daemon.cxagent(&["trust"]).exits(0);
    let question = "Approve this project's settings?";
    let waits =
        || daemon.call("project/get", json!({"cwd": daemon.workspace}))["needsApproval"] == true;

    daemon.write(".claude/settings.json", r#"{"permissions": {"allow": ["Bash(make:*)"]}}"#);
    Terminal::open(&daemon, &[]).shows("run_shell(make *)").shows(question).send("").shows(IDLE);
    Terminal::open(&daemon, &[]).shows(IDLE).lacks(question);
    assert!(waits());

    daemon.write(".claude/settings.json", r#"{"permissions": {"allow": ["Bash(make test)"]}}"#);
    Terminal::open(&daemon, &[]).shows(question).keys("y").shows(IDLE);
    assert!(!waits());
}
