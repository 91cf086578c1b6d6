//! Going back to a session.

use super::*;

#[test]
fn attach_opens_the_session_that_a_person_worked_in() {
    let daemon = Daemon::start();
    daemon.model.script([say("For a person."), say("For a script."), say("For one run.")]);
    daemon.session().run("mine");
    daemon.cxagent(&["run", "--session", "nightly", "check"]).exits(0);
    daemon.cxagent(&["run", "once"]).exits(0);
    daemon.session();

    Terminal::open(&daemon, &["attach"]).shows("For a person.");
}

#[test]
fn attach_takes_a_script_s_session_rather_than_an_empty_one() {
    let daemon = Daemon::start();
    daemon.model.script([say("For one run.")]);
    daemon.cxagent(&["run", "once"]).exits(0);
    daemon.session();

    Terminal::open(&daemon, &["attach"]).shows("For one run.");
}

#[test]
fn resume_with_a_folder_moves_the_session() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.write("moved/a", "");

    Terminal::open(&daemon, &["--resume", "s", "--cwd", "moved"]).shows(IDLE);

    assert_eq!(session.get()["cwd"], json!(daemon.workspace.join("moved")));
}

#[test]
fn a_named_session_in_a_worktree_is_found_from_its_repository_and_merged() {
    let daemon = Daemon::start();
    let shell = |line: &str| {
        let mut shell = daemon.command("sh");
        Program::spawn(shell.args(["-ec", line]).current_dir(&daemon.workspace)).finish().exits(0)
    };
    shell("git init -qb main; git config user.name A; git config user.email a@example.com");
    shell("git commit -q --allow-empty -m first");
    daemon.cxagent(&["trust"]).exits(0);
    daemon.model.script([say("Begun.")]);
    let flags = ["--worktree", "--session", "w"];
    let first = Terminal::open(&daemon, &flags);
    first.shows(IDLE).send("Begin").shows("Begun.");

    Terminal::open(&daemon, &["--session", "w"]).shows("Begun.");
    let attached = Terminal::open(&daemon, &["attach"]);
    attached.shows("Begun.");

    shell("echo ours > a; git add a; git commit -qm ours; echo w > ../workspace.worktrees/w/a");
    attached.send("/merge").shows("conflict in:");
    shell("echo ours > ../workspace.worktrees/w/a; touch ../workspace.worktrees/w/b");
    attached.send("/merge --remove").shows("its branch are removed");
    assert!(daemon.exists("b"));
}

#[test]
fn the_terminal_and_top_show_nothing_of_a_restart() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    let terminal = attach(&daemon);
    let top = Terminal::with_size(&daemon, &["top"], 110, 30);
    session.start_hanging("Go.");
    terminal.shows("So far");
    top.shows("1 running");
    daemon.model.script([write("a.txt"), say("Written.")]);

    daemon.upgrade(&[]);
    terminal.shows(ARMED);
    top.shows("1 asking");
    daemon.upgrade(&[]);

    terminal.keys("y").shows("Written.").shows(IDLE);
    top.lacks("1 asking");
    assert_once(&terminal, &["Go.", "Written."]);
    assert_lacks(terminal.bytes() + &top.bytes(), "was lost");
}
