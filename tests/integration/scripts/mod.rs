//! What workflows, automations and plugins share: switches, discovery and approval.

use crate::support::*;

const WORKFLOW: &str = "let meta = #{ name: \"demo\", description: \"A demo\" };\ncomplete(1);\n";

fn with_all_switches() -> Daemon {
    let switches = json!({"workflows": true, "automations": true, "luaPlugins": true});
    Daemon::start_with(json!({"experimental": switches}))
}

fn listed(daemon: &Daemon, kind: &str, name: &str) -> Value {
    let all = daemon.call("script/list", json!({"kind": kind, "cwd": daemon.workspace}));
    all["scripts"].list().iter().find(|script| script["name"] == name).unwrap().clone()
}

#[test]
fn a_kind_that_is_off_is_absent_and_direct_use_names_its_switch() {
    let daemon = Daemon::start_with(json!({"experimental": {"workflows": true}}));
    let session = daemon.session();

    let help = session.call("session/command", json!({"line": "/help"}));
    assert_contains(help["text"].text(), "/workflows");
    assert_lacks(help["text"].text(), "/plugins");
    let refusal =
        daemon.refused("session/command", json!({"sessionId": session.id, "line": "/plugins"}));
    assert_eq!(refusal.code, -32009);
    assert_contains(refusal.message, "experimental.luaPlugins");
    assert_contains(daemon.cxagent(&["automations"]).exits(2).stderr, "experimental.automations");
}

#[test]
fn a_project_script_hides_a_personal_one_and_needs_approval_of_its_exact_bytes() {
    let daemon = with_all_switches();
    let demo = || listed(&daemon, "workflow", "demo");
    daemon.write(daemon.paths.config_dir.join("workflows/demo.rhai"), WORKFLOW);
    assert_has(&demo(), json!({"place": "personal", "approved": true}));

    daemon.write(".cxagent/workflows/demo.rhai", WORKFLOW);
    daemon.cxagent(&["trust"]).exits(0);
    assert_has(&demo(), json!({"place": "project", "approved": false}));
    assert_contains(daemon.cxagent(&["workflows", "approve", "demo"]).exits(2).stderr, "--digest");

    let seen = demo()["digest"].text().to_owned();
    let approve = |digest| daemon.cxagent(&["workflows", "approve", "demo", "--digest", digest]);
    approve(&seen[..3]).exits(2);
    approve(&seen[..12]).exits(0);
    daemon.restart();
    assert_has(&demo(), json!({"approved": true}));

    daemon.write(".cxagent/workflows/demo.rhai", format!("{WORKFLOW} "));
    assert_contains(approve(&seen).exits(2).stderr, "as it is now");
    assert_has(&demo(), json!({"approved": false}));
}

#[test]
fn the_slash_command_shows_all_files_before_it_approves_them() {
    let daemon = with_all_switches();
    let session = daemon.session();
    let command = |line: &str| session.call("session/command", json!({"line": line}));
    daemon.write(".cxagent/plugins/demo/init.lua", "\u{feff}local one = 1\r\n");
    daemon.write(".cxagent/plugins/demo/lib/more.lua", "return 2\n");

    let shown = command("/plugins approve demo")["text"].text().to_owned();
    assert_contains(&shown, "--- init.lua\nlocal one = 1\n\n--- lib/more.lua\nreturn 2");
    assert_has(&listed(&daemon, "plugin", "demo"), json!({"approved": false}));

    command(&shown[shown.rfind('/').unwrap()..]);
    assert_has(&listed(&daemon, "plugin", "demo"), json!({"approved": true}));
    daemon.write(".cxagent/plugins/demo/lib/more.lua", "return 3\n");
    assert_has(&listed(&daemon, "plugin", "demo"), json!({"approved": false}));
}

#[test]
fn a_script_that_cannot_be_read_stays_listed_with_the_reason() {
    let daemon = with_all_switches();
    let huge = daemon.write(".cxagent/workflows/huge.rhai", " ".repeat(2 << 20));
    nix::unistd::mkfifo(&huge.with_file_name("pipe.rhai"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    daemon.write(".cxagent/plugins/empty/notes.txt", "");
    let main = daemon.write(".cxagent/plugins/leaky/init.lua", "");
    let outside = daemon.write("outside.lua", "");
    std::os::unix::fs::symlink(outside, main.with_file_name("link.lua")).unwrap();

    for (kind, name, reason) in [
        ("workflow", "huge", "over 1 MiB"),
        ("workflow", "pipe", "FIFO"),
        ("plugin", "empty", "lacks init.lua"),
        ("plugin", "leaky", "links out"),
    ] {
        assert_contains(listed(&daemon, kind, name)["problem"].text(), reason);
    }
}
