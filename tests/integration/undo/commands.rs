//! Showing, undoing and redoing what commands changed.

use super::*;

const SET_UP: &str = r#"
    mkdir -p tree/deep to_file to_link locked; echo 1 >tree/deep/f; echo 2 >to_file/f; echo 3 >to_link/f
    for name in text gone to_folder file_to_link runs locked/f 公共.cpp 'a b' hard; do echo "$name" >"$name"; done
    printf 'a\r\nb\r\n' >crlf; printf 'no end' >open; printf '\0\1\2' >binary; printf 'caf\351\n' >latin
    : >empty; ln -s text link; ln -s text link_to_file; echo other >relinked"#;
/// The file `large` is just over the 1 MiB of a page of changes.
const CHANGE: &str = r#"set -e
    mv tree moved; rm -r to_file to_link gone to_folder file_to_link empty link link_to_file
    echo x >to_file; ln -s moved to_link; mkdir to_folder; echo x >to_folder/f; ln -s runs file_to_link
    ln -s open link; echo x >link_to_file; chmod +x runs; : >new_empty; ln -f hard relinked
    for name in text locked/f 公共.cpp 'a b' 'q"uo\te ' "$(printf 'n\nl\377')"; do echo more >>"$name"; done
    printf 'a\r\nc\r\n' >crlf; printf ' yet' >>open; printf '\3' >>binary; printf '\351' >>latin
    seq 170000 >large; head -c 3000 /dev/urandom >random"#;

#[test]
fn every_kind_of_change_is_undone_and_redone() {
    let daemon = Daemon::start();
    by_hand(
        &daemon,
        &format!("{SET_UP}; mkdir -m 700 bare; chmod 600 gone; chmod 444 text; chmod 555 locked"),
    );
    let session = daemon.session();
    let before = snapshot(&daemon.workspace);
    let opened = "chmod u+w text locked; rmdir bare; echo x >locked/new; chmod 500 locked";
    let ended = command(&session, &format!("{opened}; {CHANGE}"));
    let after = snapshot(&daemon.workspace);
    assert!(ended["removedFiles"].list().contains(&json!(daemon.workspace.join("gone"))));
    daemon.crash_and_restart();

    for _ in 0..2 {
        assert_eq!(rewind(&session, json!({}))["conflicts"], json!([]));
        assert_eq!(snapshot(&daemon.workspace), before);
        assert_eq!(redo(&session)["conflicts"], json!([]));
        assert!(snapshot(&daemon.workspace) == after);
    }
    by_hand(&daemon, "chmod u+w locked");
}

#[test]
fn git_applies_the_patch_of_a_session_in_a_subfolder() {
    let daemon = Daemon::start();
    by_hand(&daemon, &format!("git init -q; mkdir sub; cd sub; {SET_UP}; cp -a .. ../../copy"));
    let cwd = daemon.workspace.join("sub");
    let session = daemon.session_with(json!({"cwd": cwd, "trust": true, "onAsk": "allow"}));
    command(&session, CHANGE);

    let patch = daemon.cxagent(&["changes", &session.id]).exits(0).stdout;
    fs::write(daemon.root.join("patch"), patch).unwrap();
    by_hand(&daemon, "cd ../copy/sub; git apply ../../patch");

    let (copy, original) = (snapshot(&daemon.root.join("copy/sub")), snapshot(&cwd));
    assert_eq!(Vec::from_iter(copy.keys()), Vec::from_iter(original.keys()));
    for (path, file) in original {
        assert!(copy[&path] == file, "{} differs", path.display());
    }
}

#[test]
fn a_formatter_is_no_conflict_and_what_others_did_stays() {
    let daemon = Daemon::start();
    by_hand(&daemon, "git init -q; for name in a b mode; do echo old >$name; done; git add a");
    let (session, other) = (daemon.session(), daemon.session());
    let first = write(&session, &[("a", "new\n")]);
    command(&session, "sed -i s/new/NEW/ a; echo new >mode; mkdir made; echo x >made/ours");
    command(&other, "echo theirs >b");
    by_hand(&daemon, "echo mine >made/mine; chmod 700 mode");
    let repository = snapshot(&daemon.workspace.join(".git"));

    let rewound = rewind(&session, json!({"turnId": first}));

    assert_eq!(rewound["restored"], paths(&daemon, &["a", "made/ours", "mode"]));
    let contents = ["a", "b", "made/mine", "mode"].map(|name| daemon.read(name));
    assert_eq!(contents, ["old\n", "theirs\n", "mine\n", "old\n"]);
    assert_eq!(daemon.workspace.join("mode").metadata().unwrap().mode() & 0o777, 0o700);
    assert_eq!(snapshot(&daemon.workspace.join(".git")), repository);
}

#[test]
fn nothing_is_restored_through_a_link() {
    let daemon = Daemon::start();
    daemon.write("d/gone", "old");
    let session = daemon.session();
    command(&session, "rm d/gone; echo x >d/made");
    by_hand(&daemon, "mv d ../outside; ln -s ../outside d");

    let rewound = rewind(&session, json!({}));

    assert_has(&rewound, json!({"restored": [], "conflicts": paths(&daemon, &["d/gone"])}));
    assert_eq!(by_hand(&daemon, "ls ../outside"), "made\n");
}

#[test]
fn a_change_of_uncertain_origin_is_listed_and_undone_only_by_its_name() {
    let daemon = Daemon::start();
    let (session, other) = (daemon.session(), daemon.session());
    let wait = shell("touch waits; until test -e go; do sleep 0.02; done");
    daemon.model.script([wait, shell("touch go"), say("Ran."), say("Ran.")]);
    let waiting = other.prompt("Wait.");
    eventually("the other command runs", || daemon.exists("waits"));
    session.run("Run.");
    other.wait(&waiting);

    let changes = session.call("session/changes", json!({"path": "go"}));
    let ran = daemon.cxagent(&["rewind", &session.id]).exits(1);

    assert_eq!(changes["files"][0]["uncertain"], true);
    assert_contains(&ran.stdout, "uncertain\t");
    assert!(daemon.exists("go"));
    daemon.model.expect_rebuild();
    assert_contains(heard(&session).join("\n"), "may be someone else's: go");
    rewind(&session, json!({"paths": ["go"]}));
    assert!(!daemon.exists("go"));
}

#[test]
fn a_file_without_a_copy_is_never_removed() {
    let daemon = Daemon::start();
    by_hand(&daemon, "truncate -s 20M large");
    let session = daemon.session_with(json!({"onAsk": "allow", "sandbox": {"mode": "off"}}));
    command(&session, "mv large moved");

    let undone = session.command("/undo");

    assert_contains(undone["text"].text(), "no copy of it was kept: moved");
    assert!(daemon.exists("moved"));
}

#[test]
fn the_old_content_returns_once_a_new_one_without_a_copy_is_moved_away() {
    let daemon = Daemon::start();
    by_hand(&daemon, "echo notes >notes; echo certificate >c.pem");
    let before = snapshot(&daemon.workspace);
    let session = daemon.session_with(json!({"onAsk": "deny", "allow": ["run_shell"]}));
    command(&session, "truncate -s 11M notes; echo PRIVATE KEY >c.pem");

    let remarks = rewind(&session, json!({}))["remarks"].to_string();

    assert_contains(&remarks, "move the file away and undo its path: notes");
    assert_contains(&remarks, "move the file away and undo its path: c.pem");
    assert_eq!(daemon.read("c.pem"), "PRIVATE KEY\n");
    by_hand(&daemon, "mv notes c.pem ..");
    rewind(&session, json!({"paths": ["notes", "c.pem"]}));
    assert_eq!(snapshot(&daemon.workspace), before);
}

#[test]
fn an_ignored_folder_that_stays_is_named_to_the_user_and_the_model() {
    let daemon = Daemon::start();
    by_hand(&daemon, "git init -q; echo data >.gitignore; mkdir -p old/data; touch old/data/a");
    let session = daemon.session_with(json!({"onAsk": "allow", "sandbox": {"mode": "off"}}));
    command(&session, "mv old new");

    let undone = session.command("/undo");

    assert_contains(undone["text"].text(), "moved, and don't come back: old/data");
    assert_contains(undone["text"].text(), "moved here, and stay: new/data");
    daemon.model.expect_rebuild();
    assert_contains(heard(&session).join("\n"), "moved here, and stay: new/data");
}

#[test]
fn a_folder_that_a_command_closes_is_named() {
    let daemon = Daemon::start();
    daemon.write("folder/file", "");
    let session = daemon.session();
    command(&session, "chmod 644 folder");

    let remarks = rewind(&session, json!({}))["remarks"].to_string();

    assert_contains(remarks, "changes in them may be missing: folder");
    assert!(daemon.exists("folder/file"));
}

#[test]
fn what_root_brings_back_belongs_to_the_owner_of_its_folder() {
    if !nix::unistd::geteuid().is_root() {
        return;
    }
    let daemon = Daemon::start();
    by_hand(&daemon, "mkdir -p a/b; touch a/b/file; ln -s file a/b/link; chown -R 1234:1234 a");
    let session = daemon.session();
    command(&session, "rm -r a/b");

    rewind(&session, json!({}));

    let owners = by_hand(&daemon, "stat -c %u:%g a/b a/b/file a/b/link");
    assert_eq!(owners, "1234:1234\n".repeat(3));
}

#[test]
fn a_rewind_that_a_crash_stops_is_finished_by_the_next_and_can_be_redone() {
    let daemon = Daemon::start();
    by_hand(&daemon, "mkdir d; cd d; for name in $(seq 1700 2000); do echo $name >$name; done");
    let session = daemon.session();
    let before = snapshot(&daemon.workspace);
    command(&session, "mv d e");
    let after = snapshot(&daemon.workspace);
    let mut client = daemon.connect();

    client.send("session/rewind", session.params(json!({})));
    eventually("the rewind has begun", || !daemon.exists("e/2000"));
    daemon.crash_and_restart();

    // The rewind may have ended just before the crash.
    if session.events("session.rewound").is_empty() {
        rewind(&session, json!({}));
    }
    assert!(snapshot(&daemon.workspace) == before);
    redo(&session);
    assert!(snapshot(&daemon.workspace) == after);
}
