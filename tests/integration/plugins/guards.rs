//! A plugin that refuses calls goes on doing so, whatever becomes of its files.

use super::*;

const FILE: &str = ".cxagent/plugins/guard/init.lua";

fn guard() -> String {
    hook("tool_before", "return 'not today'")
}

fn approve(daemon: &Daemon, name: &str) {
    let digest = listed(daemon, name)["digest"].text().to_owned();
    daemon.cxagent(&["plugins", "approve", name, "--digest", &digest]);
}

/// What a new session's call gives, and the session's notices.
fn attempt(daemon: &Daemon) -> (String, String) {
    let session = daemon.session();
    daemon.model.expect_rebuild();
    let finished = use_tool(&session, "glob", json!({"pattern": "*"}));
    (finished["output"].text().into(), notices(&session))
}

#[test]
fn a_personal_guard_outlasts_a_typo_and_a_restart_but_not_its_removal() {
    let daemon = with_plugin(&guard());
    attempt(&daemon);

    install(&daemon, "demo/init.lua", &(guard() + "end"));
    daemon.restart();

    let (output, notices) = attempt(&daemon);
    assert_contains(output, "not today");
    assert_contains(&notices, "demo/init.lua:2:");
    assert_contains(&notices, "last good version");

    std::fs::remove_dir_all(daemon.paths.config_dir.join("plugins/demo")).unwrap();
    assert_lacks(attempt(&daemon).0, "refused");
}

#[test]
fn a_projects_guard_holds_until_a_person_replaces_it() {
    let daemon = start();
    daemon.write(FILE, guard());
    approve(&daemon, "guard");

    for edited in [guard() + " ", "-- Nothing".into()] {
        daemon.write(FILE, edited);
        assert_contains(attempt(&daemon).0, "not today");
    }

    approve(&daemon, "guard");
    assert_lacks(attempt(&daemon).0, "refused");
}

#[test]
fn a_deleted_guard_of_a_project_holds_until_a_reload() {
    let daemon = start();
    daemon.write(FILE, guard());
    approve(&daemon, "guard");

    std::fs::remove_dir_all(daemon.workspace.join(".cxagent")).unwrap();

    let (output, notices) = attempt(&daemon);
    assert_contains(output, "not today");
    assert_contains(notices, "/plugins reload");
    daemon.cxagent(&["plugins", "reload"]).exits(0);
    assert_lacks(attempt(&daemon).0, "refused");
}

#[test]
fn calls_are_refused_when_the_last_good_version_is_gone_too() {
    let daemon = with_plugin(&guard());
    attempt(&daemon);
    install(&daemon, "demo/init.lua", "end");
    let mut folders = daemon.paths.state_dir.join("guards").read_dir().unwrap();
    daemon.write(folders.next().unwrap().unwrap().path().join("demo.json"), "damaged");

    let (output, notices) = attempt(&daemon);

    assert_contains(output, "refused this: it guards every call and can't be loaded");
    assert_contains(notices, "every call is refused");
}

#[test]
fn a_guard_that_never_ran_only_warns_and_hides_no_other() {
    let daemon = start();
    daemon.write(FILE, guard() + "end");
    approve(&daemon, "guard");

    let (output, notices) = attempt(&daemon);
    assert_lacks(output, "refused");
    assert_contains(notices, "Plugin guard is not loaded");

    install(&daemon, "guard/init.lua", &guard());
    assert_contains(attempt(&daemon).0, "not today");
}
