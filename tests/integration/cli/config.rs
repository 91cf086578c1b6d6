//! `config check`, `doctor` and `setup`.

use super::*;

#[test]
fn config_check_fails_on_errors_only() {
    let daemon = Daemon::prepare();
    daemon.configure(json!({"providers": {"test": {"contextWindwo": 1}}}));
    let checked = daemon.cxagent(&["config", "check"]).exits(0);
    assert_contains(&checked.stderr, "contextWindow");
    assert_eq!(rows(&checked), [["test", "openai-compatible", "scripted", "default"]]);

    daemon.configure(json!({"providers": {"test": {"kind": "nope"}}}));
    assert_contains(daemon.cxagent(&["config", "check"]).exits(2).stderr, "providers.test.kind");

    std::fs::remove_file(daemon.paths.config_file()).unwrap();
    let report = daemon.cxagent(&["config", "check", "--json"]).exits(2).json();
    assert_contains(report["errors"][0].text(), "cxagent setup");
}

#[test]
fn doctor_fails_with_the_cause_and_the_fix() {
    let daemon = Daemon::prepare();
    daemon.model.respond(|_| Reply::error(401, "bad key"));

    let report = daemon.cxagent(&["doctor"]).exits(1).stdout;

    assert!(report.starts_with("ok       daemon: "), "{report}");
    assert_contains(&report, "bad key");
    assert_contains(&report, "fix: ");
}
