//! `config check`.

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
