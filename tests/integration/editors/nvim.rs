//! The plugin in a real headless Neovim. Each test is a Lua scenario in the folder `nvim`.

use super::*;

/// Starts a scenario. It prints the stages that a test waits for, and exits with 0 if it passes.
pub fn nvim(daemon: &Daemon, scenario: &str) -> Program {
    let mut command = daemon.command("nvim");
    command.env("SCENARIO", scenario).env("CXAGENT", env!("CARGO_BIN_EXE_cxagent"));
    command.env("PLUGIN", concat!(env!("CARGO_MANIFEST_DIR"), "/editors/nvim"));
    command
        .env("SCENARIOS", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/editors/nvim"));
    Program::spawn(command.args([
        "--clean",
        "--headless",
        "-n",
        "-c",
        "lua dofile(vim.env.SCENARIOS .. '/run.lua')",
    ]))
}

#[test]
#[ignore = "needs nvim"]
fn it_starts_the_daemon_streams_a_reply_and_sends_a_selection_or_an_unsaved_buffer() {
    let daemon = Daemon::prepare();
    let gate = Gate::default();
    daemon.write("a.txt", "one\ntwo\nthree\n");
    daemon.model.script([say("Hé\nl").hold(&gate).say("lo."), write("a.txt"), say("Refused.")]);
    daemon.cxagent(&["trust"]).exits(0);
    daemon.cxagent(&["daemon", "stop"]).exits(0);
    let mut editor = nvim(&daemon, "prompts");

    editor.until_stdout("streaming");
    gate.open();

    editor.finish().exits(0);
    assert_contains(daemon.model.request(0).last_text(), "a.txt\" lines=\"2-3\">\ntwo\nthree\n<");
    assert_contains(daemon.model.request(1).last_text(), "unsaved=\"true\">\nONE\ntwo\nthree\n<");
    assert_eq!(daemon.read("a.txt"), "one\ntwo\nthree\n");
}

#[test]
#[ignore = "needs nvim"]
fn it_shows_an_asks_diff_answers_it_and_reloads_the_file() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "old text\n");
    let read = call("read_file", json!({"path": "a.txt"}));
    daemon.model.script([read, write("a.txt"), write("b.txt"), write("c.txt"), say("Done.")]);
    let session = daemon.session_with(json!({}));
    session.prompt("From a terminal");
    session.watch().until("ask.opened");
    let mut editor = nvim(&daemon, "asks");

    editor.until_stdout("third ask");
    session.answer(&session.get()["asks"][0], "allow");

    editor.finish().exits(0);
    assert_eq!(session.events("ask.closed")[0]["by"], "nvim");
    assert_contains(daemon.model.request(3).last_text(), "not that one");
    assert_eq!(["b.txt", "c.txt"].map(|file| daemon.exists(file)), [false, true]);
}

#[test]
#[ignore = "needs nvim"]
fn it_answers_questions_goes_to_a_fork_and_reloads_what_an_undo_restored() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "old text\n");
    daemon.cxagent(&["trust"]).exits(0);
    let read = call("read_file", json!({"path": "a.txt"}));
    daemon.model.script([two_questions(), say("Noted."), read, write("a.txt"), say("Written.")]);
    let session = daemon.session_with(json!({}));

    daemon.model.expect_rebuild();
    nvim(&daemon, "detours").finish().exits(0);

    assert_eq!(session.events("ask.closed")[0]["answers"], json!([["Redis"], []]));
    assert_eq!(session.events("turn.ended").len(), 1);
}

#[test]
#[ignore = "needs nvim"]
fn it_reconnects_after_a_crash_without_a_gap_or_a_repeat() {
    let daemon = Daemon::start();
    let session = daemon.session();
    session.start_hanging("First");
    // The editor brings its tool.
    daemon.model.expect_rebuilds(2);
    daemon.model.script([say("After the crash."), say("After the stop.")]);
    let mut editor = nvim(&daemon, "reconnects");

    editor.until_stdout("attached");
    daemon.crash_and_restart();
    session.run("Second");
    editor.until_stdout("caught up");
    daemon.stop();

    editor.finish().exits(0);
}

#[test]
#[ignore = "needs nvim"]
fn it_notices_only_a_pause_at_a_restart() {
    let daemon = with_asking_command();
    daemon.model.script([say("Hel").hang(), write("a.txt"), say("Written."), say("Again.")]);

    nvim(&daemon, "restarts").finish().exits(0);

    assert_eq!(["a.txt", "b.txt"].map(|file| daemon.exists(file)), [true, false]);
    assert_eq!(daemon.model.requests().len(), 4);
}

#[test]
#[ignore = "needs nvim"]
fn it_has_commands_help_and_a_health_check_and_names_what_goes_wrong() {
    let daemon = Daemon::start();
    daemon.model.script([say("Hel").hang()]);

    nvim(&daemon, "commands").finish().exits(0);

    assert_eq!(daemon.call("folder/get", json!({"path": daemon.workspace}))["trusted"], true);
    assert_eq!(daemon.call("session/list", json!({}))["sessions"].list().len(), 2);
}

#[test]
#[ignore = "needs nvim"]
fn it_answers_and_cancels_a_plugins_command() {
    let daemon = with_asking_command();

    nvim(&daemon, "plugin").finish().exits(0);

    assert_eq!(["a.txt", "b.txt"].map(|file| daemon.exists(file)), [true, false]);
}

#[test]
#[ignore = "needs nvim"]
fn it_protects_every_modified_buffer_and_tells_of_lifted_guards() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "on disk\n");
    daemon.write(".cxagent/commands/again.md", "Once more.");
    let read = call("read_file", json!({"path": "a.txt"}));
    daemon.model.script([read, write("a.txt"), say("First."), write("a.txt"), say("Second.")]);
    let session = daemon.session_with(json!({"onAsk": "allow", "sandbox": {"mode": "off"}}));

    nvim(&daemon, "buffers").finish().exits(0);

    assert_eq!(daemon.read("a.txt"), "on disk\n");
    let finished = session.events("tool.finished");
    assert_eq!(finished.len(), 3);
    for refused in &finished[1..] {
        assert_contains(refused["output"].text(), "unsaved changes");
    }
    assert_lacks(daemon.model.last_request().all_text(), "in the buffer");
}

#[test]
#[ignore = "needs nvim"]
fn it_takes_neither_a_script_s_session_nor_a_newer_empty_one() {
    let daemon = Daemon::start();
    daemon.model.script([say("Mine."), say("A script's."), say("In the editor.")]);
    let mine = daemon.session();
    mine.run("First");
    daemon.cxagent(&["run", "--session", "nightly", "check"]).exits(0);
    daemon.session();
    daemon.model.expect_rebuild();

    nvim(&daemon, "returns").finish().exits(0);

    assert_eq!(mine.events("turn.started").len(), 2);
}
