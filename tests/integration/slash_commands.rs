//! The table of slash commands, and those about the session and its folder.

use crate::support::*;

fn git(daemon: &Daemon, args: &str) {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    Program::spawn(daemon.command("git").args(identity).args(args.split(' '))).finish().exits(0);
}

fn text_of(session: &Session, line: &str) -> String {
    session.command(line)["text"].text().into()
}

#[test]
fn help_names_every_command_and_each_report_works_without_the_model() {
    let daemon = Daemon::start();
    git(&daemon, "init -q");
    let session = daemon.session();
    let listed = daemon.call("command/list", json!({}));
    let names = each(listed["commands"].list(), "name");

    let help = text_of(&session, "/help");

    for name in
        "help model mode clear compress context permissions jobs diff init rename sessions exit"
            .split(' ')
    {
        assert!(names.list().contains(&name.into()), "/{name} is not listed");
    }
    for name in names.list() {
        assert_contains(&help, &format!("/{}", name.text()));
    }
    for report in ["/model", "/mode", "/context", "/jobs", "/diff", "  /sessions \n", "/clear"] {
        assert!(!text_of(&session, report).is_empty(), "{report} says nothing");
    }
    assert!(daemon.model.requests().is_empty());
}

#[test]
fn an_unknown_command_points_to_help() {
    let daemon = Daemon::start();
    for line in ["/nonsense", "/", "", "/é"] {
        let error = daemon.session().refused("session/command", json!({"line": line}));

        assert_contains(error.message, "/help");
    }
}

#[test]
fn rename_names_the_session_and_exit_closes_it() {
    let daemon = Daemon::start();
    daemon.session_with(json!({"name": "taken"}));
    let session = daemon.session();

    session.command("/rename  code review ");
    assert_eq!(session.refused("session/command", json!({"line": "/rename taken"})).code, -32011);
    session.command("/exit");

    assert_has(&session.get(), json!({"name": "code review", "status": "closed"}));
}

#[test]
fn sessions_lists_this_folder_or_all() {
    let daemon = Daemon::start();
    daemon.session_with(json!({"name": "far-away", "cwd": daemon.root.join("home")}));
    let session = daemon.session_with(json!({"name": "nearby"}));

    assert_contains(text_of(&session, "/sessions"), "nearby");
    assert_lacks(text_of(&session, "/sessions"), "far-away");
    assert_contains(text_of(&session, "/sessions all"), "far-away");
}

#[test]
fn diff_shows_changes_and_names_untracked_files() {
    let daemon = Daemon::start();
    let session = daemon.session();
    assert_contains(
        session.refused("session/command", json!({"line": "/diff"})).message,
        "repository",
    );
    git(&daemon, "init -q");
    for name in ["staged.txt", "with space.txt", "other.txt"] {
        daemon.write(name, "old\n");
    }
    git(&daemon, "add .");
    git(&daemon, "commit -qm Start");
    daemon.write("staged.txt", "in the index\n");
    git(&daemon, "add .");
    daemon.write("with space.txt", "in the tree\n");
    daemon.write("other.txt", "also changed\n");
    daemon.write("né.txt", "untracked\n");

    for (line, shown, left_out) in [
        ("/diff", "+in the tree", "+old"),
        ("/diff", "+in the index", "+old"),
        ("/diff", "né.txt", "+untracked"),
        ("/diff --staged", "+in the index", "+in the tree"),
        ("/diff with space.txt", "+in the tree", "+also changed"),
    ] {
        assert_contains(text_of(&session, line), shown);
        assert_lacks(text_of(&session, line), left_out);
    }
    let as_option = daemon
        .connect()
        .try_call("session/command", session.params(json!({"line": "/diff --output=made"})));
    assert!(!daemon.exists("made"), "{as_option:?}");

    daemon.write("other.txt", "A long line of changed text.\n".repeat(200_000));
    let cut = text_of(&session, "/diff");
    assert!(cut.len() < 5_000_000);
    assert_contains(cut, "cut");
}

#[test]
fn jobs_lists_what_runs_and_its_end_is_told_to_the_model() {
    let daemon = Daemon::start();
    let job =
        call("run_shell", json!({"command": "echo $$ > pid; exec sleep 600", "background": true}));
    daemon.model.script([job]);
    daemon.model.respond(|_| say("Done."));
    let session = daemon.session();
    session.run("Start a server.");
    assert_contains(text_of(&session, "/jobs"), "sleep 600");
    let running = text_of(&session, "/jobs");

    nix::sys::signal::kill(
        nix::unistd::Pid::from_raw(daemon.pid_in("pid") as i32),
        Signal::SIGTERM,
    )
    .unwrap();

    eventually("the job has ended", || text_of(&session, "/jobs") != running);
    session.run("And now?");
    assert_contains(daemon.model.last_request().last_text(), "sleep 600");
}

#[test]
fn diff_takes_no_flag_for_a_path() {
    let daemon = Daemon::start();
    git(&daemon, "init -q");
    daemon.write("a.txt", "staged\n");
    git(&daemon, "add a.txt");
    let session = daemon.session();

    assert_contains(text_of(&session, "/diff --cached"), "+staged");
    let refusal = session.refused("session/command", json!({"line": "/diff --stat"}));
    assert_contains(refusal.message, "[REVISION] [PATH...]");
}
