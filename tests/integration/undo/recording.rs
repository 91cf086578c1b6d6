//! What the record of changes takes in besides the file tools' edits, and whose it is.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::*;

/// Runs a turn with one command, and returns its `turn.ended`.
#[track_caller]
fn run(session: &Session, command: &str) -> Value {
    session.daemon.model.script([shell(command), say("Done.")]);
    session.run("Run it.")
}

/// Runs a command as the user.
#[track_caller]
fn sh(daemon: &Daemon, script: &str) -> String {
    let output = daemon.command("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

/// Starts a turn whose command runs `first`, waits until the file `../go` exists, and runs `then`.
#[track_caller]
fn start_waiting(session: &Session, first: &str, then: &str) -> String {
    let waiting = "touch ../waiting; until [ -e ../go ]; do sleep 0.01; done";
    session.daemon.model.script([shell(&format!("{first}; {waiting}; {then}"))]);
    let turn_id = session.prompt("Run it.");
    eventually("the command waits", || session.daemon.exists("../waiting"));
    turn_id
}

#[track_caller]
fn let_go(session: &Session, turn_id: &str) -> Value {
    session.daemon.model.script([say("Done.")]);
    session.daemon.write("../go", "");
    session.wait(turn_id)
}

fn copies(daemon: &Daemon) -> PathBuf {
    daemon.paths.state_dir.join("copies")
}

fn warnings(session: &Session) -> String {
    each(&session.events("notice"), "text").to_string()
}

#[test]
fn a_rename_by_git_and_sed_is_undone_and_the_repository_is_left_alone() {
    let daemon = Daemon::start();
    daemon.write("old/公共.cpp", "old");
    daemon.write("main.py", "import old");
    sh(&daemon, "git init -q; git add .; echo staged >staged; git add staged");
    let session = daemon.session();

    let ended =
        run(&session, "git mv old new && sed -i s/old/new/ main.py new/* && chmod +x staged");
    let repository = || sh(&daemon, "find .git -type f | sort | xargs cksum");
    let before = repository();

    let changed = paths(&daemon, &["main.py", "new/公共.cpp", "old/公共.cpp", "staged"]);
    assert_eq!(ended["changedFiles"], changed);
    daemon.write("mine", "made after the turn");
    assert_has(&rewind(&session, json!({})), json!({"restored": changed, "conflicts": []}));
    assert_eq!([daemon.read("main.py"), daemon.read("old/公共.cpp")], ["import old", "old"]);
    assert_eq!(sh(&daemon, "ls -F"), "main.py\nmine\nold/\nstaged\n");
    assert_eq!(repository(), before);
}

#[test]
fn commands_that_only_read_make_no_copies_and_copies_go_with_the_last_session() {
    let daemon = Daemon::start();
    daemon.write("file", "old");
    let (first, second) = (daemon.session(), daemon.session());
    run(&first, "ls && cat file");
    write(&first, &[("other", "new")]);
    assert!(!copies(&daemon).exists());

    run(&first, "echo first >file");
    run(&second, "echo second >file");
    let store = fs::read_dir(copies(&daemon)).unwrap().next().unwrap().unwrap().path();
    for file in fs::read_dir(&store).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    daemon.restart();
    first.call("session/delete", json!({}));
    assert!(store.exists());
    second.call("session/delete", json!({}));
    assert!(!store.exists());
}

#[test]
fn undo_needs_no_copies_and_takes_nothing_that_changed_between_commands() {
    let daemon = Daemon::start();
    sh(&daemon, "git init -q; mkdir front back; echo old | tee front/file back/file");
    let session =
        daemon.session_with(json!({"cwd": daemon.workspace.join("front"), "onAsk": "allow"}));
    let first = run(&session, "echo new >file");
    daemon.write("back/file", "mine");
    run(&daemon.session(), "echo theirs >back/other");
    assert_eq!(run(&session, "echo x >../top")["changedFiles"], paths(&daemon, &["top"]));
    daemon.stop();
    fs::remove_dir_all(copies(&daemon)).unwrap();
    daemon.launch();

    rewind(&session, json!({"turnId": first["turnId"]}));

    let files = ["front/file", "back/file", "back/other"].map(|name| daemon.read(name));
    assert_eq!(files, ["old\n", "mine", "theirs\n"]);
    assert!(!daemon.exists("top"));
}

#[test]
fn what_a_gitignore_hides_or_shows_is_neither_removed_nor_brought_back() {
    let daemon = Daemon::start();
    sh(
        &daemon,
        "git init -q; mkdir data src; echo 1 | tee data/a src/a x.log; echo 'data\n*.log' >.gitignore",
    );
    let session = daemon.session();

    let ended = run(&session, "echo src >.gitignore; echo 2 | tee src/a x.log");
    run(&session, "touch .gitignore");

    assert_eq!(ended["changedFiles"], paths(&daemon, &[".gitignore", "src/a", "x.log"]));
    rewind(&session, json!({"turnId": ended["turnId"]}));
    assert_eq!(sh(&daemon, "cat data/a src/a x.log"), "1\n1\n1\n");
}

#[test]
fn what_git_tracks_in_an_ignored_folder_is_undone_and_the_rest_stays_build_output() {
    let daemon = Daemon::start();
    sh(
        &daemon,
        "git init -q; mkdir -p src/build/deep target/debug; echo 'build/\ntarget/' >.gitignore
         echo 1 | tee src/build/mod.py src/build/deep/x.c target/.gitkeep target/later target/debug/a
         git add -f src target/.gitkeep; git config core.fsmonitor 'touch ran'",
    );
    let session = daemon.session_with(json!({"trust": true, "edits": "contained"}));

    let first = run(&session, "echo 2 | tee src/build/deep/x.c target/later target/debug/a");
    assert_eq!(first["changedFiles"], paths(&daemon, &["src/build/deep/x.c"]));
    sh(&daemon, "git -c core.fsmonitor= add -f target/later");
    let second = run(&session, "rm -r src/build; echo 3 >target/later");
    let changed = paths(&daemon, &["src/build/deep/x.c", "src/build/mod.py", "target/later"]);
    assert_eq!(second["changedFiles"], changed);

    rewind(&session, json!({"turnId": first["turnId"]}));
    let files = "cat src/build/mod.py src/build/deep/x.c target/later target/debug/a";
    assert_eq!(sh(&daemon, files), "1\n1\n2\n2\n");
    let third = run(&session, "echo 4 >src/build/deep/x.c");
    assert_eq!(third["changedFiles"], paths(&daemon, &["src/build/deep/x.c"]));
    assert!(!daemon.exists("ran"));
}

#[test]
fn git_is_asked_what_it_tracks_only_when_its_index_has_changed() {
    let daemon = Daemon::start();
    sh(
        &daemon,
        r#"git init -q; touch a b; git add a; mkdir ../spy
           printf '#!/bin/sh\necho "$*" >>../asked; exec %s "$@"' "$(command -v git)" >../spy/git
           chmod +x ../spy/git"#,
    );
    let path = format!("{}:/usr/bin:/bin", daemon.workspace.with_file_name("spy").display());
    let session = daemon.session_with(json!({"onAsk": "allow", "env": {"PATH": path}}));
    let asked =
        || daemon.read("../asked").lines().filter(|call| call.ends_with("ls-files -z")).count();

    run(&session, "echo 1 >a");
    run(&session, "echo 2 >a");
    assert_eq!(asked(), 1);
    sh(&daemon, "git add b");
    run(&session, "echo 3 >a");
    assert_eq!(asked(), 2);
}

#[test]
fn another_sessions_edit_during_a_command_is_not_the_commands() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let turn_id = start_waiting(&session, "echo 1 >ours", "echo 2 >>ours");
    let other = daemon.session();
    write(&other, &[("new/theirs", "x")]);
    write(&other, &[("undone", "x")]);
    rewind(&other, json!({}));

    assert_eq!(let_go(&session, &turn_id)["changedFiles"], paths(&daemon, &["ours"]));
    assert_eq!(rewind(&session, json!({}))["restored"], paths(&daemon, &["ours"]));
    assert_eq!(daemon.read("new/theirs"), "x");
}

#[test]
fn what_changed_while_two_sessions_commands_ran_is_not_undone_unasked() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let turn_id = start_waiting(&session, "touch before", "touch after");
    run(&daemon.session(), "touch during");
    let_go(&session, &turn_id);

    rewind(&session, json!({}));

    assert_eq!(sh(&daemon, "ls"), "during\n");
}

#[test]
fn a_jobs_change_is_uncertain_but_a_command_beside_the_job_can_be_undone() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let server =
        "until [ -e ../go ]; do sleep 0.01; done; echo 1 >by-job; touch ../done; sleep 600";
    let background = call("run_shell", json!({"command": server, "background": true}));
    daemon.model.script([background, say("Started.")]);
    session.run("Serve.");
    daemon.write("../go", "");
    eventually("the job has written", || daemon.exists("../done"));

    daemon.write("file", "mine");

    let ended = run(&session, "echo new >file");
    assert_eq!(ended["changedFiles"], paths(&daemon, &["file"]));
    rewind(&session, json!({}));
    assert_eq!(daemon.read("file"), "mine");

    let listed = session.call("session/changes", json!({}));
    assert_eq!(each(listed["files"].as_array().unwrap(), "uncertain"), json!([true, true]));
    rewind(&session, json!({}));
    assert_eq!(sh(&daemon, "ls"), "by-job\nfile\n");
    rewind(&session, json!({"paths": ["by-job"]}));
    assert_eq!(sh(&daemon, "ls"), "file\n");
}

#[test]
fn the_commands_of_sub_agents_and_workflows_and_the_calls_of_mcp_tools_are_recorded() {
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/mcp/server.py");
    let mcp = json!({"s": {"command": ["python3", server, "../s.log"], "timeoutMs": 60_000}});
    let daemon = Daemon::start_with(json!({"mcp": mcp, "experimental": {"workflows": true}}));
    let workflow = "let meta = #{ name: \"demo\", description: \"A test\" };\nagent(\"Go.\", #{ write: true })\n";
    daemon.write(daemon.paths.config_dir.join("workflows/demo.rhai"), workflow);
    let session = daemon.session();
    daemon.model.script([
        call("agent", json!({"description": "Touch", "prompt": "Touch it."})),
        shell("touch by-agent"),
        say("Done."),
        call("s_run", json!({"command": "touch by-mcp"})),
        say("Done."),
        shell("touch by-workflow"),
        say("Done."),
    ]);

    assert_eq!(session.run("Go.")["changedFiles"], paths(&daemon, &["by-agent", "by-mcp"]));
    session.call("workflow/start", json!({"name": "demo", "handOver": false}));
    let run_id = &session.call("workflow/wait", json!({}))["id"];

    let of_run = session.call("session/changes", json!({"runId": run_id}));
    assert_eq!(each(of_run["files"].as_array().unwrap(), "path"), paths(&daemon, &["by-workflow"]));
    assert_eq!(
        rewind(&session, json!({}))["restored"],
        paths(&daemon, &["by-agent", "by-mcp", "by-workflow"])
    );
    assert_eq!(sh(&daemon, "ls"), "");
}

#[test]
fn a_restart_finishes_the_record_of_a_command_that_a_crash_cut_short() {
    let daemon = Daemon::start();
    daemon.write("gone", "old");
    let session = daemon.session();
    let turn_id = start_waiting(&session, "rm gone; git init -q nested; touch nested/new", "true");
    daemon.crash_and_restart();

    let expected =
        json!({"outcome": "interrupted", "changedFiles": paths(&daemon, &["gone", "nested/new"])});
    assert_has(&session.wait(&turn_id), expected);
    rewind(&session, json!({}));
    assert_eq!(daemon.read("gone"), "old");
    assert_eq!(sh(&daemon, "ls -A nested"), ".git\n");
}

#[test]
fn nothing_is_kept_of_secret_denied_or_huge_files_and_undo_leaves_them() {
    let daemon = Daemon::start();
    sh(&daemon, "echo hunter2 >.env; mkdir hr; echo swordfish >hr/pay; truncate -s 5G huge");
    daemon.write("job.sh", "echo 1 >>.env; echo 1 >>hr/pay; echo 1 >>huge; echo 1 >plain");
    let session = daemon
        .session_with(json!({"trust": true, "allow": ["run_shell"], "deny": ["read_file(hr/**)"]}));

    let ended = run(&session, "sh job.sh");
    rewind(&session, json!({}));

    assert_eq!(ended["changedFiles"], paths(&daemon, &[".env", "hr/pay", "huge", "plain"]));
    assert_eq!(sh(&daemon, "cat .env hr/pay; ls"), "hunter2\n1\nswordfish\n1\nhr\nhuge\njob.sh\n");
    let state = daemon.paths.state_dir.display();
    assert_eq!(sh(&daemon, &format!("grep -rlE 'hunter2|swordfish' {state} || true")), "");
}

#[test]
fn a_turn_says_when_its_record_is_incomplete() {
    let daemon = Daemon::start();
    let at_home = daemon.session_with(json!({"cwd": daemon.root.join("home"), "onAsk": "allow"}));
    assert_eq!(run(&at_home, "touch file")["outcome"], "completed");
    assert_contains(warnings(&at_home), "is or holds the home folder; start the session in");
    assert!(daemon.exists("../home/file") && !copies(&daemon).exists());

    daemon.write("file", "old");
    let session = daemon.session();
    run(&session, "mv ../workspace ../away");
    assert_contains(warnings(&session), "Undo may miss what commands changed in this turn");
    fs::rename(daemon.root.join("away"), &daemon.workspace).unwrap();
    daemon.write("file", "mine");
    run(&session, "touch new");
    rewind(&session, json!({}));
    rewind(&session, json!({}));
    assert_eq!(sh(&daemon, "ls; cat file"), "file\nmine");
}

#[test]
fn a_command_waits_only_so_long_for_the_record() {
    let daemon = Daemon::start();
    let session = daemon.session();
    run(&session, "touch first");
    daemon.restart();
    let store = fs::read_dir(copies(&daemon)).unwrap().next().unwrap().unwrap().path();
    let blocker = rusqlite::Connection::open(store.join("copies.db")).unwrap();
    blocker.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE").unwrap();

    assert_eq!(run(&session, "touch second")["outcome"], "completed");
    drop(blocker);

    assert!(daemon.exists("second"));
    assert_contains(warnings(&session), "the project was still being copied");
    assert_eq!(run(&session, "touch third")["changedFiles"], paths(&daemon, &["third"]));
    assert_contains(rewind(&session, json!({}))["restored"].to_string(), "third");
    assert_contains(rewind(&session, json!({}))["remarks"].to_string(), "Undo may miss");
}
