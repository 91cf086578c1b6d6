//! The arguments and commands that people bring along from other agents.

use super::*;

#[test]
fn a_prompt_starts_a_session_with_the_flags_of_run() {
    let daemon = Daemon::start();
    daemon.model.script([say("Fixed."), say("Again.")]);
    let flags = ["--trust", "--deny", "run_shell(rm *)", "--sandbox", "off"];
    let mut first = Terminal::open(&daemon, &[&flags[..], &["!touch x"]].concat());
    first.shows("▌ !touch x").shows("Fixed.").shows("sandbox off").keys(CTRL_D);
    first.exits(0);
    let _empty = daemon.session();

    let second = Terminal::open(&daemon, &["-c", "--deny", "web_fetch", "go on"]);

    second.shows("Fixed.").shows("Again.");
    let continued = &daemon.call("session/list", json!({}))["sessions"][0];
    assert_has(continued, json!({"trust": true, "deny": ["run_shell(rm *)", "web_fetch"]}));
    assert!(!daemon.exists("x"));
}

#[test]
fn p_is_run_and_c_continues_the_last_session() {
    let daemon = Daemon::start();
    daemon.model.script([say("One."), say("Two."), say("Three.")]);
    assert_contains(daemon.cxagent(&["-c", "-p", "hi"]).exits(2).stderr, "no session to continue");

    assert_eq!(daemon.cxagent(&["-p", "top"]).exits(0).stdout, "One.\n");
    assert_eq!(daemon.cxagent(&["--trust", "-c", "more", "-p"]).exits(0).stdout, "Two.\n");
    assert_eq!(daemon.cxagent(&["-cp", "--quiet", "last"]).exits(0).stdout, "Three.\n");

    assert_eq!(daemon.model.last_request().texts("assistant"), ["One.", "Two."]);
}

#[test]
fn a_misspelt_subcommand_gets_a_suggestion_and_starts_nothing() {
    let daemon = Daemon::start();
    for (words, advice) in [
        (&["sesions"][..], "`cxagent sessions`"),
        (&["atach", "s"], "`cxagent attach`"),
        (&["rnu", "fix it"], "`cxagent run`"),
        (&["explain", "this"], "in quotes"),
    ] {
        Terminal::open(&daemon, words).shows(advice);
        daemon.cxagent(words).exits(2);
    }
    assert_eq!(daemon.call("session/list", json!({}))["sessions"], json!([]));
}

#[test]
fn new_and_resume_move_between_sessions_and_the_list_searches_their_text() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"name": "s", "deny": ["web_fetch"]}));
    daemon.model.script([say("The culprit is a gooseberry."), say("Fresh.")]);
    session.run("find the fault");
    let mut terminal = attach(&daemon);

    terminal.send("/new");
    eventually("the new session is shown", || terminal.everything().matches('◆').count() == 2);
    terminal.send("hello").shows("Fresh.");
    assert_eq!(daemon.model.last_request().texts("user"), ["hello"]);
    assert_eq!(daemon.call("session/list", json!({}))["sessions"][0]["deny"], json!(["web_fetch"]));

    terminal.send("/resume").shows("Resume a session").keys("GOOSEB").shows("“The culprit");
    terminal.send("").lacks("Resume a session").send("/status").shows("Name       s");
    terminal.send("/cost").shows("This session  ").send("/quit");
    terminal.exits(0);
    assert_eq!(session.get()["status"], "closed");
}

#[test]
fn copy_and_export_hand_out_the_conversation() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.script([say("**Hi**")]);
    session.run("greet");
    let terminal = attach(&daemon);

    terminal.send("/copy").shows("Asked the terminal to copy");
    terminal.send("/export talk.md").shows("Wrote ");
    terminal.send("/export talk.md").shows("exists");

    assert_contains(terminal.bytes(), "\x1b]52;c;KipIaSoq\x1b\\");
    assert_eq!(daemon.read("talk.md"), daemon.cxagent(&["export", "s"]).exits(0).stdout);
}

#[test]
fn a_users_own_command_keeps_its_name() {
    let daemon = Daemon::start();
    let names = ["compact", "new", "resume", "quit", "cost", "status", "copy", "export", "rewind"];
    for name in names {
        daemon.write(format!(".cxagent/commands/{name}.md"), format!("My own {name}."));
    }
    let _session = daemon.session_with(json!({"name": "s"}));
    daemon.model.respond(|request| say(&request.last_text().replace("My", "Your")));
    let terminal = attach(&daemon);

    for name in names {
        terminal.send(&format!("/{name}")).shows(&format!("Your own {name}."));
    }
}

#[test]
fn an_unknown_command_suggests_the_nearest() {
    let daemon = Daemon::start();
    daemon.write(".cxagent/commands/deploy.md", "Deploy.");
    let session = daemon.session();
    for (line, advice) in [
        ("/modle x", "did you mean /model?"),
        ("/Deplyo", "did you mean /deploy?"),
        ("/exprot", "did you mean /export?"),
        ("/copy", "only in the interactive terminal"),
        ("/!ls", "/!ls; /help"),
    ] {
        assert_contains(session.refused("session/command", json!({"line": line})).message, advice);
    }
}

#[test]
fn esc_esc_offers_the_earlier_turns() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"name": "s", "trust": true}));
    daemon.model.script([say("One."), write("a.txt"), say("Two."), write("b.txt"), say("Three.")]);
    for prompt in ["look around", "write a", "write b"] {
        session.run(prompt);
    }
    let terminal = attach(&daemon);

    terminal.keys(ESC).shows("Esc again").keys(ESC).shows("› write b      changed 1 file");
    terminal.keys("\t\t").shows("only the files").send("").shows("The conversation stays");
    assert!(daemon.exists("a.txt") && !daemon.exists("b.txt"));

    terminal.send("/undo").shows("3 of 3").keys(DOWN).send("").shows("The turn is undone");
    terminal.has_cursor_after("› write a");
    assert!(!daemon.exists("a.txt"));
    assert_eq!(
        each(session.command("/rewind")["data"]["turns"].list(), "title"),
        json!(["look around"])
    );
}

#[test]
fn model_offers_a_list() {
    let (daemon, other) = (Daemon::start(), Model::start());
    daemon.configure(json!({"providers": {"spare": other.provider()}}));
    let session = session(&daemon);
    let terminal = attach(&daemon);

    terminal.send("/model").shows("in use").keys("spare").lacks("in use");
    terminal.send("").shows("now uses spare");

    assert_eq!(session.get()["provider"], "spare");
}
