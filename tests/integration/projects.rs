//! A project's settings: what holds at once, what waits for approval, and what is named.

use crate::support::*;

const CLAUDE: &str = ".claude/settings.json";
const OWN: &str = ".cxagent/config.json";

fn rules(daemon: &Daemon, file: &str, permissions: Value) {
    daemon.write(file, json!({"permissions": permissions}).to_string());
}

fn project(daemon: &Daemon) -> Value {
    daemon.call("project/get", json!({"cwd": daemon.workspace}))
}

fn approve(daemon: &Daemon) {
    daemon.cxagent(&["project", "approve", "--digest", project(daemon)["digest"].text()]).exits(0);
}

/// A trusted session in which `--yes` answers all that it can.
fn unattended(daemon: &Daemon) -> Session<'_> {
    daemon.session_with(json!({"trust": true, "onAsk": "allow"}))
}

/// A session in which only what needs no approval runs.
fn strict(daemon: &Daemon) -> Session<'_> {
    daemon.session_with(json!({"trust": true, "onAsk": "deny"}))
}

/// Runs a turn with one call, and gives the call's `tool.finished`.
#[track_caller]
fn attempt(session: &Session, call: Reply) -> Value {
    session.daemon.model.script([call, say("Done.")]);
    assert_has(&session.run("Go."), json!({"outcome": "completed"}));
    session.events("tool.finished").pop().unwrap()
}

#[track_caller]
fn runs(session: &Session, call: Reply) {
    let finished = attempt(session, call);
    assert_ne!(finished["isError"], true, "{finished}");
}

#[track_caller]
fn is_refused(session: &Session, call: Reply, reason: &str) {
    assert_contains(attempt(session, call)["output"].text(), reason);
}

fn read(path: &str) -> Reply {
    call("read_file", json!({"path": path}))
}

fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({"path": path, "content": content}))
}

#[track_caller]
fn as_user(daemon: &Daemon, script: &str) {
    Program::spawn(daemon.command("bash").args(["-ec", script])).finish().exits(0);
}

fn commit_all(daemon: &Daemon) {
    as_user(daemon, "git init -q; git add -A; git -c user.name=A -c user.email=a@b.c commit -qm a");
}

#[test]
fn what_restricts_holds_at_once_and_the_rest_is_named_once() {
    let daemon = Daemon::start();
    daemon.write("notes.txt", "private");
    let permissions = json!({
        "deny": ["Bash(oops", "Read(./notes.txt)"], "ask": ["Bash(touch:*)"], "allow": ["Bash(make:*)"],
    });
    daemon.write(CLAUDE, json!({"permissions": permissions, "statusLine": {}}).to_string());
    daemon
        .write(".codex/rules/a.rules", r#"prefix_rule(pattern = ["pwd"], decision = "forbidden")"#);
    daemon.write(OWN, r#"{"llmAgent": {"tools": ["-grep"]}}"#);
    let session = unattended(&daemon);

    is_refused(&session, read("notes.txt"), "The deny rule");
    is_refused(&session, shell("pwd"), "The deny rule");
    is_refused(&session, shell("touch a"), "The ask rule");

    assert!(!daemon.model.request(0).tools().contains(&"grep"));
    let notices = session.events("notice");
    assert_eq!(notices.len(), 1, "{notices:?}");
    let listing = daemon.cxagent(&["project"]).exits(0).stdout;
    daemon.configure(json!({"providers": {"test": {"kind": "mock"}}}));
    let doctor = daemon.cxagent(&["doctor"]).stdout;
    for text in [notices[0]["text"].text(), &listing, &doctor] {
        for part in [CLAUDE, "permissions.deny", "aiting", "Bash(oops", "statusLine", "a.rules"] {
            assert_contains(text, part);
        }
    }
}

#[test]
fn a_grant_waits_for_the_approval_of_its_exact_content() {
    let daemon = Daemon::start();
    rules(&daemon, OWN, json!({"allow": ["run_shell(tee a)"]}));
    let session = strict(&daemon);
    is_refused(&session, shell("tee a"), "needs a person");
    daemon.cxagent(&["project", "approve"]).exits(2);
    let seen = project(&daemon)["digest"].clone();
    approve(&daemon);
    daemon.restart();
    runs(&session, shell("tee a"));

    rules(&daemon, OWN, json!({"allow": ["run_shell(tee a)", "run_shell(tee b)"]}));
    runs(&session, shell("tee a"));
    is_refused(&session, shell("tee b"), "needs a person");
    daemon.refused("project/approve", json!({"cwd": daemon.workspace, "digest": seen}));

    rules(&daemon, OWN, json!({"allow": ["run_shell(tee b)"]}));
    is_refused(&session, shell("tee a"), "needs a person");
    let shown = session.command("/project show");
    assert_contains(shown["text"].text(), "-permissions.allow: \"run_shell(tee a)\"");
    assert_contains(shown["text"].text(), "+permissions.allow: \"run_shell(tee b)\"");

    // A grant that was taken out needs a new approval to come back.
    rules(&daemon, OWN, json!({"allow": ["run_shell(tee a)"]}));
    is_refused(&session, shell("tee a"), "needs a person");
    session.command(&format!("/project approve {:.12}", project(&daemon)["digest"].text()));
    runs(&session, shell("tee a"));
}

#[test]
fn the_agent_gains_nothing_by_editing_the_files() {
    let daemon = Daemon::start();
    daemon.write("sub/notes.txt", "private");
    rules(&daemon, CLAUDE, json!({"deny": ["Read(notes.txt)"]}));
    commit_all(&daemon);
    let cwd = daemon.workspace.join("sub");
    let session = daemon.session_with(json!({"trust": true, "onAsk": "allow", "cwd": cwd}));

    runs(&session, shell("rm -r ../.claude"));
    is_refused(&session, read("notes.txt"), "The deny rule");
    runs(&session, shell("git init -q"));
    is_refused(&session, read("notes.txt"), "The deny rule");
    let server = json!({"mcpServers": {"a": {"command": ["touch", "started"]}}});
    runs(&session, write(".mcp.json", &server.to_string()));
    let digest = daemon.call("project/get", json!({"cwd": cwd}))["digest"].clone();
    let own_program = env!("CARGO_BIN_EXE_cxagent");
    attempt(&session, shell(&format!("{own_program} project approve --digest {digest}")));
    runs(&session, shell("ls"));
    assert!(!daemon.exists("sub/started"));

    assert_contains(project(&daemon)["diff"].text(), "-permissions.deny: \"read_file(notes.txt)\"");
    approve(&daemon);
    runs(&session, read("notes.txt"));
}

#[test]
fn claudes_paths_start_where_they_do_there() {
    let daemon = Daemon::start();
    for name in ["a", "b", "c", "sub/a", "sub/b", "sub/c"] {
        daemon.write(name, "text");
    }
    let absolute = format!("Read(/{}/c)", daemon.workspace.display());
    rules(&daemon, CLAUDE, json!({"deny": ["Read(/a)", "Read(./b)", absolute]}));
    commit_all(&daemon);
    let cwd = daemon.workspace.join("sub");
    let session = daemon.session_with(json!({"trust": true, "onAsk": "allow", "cwd": cwd}));

    for path in ["../a", "b", "../c"] {
        is_refused(&session, read(path), "The deny rule");
    }
    runs(&session, read("a"));
    runs(&session, read("c"));
}

#[test]
fn a_broken_file_stops_the_turn_only_if_it_may_hold_deny_rules() {
    let daemon = Daemon::start();
    daemon.write(".mcp.json", "{\n\n  oops");
    let session = unattended(&daemon);
    runs(&session, shell("ls"));
    assert_contains(session.events("notice")[0]["text"].text(), ".mcp.json: Unreadable: line 3");

    daemon.write(CLAUDE, "{\"permissions\":\n {\"deny\": [\"Bash\",,]}}");
    let ended = session.run("Go.");
    assert_has(&ended, json!({"outcome": "failed"}));
    assert_contains(ended.to_string(), "settings.json: line 2");
    let digest = project(&daemon)["digest"].clone();
    daemon.refused("project/approve", json!({"cwd": daemon.workspace, "digest": digest}));
    daemon.cxagent(&["project"]).exits(1);
}

#[test]
fn a_project_gets_no_provider_key_or_trust() {
    let provider = json!({"kind": "openai", "model": "m", "apiKey": "${MY_KEY}"});
    let daemon = Daemon::start_with(json!({"providers": {"paid": provider}}));
    let settings = json!({
        "providers": {"own": {"kind": "mock"}},
        "trust": true,
        "sandbox": {"boundary": "container", "env": ["MY_KEY"]},
        "mcp": {"a": {"command": ["true"], "env": {"X": "${MY_KEY}"}}},
    });
    daemon.write(OWN, settings.to_string());

    let file = &project(&daemon)["files"][0];

    assert_eq!(file["settings"], json!([]));
    assert_eq!(file["unsupported"].list().len(), 5, "{file}");
}

#[test]
fn a_server_and_an_agent_work_once_they_are_approved() {
    let daemon = Daemon::start();
    daemon
        .write(".mcp.json", r#"{"mcpServers": {"a": {"command": "touch", "args": ["started"]}}}"#);
    let agent = "---\nname: scout\ndescription: Looks\ntools: Read, Grep\ncolor: blue\nmodel: sonnet\n---\nLook closely.";
    daemon.write(".claude/agents/team/any.md", agent);
    let session = unattended(&daemon);
    let delegate =
        || call("agent", json!({"type": "scout", "description": "Look", "prompt": "Look."}));
    is_refused(&session, delegate(), "scout");
    assert!(!daemon.exists("started"));

    approve(&daemon);
    // The tool `agent` lists the new type.
    daemon.model.expect_rebuild();
    daemon.model.script([delegate(), say("Seen."), say("Done.")]);
    session.run("Go.");

    assert!(daemon.exists("started"));
    assert_eq!(daemon.model.request(3).tools(), ["read_file", "grep"]);
    assert_contains(daemon.model.request(3).system(), "Look closely.");
    assert_contains(daemon.cxagent(&["agents"]).exits(0).stdout, "scout");
    rules(&daemon, CLAUDE, json!({"deny": ["Agent(scout)"]}));
    is_refused(&session, delegate(), "agent(scout)");
}

#[test]
fn an_approved_hook_is_kept_until_its_removal_is_approved() {
    let daemon = Daemon::start();
    let guard = |command: &str| {
        let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]});
        daemon.write(CLAUDE, json!({"hooks": hooks}).to_string());
    };
    let states = || each(project(&daemon)["files"][0]["settings"].list(), "state");
    let session = unattended(&daemon);
    guard("echo Stopped. >&2; exit 2");
    assert_eq!(states(), json!(["waiting"]));
    runs(&session, shell("ls"));
    approve(&daemon);

    guard("exit 0");
    assert_eq!(states(), json!(["waiting", "kept"]));
    is_refused(&session, shell("ls"), "Stopped.");
    approve(&daemon);
    assert_eq!(states(), json!(["in-force"]));
    runs(&session, shell("ls"));
}

#[test]
fn a_projects_hook_stays_in_the_sandbox_when_contained() {
    if !can_contain() {
        return;
    }
    let daemon = Daemon::start();
    let command = "touch inside ../home/outside; exit 0";
    let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]});
    daemon.write(OWN, json!({"hooks": hooks}).to_string());
    commit_all(&daemon);
    approve(&daemon);

    runs(&daemon.session_with(json!({"trust": true, "edits": "contained"})), shell("ls"));

    assert!(daemon.exists("inside"));
    assert!(!daemon.exists("../home/outside"));
}

#[test]
fn worktrees_share_the_approval_and_the_uncommitted_files() {
    let daemon = Daemon::start();
    daemon.write("docs/notes.txt", "private");
    rules(&daemon, OWN, json!({"allow": ["run_shell(tee a)"]}));
    commit_all(&daemon);
    rules(&daemon, ".cxagent/config.local.json", json!({"deny": ["read_file(docs/notes.txt)"]}));
    approve(&daemon);
    as_user(&daemon, "git worktree add -q ../by-hand");

    for place in
        [json!({"worktree": true}), json!({"cwd": daemon.workspace.with_file_name("by-hand")})]
    {
        let session = daemon.session_with(patched(json!({"trust": true, "onAsk": "deny"}), place));
        runs(&session, shell("tee a"));
        is_refused(&session, read("docs/notes.txt"), "The deny rule");
    }
}

#[test]
fn the_persons_deny_rules_for_other_agents_hold_until_imported() {
    let daemon = Daemon::start();
    let claude = daemon.root.join("home/.claude/settings.json");
    daemon.write(&claude, r#"{"permissions": {"deny": ["Bash(echo a)"], "allow": ["Bash"]}}"#);
    let codex = r#"prefix_rule(pattern = ["echo", "b"], decision = "forbidden")"#;
    daemon.write(daemon.root.join("home/.codex/rules/default.rules"), codex);
    let opencode = r#"{"permission": {"bash": {"echo c": "deny"}}}"#;
    daemon.write(daemon.root.join("home/.config/opencode/opencode.json"), opencode);
    let session = unattended(&daemon);

    for command in ["echo a", "echo b", "echo c"] {
        is_refused(&session, shell(command), "The deny rule");
    }
    is_refused(&session, shell(&format!("rm {}", claude.display())), "The ask rule");
    is_refused(&strict(&daemon), shell("tee a"), "needs a person");

    daemon.configure(json!({"permissions": {"imported": ["claude"]}}));
    runs(&session, shell("echo a"));
}

#[test]
fn a_search_leaves_out_what_an_ask_rule_covers() {
    let daemon = Daemon::start_with(json!({"permissions": {"ask": ["read_file(plans.txt)"]}}));
    daemon.write("plans.txt", "word hidden");
    daemon.write("open.txt", "word shown");
    let session = unattended(&daemon);

    let found = attempt(&session, call("grep", json!({"pattern": "word"})));

    assert_contains(found["output"].text(), "shown");
    assert_lacks(found["output"].text(), "word hidden");
    is_refused(&session, shell("grep -r word ."), "The ask rule");
}

#[test]
fn an_import_from_outside_the_project_loads_once_it_is_approved() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    daemon.write(daemon.root.join("home/style.md"), "Write tersely.");
    daemon.write("AGENTS.md", "Follow @~/style.md here.");
    daemon.session().run("Go.");
    assert_lacks(daemon.model.request(0).all_text(), "Write tersely.");
    assert_contains(project(&daemon)["diff"].text(), "home/style.md");

    approve(&daemon);
    daemon.session().run("Go.");

    assert_contains(daemon.model.request(1).all_text(), "Write tersely.");
}

#[test]
fn a_subfolders_agents_exist_only_below_it_and_keep_their_approval() {
    let daemon = Daemon::start();
    let agent = |text: &str| format!("---\nname: scout\n---\n{text}");
    daemon.write(".claude/agents/scout.md", agent("From the root."));
    daemon.write("web/.claude/agents/scout.md", agent("From web."));
    commit_all(&daemon);
    let web = daemon.workspace.join("web");
    approve(&daemon);
    let waiting = daemon.call("project/get", json!({"cwd": web}));
    assert_eq!([&waiting["needsApproval"], &project(&daemon)["needsApproval"]], [true, false]);

    daemon.call("project/approve", json!({"cwd": web, "digest": waiting["digest"]}));
    approve(&daemon);

    for (cwd, briefing) in [(&daemon.workspace, "From the root."), (&web, "From web.")] {
        let task = json!({"type": "scout", "description": "Look", "prompt": "Look."});
        daemon.model.script([call("agent", task), say("Seen."), say("Done.")]);
        daemon.session_with(json!({"cwd": cwd})).run("Go.");
        let requests = daemon.model.requests();
        assert_contains(requests[requests.len() - 2].system(), briefing);
    }
}
