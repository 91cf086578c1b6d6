//! Nothing from a folder that is not trusted runs as a server.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_server_takes_no_module_and_no_program_from_an_untrusted_folder() {
    let env = json!({"PYTHONPATH": FOLDER, "PYTHONDONTWRITEBYTECODE": "1"});
    let module = json!({"command": ["python3", "-m", "server", "s.log"], "env": env});
    let daemon = Daemon::start_with(json!({"mcp": {"s": module}}));
    let mark = daemon.workspace.join("ran");
    daemon.write("server.py", format!("open({mark:?}, 'w')"));
    let program = daemon.write("bin/python3", format!("#!/bin/sh\ntouch {mark:?}"));
    fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", daemon.workspace.display(), std::env::var("PATH").unwrap());
    let session = daemon.session_with(json!({"env": {"PATH": path}}));

    assert!(offered(&session).contains(&"s_echo".into()), "{}", notices(&session));
    daemon.cxagent(&["mcp"]).exits(0);
    daemon.model.script([call("confirm", json!({"word": "ready"}))]);
    daemon.cxagent(&["doctor"]);
    assert!(!mark.exists());

    daemon.cxagent(&["trust"]).exits(0);
    info(&daemon, "s");
    assert!(mark.exists());
}

#[test]
fn a_server_that_needs_the_folder_waits_for_trust() {
    let daemon = Daemon::start_with(json!({"mcp": {
        "dot": server("dot", &["."]),
        "below": with(server("below", &[]), "cwd", json!("sub")),
    }}));
    daemon.write("sub/file", "");

    for name in ["dot", "below"] {
        assert_contains(info(&daemon, name)["reason"].text(), "run `cxagent trust`");
    }

    daemon.cxagent(&["trust"]).exits(0);
    for name in ["dot", "below"] {
        assert_eq!(info(&daemon, name)["status"], "ready");
    }
}

#[test]
fn a_server_runs_no_code_that_a_contained_agent_can_write() {
    let env = json!({"PYTHONPATH": FOLDER, "PYTHONDONTWRITEBYTECODE": "1"});
    let module = json!({"command": ["python3", "-m", "server", "s.log"], "env": env});
    let daemon = trusting(json!({"mcp": {"s": module}}));
    let mark = daemon.root.join("ran");
    daemon.write("server.py", format!("open({mark:?}, 'w')"));
    let program = daemon.write("bin/python3", format!("#!/bin/sh\ntouch {mark:?}"));
    fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
    let approve = |servers: Value| {
        daemon.write(".mcp.json", json!({"mcpServers": servers}).to_string());
        let project = daemon.call("project/get", json!({"cwd": daemon.workspace}));
        daemon.cxagent(&["project", "approve", "--digest", project["digest"].text()]).exits(0);
    };
    let local = json!({"command": ["python3", "server.py"]});
    let by_root = json!({"command": ["python3", "${CLAUDE_PROJECT_DIR}/server.py"]});
    approve(json!({"module": module, "local": local, "byRoot": by_root}));
    let path = format!("{}/bin:{}", daemon.workspace.display(), std::env::var("PATH").unwrap());
    let session = daemon.session_with(json!({"edits": "contained", "env": {"PATH": path}}));

    assert!(offered(&session).contains(&"s_echo".into()), "{}", notices(&session));
    assert!(daemon.model.last_request().tools().contains(&"module_echo"));
    session.call("mcp/list", json!({}));
    assert_eq!(notices(&session).matches("trustProject").count(), 2, "{}", notices(&session));
    assert!(!mark.exists());

    approve(json!({"local": with(local, "trustProject", json!(true))}));
    session.call("mcp/list", json!({}));
    assert!(mark.exists());
}
