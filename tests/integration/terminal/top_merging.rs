//! Tasks go from their start to their merge without leaving `top`.

use super::*;

#[track_caller]
fn git(daemon: &Daemon, line: &str) -> String {
    let mut git = daemon.command("git");
    git.current_dir(&daemon.workspace).args(line.split(' '));
    Program::spawn(&mut git).finish().exits(0).stdout
}

fn repository() -> Daemon {
    let daemon = Daemon::start();
    daemon.write("README", "A project.\n");
    git(&daemon, "init -b main");
    git(&daemon, "config user.name Test");
    git(&daemon, "config user.email test@example.com");
    git(&daemon, "add .");
    git(&daemon, "commit -m first");
    daemon
}

fn create(path: &str, content: &str) -> Reply {
    call("write_file", json!({"path": path, "content": content}))
}

/// Fills in the prompt, the check and the name.
fn start(top: &Terminal, name: &str, check: &str) {
    top.keys("n").shows("[x] on a branch of its own");
    top.keys(&format!("Do {name}\t\t{check}\t")).send(name);
}

fn select(top: &Terminal, name: &str) {
    top.keys("/\x15").send(name).shows(&format!("1 session with \"{name}\""));
}

fn merge(top: &Terminal, name: &str) {
    select(top, name);
    top.keys("m").shows(&format!("Merge {name} into main?")).send("");
}

/// Waits until the row of this session, which is selected, has this state.
#[track_caller]
fn stands(top: &Terminal, name: &str, state: &str) {
    top.shows(&format!("› {name:7}  {state}"));
}

#[test]
fn five_tasks_go_from_start_to_merge_with_a_conflict_and_a_failing_check() {
    let daemon = repository();
    let mut top = Terminal::with_size(&daemon, &["top"], 120, 40);
    top.shows("n starts one");

    // The folder is new, and the Enter that sent the form does not answer the question.
    daemon.model.script([create("alpha.txt", "alpha\n"), say("Done.")]);
    start(&top, "alpha", "");
    top.shows("Trust this folder?").send("").keys("2").shows("1 to review");
    let folder = daemon.call("folder/get", json!({"path": daemon.workspace}));
    assert_has(&folder, json!({"trusted": true, "contained": null}));

    let bravo = create("bravo.txt", "bravo\n")
        .call("write_file", json!({"path": "junk.txt", "content": "junk\n"}));
    let check = "test ! -e alpha.txt || test -e fix.txt";
    let tasks = [
        ("bravo", bravo, ""),
        ("charlie", create("shared.txt", "charlie\n"), ""),
        ("delta", create("shared.txt", "delta\n"), ""),
        ("echo", create("echo.txt", "echo\n"), check),
    ];
    for (index, (name, reply, check)) in tasks.into_iter().enumerate() {
        daemon.model.script([reply, say("Done.")]);
        start(&top, name, check);
        top.shows(&format!("Started {name}")).shows(&format!("{} to review", index + 2));
    }
    top.shows("2 files +2 -0").shows("✓").shows("cxagent/charlie");

    // A second turn changes the file that is then taken back, as a whole.
    select(&top, "bravo");
    let edit = json!({"path": "junk.txt", "content": "junk\nmore junk\n"});
    daemon.model.script([call("write_file", edit), say("More.")]);
    top.keys("p").send("Go on").shows("More.").shows("2 files +3 -0");
    top.keys("r").shows("1 of 2").shows("+ bravo").lacks("diff --git");
    top.keys(DOWN).shows("+ more junk");
    top.keys("u").shows("Take junk.txt back?").send("").shows("Took junk.txt back").shows("1 of 1");
    top.keys("b").shows("1 of 2").keys(DOWN).shows("+ more junk");
    top.keys("u").send("").shows("1 of 1");
    top.keys("m").shows("Merge bravo into main?").send("");
    stands(&top, "bravo", "  merged");

    for name in ["alpha", "charlie"] {
        merge(&top, name);
        stands(&top, name, "  merged");
    }

    merge(&top, "delta");
    stands(&top, "delta", "! conflict");
    top.shows("Not merged: a conflict with main");
    assert_contains(daemon.cxagent(&["sessions"]).exits(0).stdout, "\tmerge-conflict\n");
    assert_contains(daemon.cxagent(&["log", "delta"]).exits(0).stdout, "Not merged: a conflict");
    assert_eq!(daemon.read("shared.txt"), "charlie\n");
    daemon.model.script([shell("echo both >shared.txt; true | sh"), say("Settled.")]);
    top.keys("m").shows("In conflict: shared.txt").shows("› 1. Have the agent resolve").send("");
    top.shows("1 asking").keys("a").shows("delta asks, in").shows(ARMED).keys("y");
    stands(&top, "delta", "  merged");

    merge(&top, "echo");
    stands(&top, "echo", "! check fails");
    assert!(!daemon.exists("echo.txt"));
    daemon.model.script([create("fix.txt", "fix\n"), say("Mended.")]);
    top.keys("m").shows("› 1. Have the agent make the check pass");
    top.keys("sd").shows("[x] Squash").shows("[x] Delete").send("");
    stands(&top, "echo", "  merged");
    top.lacks("Merging").keys("q");
    top.exits(0);

    let files = "README\nalpha.txt\nbravo.txt\necho.txt\nfix.txt\nshared.txt\n";
    assert_eq!(git(&daemon, "ls-files"), files);
    assert_eq!(daemon.read("shared.txt"), "both\n");
    assert_eq!(git(&daemon, "status --porcelain"), "");
    assert_lacks(git(&daemon, "branch"), "echo");
}

#[test]
fn a_start_asks_about_the_projects_settings_and_prompts_attach_files() {
    let daemon = repository();
    daemon.cxagent(&["trust"]).exits(0);
    daemon.write(".cxagent/config.local.json", r#"{"worktree": {"setup": "echo ready > made"}}"#);
    daemon.model.script([say("One."), say("Two.")]);
    let top = Terminal::with_size(&daemon, &["top"], 120, 40);
    let question = "Approve this project's settings?";

    top.shows("n starts one").keys("n").send("Read @README");
    top.shows("echo ready > made").shows(question).keys(ESC);
    top.shows("New session").shows("Read @README").send("");
    top.shows(question).keys("y").shows("One.");
    assert_contains(daemon.model.request(0).all_text(), "A project.");

    top.keys("p").send("And @made:1").shows("Two.").shows("attached made");
}

#[test]
fn a_chat_finds_files_after_its_worktree_is_removed() {
    let daemon = repository();
    daemon.session_with(json!({"name": "s", "worktree": true}));
    daemon.write("../workspace.worktrees/s/new", "From the worktree.\n");
    daemon.model.script([say("Seen.")]);
    let terminal = attach(&daemon);

    terminal.send("/merge --remove").shows("Merged into main").shows("are removed");
    terminal.send("Read @new please").shows("Seen.");

    assert_contains(daemon.model.request(0).all_text(), "From the worktree.");
}

#[test]
fn an_empty_git_folder_is_no_reason_for_a_worktree() {
    let daemon = Daemon::start();
    std::fs::create_dir(daemon.workspace.join(".git")).unwrap();
    let top = Terminal::with_size(&daemon, &["top"], 120, 40);

    top.shows("n starts one").keys("n").shows("[ ] in the folder itself");
}
