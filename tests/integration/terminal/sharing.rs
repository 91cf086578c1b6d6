//! Several terminals on one session, and a daemon that comes and goes.

use super::*;

#[test]
fn each_terminal_shows_what_the_other_sends_and_one_answer_closes_both_prompts() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    let (one, two) = (attach(&daemon), attach(&daemon));
    daemon.model.script([write("a.txt"), say("It is **written**.")]);

    one.shows("2 clients").send("write the file");
    one.shows(ARMED).shows("+ new line").shows("always allow write_file(");
    two.shows("▌ write the file").shows(ARMED).keys("y");

    for terminal in [&one, &two] {
        terminal.shows("It is written.").shows(IDLE).lacks("Allow this?");
        assert_once(terminal, &["write the file", "Write a.txt", "new line", "It is written."]);
    }
    assert_eq!(daemon.read("a.txt"), "new line\n");
}

#[test]
fn keys_that_were_meant_for_the_composer_answer_nothing() {
    let daemon = Daemon::start();
    let (session, gate) = (session(&daemon), Gate::default());
    let terminal = attach(&daemon);
    daemon.model.script([write("a.txt").after(&gate), say("Fine.")]);
    terminal.send("go").shows("Esc cancels").keys("yes").shows("› yes");

    gate.open();
    terminal.shows("Tab comes here to answer").keys(" and y 1 a").shows("› yes and y 1 a");
    assert_eq!(session.get()["status"], "asking");

    terminal.keys("\t").shows(ARMED);
    terminal.keys("4").shows("Why not").send("use b.txt").shows("Fine.").shows("› yes and y 1 a");
    assert_contains(daemon.model.last_request().last_text(), "use b.txt");
    assert!(!daemon.exists("a.txt"));
}

#[test]
fn escape_cancels_the_turn_and_takes_back_only_this_terminals_prompts() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    let (one, two) = (attach(&daemon), attach(&daemon));
    daemon.model.script([say("Thinking hard").hang(), say("Theirs is done.")]);
    one.send("first").shows("Thinking hard").send("mine");
    two.shows("queued: mine").send("theirs");
    one.shows("queued: theirs").keys("nudge").keys(ALT_ENTER);
    two.shows("steers: nudge");

    one.keys(ESC).shows("› nudge\n  mine\n").shows("Cancelled").shows("Theirs is done.");

    two.shows(IDLE).lacks("queued").lacks("steers");
    assert_eq!(each(&session.events("user.message"), "text"), json!(["first", "theirs"]));
}

#[test]
fn escape_takes_back_a_prompt_that_was_queued_before_a_redraw() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    let terminal = attach(&daemon);
    daemon.model.script([say("Thinking hard").hang()]);
    terminal.send("first").shows("Thinking hard").send("mine").shows("queued: mine");
    terminal.send("/mode").shows("▌ /mode");

    terminal.keys("\x0c").lacks("▌ /mode").shows("queued: mine").keys(ESC);

    terminal.shows("› mine").shows("Cancelled");
}

#[test]
fn a_turn_goes_on_without_the_terminal_and_is_joined_in_mid_stream() {
    let daemon = Daemon::start();
    let (_session, gate) = (session(&daemon), Gate::default());
    daemon.model.script([say("First part.\n\nSecond").hold(&gate).say(" part.")]);
    let mut first = attach(&daemon);
    first.send("go").shows("Second").keys(CTRL_D);
    first.exits(0).shows("the turn goes on").shows("cxagent attach s");

    let second = Terminal::open(&daemon, &["attach"]);
    second.shows("Second");
    gate.open();

    second.shows("Second part.").shows(IDLE);
    assert_once(&second, &["▌ go", "First part.", "Second", "Completed"]);
}

#[test]
fn a_prompt_arrives_although_the_terminal_leaves_at_once() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.script([say("Done.")]);

    attach(&daemon).keys(&format!("last words\r{CTRL_D}")).shows("Detached");

    assert_eq!(each(&session.events("user.message"), "text"), json!(["last words"]));
}

#[test]
fn a_crash_doubles_and_loses_nothing() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    let terminal = attach(&daemon);
    daemon.model.script([say("Settled.\n\nAlso.\nLive").hang(), say("The rest.")]);
    terminal.send("go").shows("Live").keys("draft");

    daemon.kill();

    terminal.shows("Interrupted: the daemon crashed").shows("› draft");
    terminal.keys("\x15").send("/continue").shows("The rest.").shows(IDLE);
    assert_once(&terminal, &["▌ go", "Settled.", "Also.", "Live", "Interrupted", "The rest."]);
}

#[test]
fn a_stopped_daemon_stays_stopped_until_it_is_started_or_wanted() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    let terminal = attach(&daemon);
    daemon.model.script([say("One."), say("Two.")]);

    daemon.stop();
    terminal.shows("Offline: the daemon was stopped");
    assert_eq!(daemon.pid(), None);
    daemon.launch();
    session.run("from a script");
    terminal.shows("▌ from a script").shows("One.").lacks("Offline");

    daemon.stop();
    terminal.shows("was stopped").send("wake up").shows("Two.");
    assert_once(&terminal, &["One.", "wake up"]);
}

#[test]
fn a_watcher_sees_everything_and_changes_nothing() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.script([write("a.txt")]);
    let mut watcher = Terminal::open(&daemon, &["attach", "s", "--watch"]);
    watcher.shows("Watching");
    session.prompt("write");
    watcher.shows("Allow this?");
    let head = session.get()["head"].clone();

    watcher.keys("\ty\rhi\r\x1b[Z\x1b\x1bq");
    watcher.exits(0);

    assert_has(&session.get(), json!({"status": "asking", "head": head}));
}

#[test]
fn deleting_the_session_ends_the_terminal() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    let mut terminal = attach(&daemon);
    daemon.cxagent(&["rm", "s"]).exits(0);
    terminal.exits(1).shows("error: the session was deleted");
}

#[test]
fn the_place_in_the_queue_names_who_holds_the_slot() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"maxConcurrentAgents": 1}}}));
    let _session = session(&daemon);
    daemon.session_with(json!({"name": "hog"})).start_hanging("work");
    attach(&daemon).send("me too").shows("Waiting for a slot, in place 1 · held by hog");
}
