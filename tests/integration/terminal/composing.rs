//! Writing prompts and commands.

use super::*;

#[test]
fn a_file_is_completed_and_attached() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    daemon.write("src/the parser.rs", "fn parse() {}\n");
    daemon.model.script([say("Seen.")]);
    let terminal = attach(&daemon);

    terminal.keys("tell @bob about @pars").shows("› src/the parser.rs").keys("\t").send("");

    terminal.shows("attached src/the parser.rs").shows("Seen.");
    assert_contains(daemon.model.last_request().last_text(), "fn parse() {}");
}

#[test]
fn files_are_ranked_and_ignored_ones_are_found_only_by_their_path() {
    let daemon = Daemon::start();
    for path in ["src/Main.rs", "domain.rs", "main/x.rs", "my/air/n.rs", "out/main.o", "other.rs"] {
        daemon.write(path, "");
    }
    daemon.write(".gitignore", "out\n");
    let find =
        |query| daemon.call("folder/files", json!({"path": daemon.workspace, "query": query}));
    assert_eq!(
        find("main")["files"],
        json!(["src/Main.rs", "domain.rs", "main/x.rs", "my/air/n.rs"])
    );
    assert_eq!(find("out/main.o")["files"], json!(["out/main.o"]));
    assert_eq!(find(".git")["files"], json!([".gitignore"]));
}

#[test]
fn the_palette_completes_commands_and_shows_their_arguments() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    let terminal = attach(&daemon);

    terminal.keys("/").shows("1 of ").keys(DOWN).shows("2 of ");
    terminal.keys("ren").shows("› /rename NAME").send("").shows("› /rename").send("review");
    terminal.shows("now called review");
    terminal.send("/nonsense").shows("▌ /nonsense").shows("there is no command /nonsense");
    terminal.send("/help").shows("Ctrl+D").shows("Alt+Enter");

    daemon.session_with(json!({"name": "other"}));
    terminal.send("/sessions resume other").shows("session other");
    assert_eq!(session.get()["name"], "review");
}

#[test]
fn shift_tab_changes_the_mode_for_every_client_and_f3_shows_the_rules() {
    let daemon = Daemon::start_with(json!({"permissions": {"deny": ["read_file(.env)"]}}));
    let _session = session(&daemon);
    let (one, two) = (attach(&daemon), attach(&daemon));
    one.keys("\x1b[Z");
    two.shows("contained").keys(F3).shows("deny  read_file(.env)");
    two.keys(ESC).lacks("read_file");
}

#[test]
fn history_outlasts_the_terminal_and_keeps_a_draft() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    daemon.model.script([say("Done.")]);
    let mut first = attach(&daemon);
    first
        .send("one\\")
        .send("two")
        .shows("▌ one\n▌ two")
        .shows("Done.")
        .keys("a draft")
        .keys(CTRL_D);
    first.exits(0);

    let second = attach(&daemon);
    second.keys("new").keys(UP).shows("› a draft").keys(UP).shows("› one\n  two");
    second.keys(DOWN).keys(DOWN).shows("› new");
}

#[test]
fn a_draft_that_the_history_cant_keep_holds_the_terminal() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    let mut terminal = attach(&daemon);

    terminal
        .paste(&"x".repeat(5000))
        .shows("[paste 1")
        .keys(CTRL_D)
        .shows("too long for the history");

    terminal.keys("\x03").shows(IDLE).keys(CTRL_D);
    terminal.exits(0);
}

#[test]
fn a_refused_prompt_returns_to_the_composer() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    daemon.write("a.bin", [0, 1, 2, 0]);
    attach(&daemon).send("see @a.bin now").shows("can't attach a.bin").shows("› see @a.bin now");
}

#[test]
fn undo_returns_the_prompt_to_the_composer() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.script([say("First answer."), say("Second answer.")]);
    session.run("port the parser");
    let terminal = attach(&daemon);

    terminal.send("/undo").shows("› port the parser");
    terminal.send("").shows("The turn is undone.").lacks(IDLE);
    daemon.model.expect_rebuild();
    terminal.send(" with care").shows("Second answer.");

    assert_eq!(daemon.model.last_request().texts("user"), ["port the parser with care"]);
}
