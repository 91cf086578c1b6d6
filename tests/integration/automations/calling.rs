//! An automation's own calls of tools.

use super::*;

#[test]
fn only_a_listed_tool_runs_and_its_output_is_untrusted() {
    let daemon = start();
    let session = daemon.session();
    let listed = r#"tools: ["run_shell"]"#;
    let check = r#"let result = tool("run_shell", #{ command: "echo true; exit 3" });"#;

    assert_eq!(
        logged(&fire_once(&session, listed, &format!("{check} log(result.exit_code);"))),
        json!(["3"])
    );
    assert_contains(fire_once(&session, "tools: []", check)["reason"].text(), "is not listed");
    let reuse = format!(r#"{check} tool("run_shell", #{{ command: result.output }});"#);
    assert_contains(
        fire_once(&session, listed, &reuse)["reason"].text(),
        "untrusted text can't go into a call",
    );
}
