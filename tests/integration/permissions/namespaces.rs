//! What a sandboxed command gains from namespaces, and what it keeps without them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};

use super::sandbox::unattended;
use super::*;

const SERVER: &str = "
import socket
server = socket.create_server(('127.0.0.1', 3000))
open('listens', 'w')
while True: server.accept()[0].send(b'hello\\n')
";
const FETCH: &str = "head -n 1 </dev/tcp/127.0.0.1/3000";

/// Tries to make all mounts writable, as it is and then from a user namespace of its own.
const LIFT_MOUNTS: &str = r#"
import ctypes, os, struct
libc = ctypes.CDLL(None)
clear_read_only, mount_setattr, here, recursive = struct.pack("4Q", 0, 1, 0, 0), 442, -100, 0x8000
for _ in range(2):
    print("lifted:", libc.syscall(mount_setattr, here, b"/", recursive, clear_read_only, ctypes.c_size_t(32)))
    print("unmounted:", libc.umount2(b"/dev/pts", 2))
    libc.unshare(0x10000000 | 0x20000)
os.chmod("../home/a", 0o777)
"#;

fn start_server(session: &Session) {
    let arguments = json!({"command": "python3 server.py", "background": true});
    attempt(session, "run_shell", arguments, "deny").succeeds();
    eventually("the server listens", || session.daemon.exists("listens"));
    fs::remove_file(session.daemon.workspace.join("listens")).unwrap();
}

fn containment_check(daemon: &Daemon) -> Value {
    daemon.model.script([call("confirm", json!({"word": "ready"}))]);
    let checks: Value =
        serde_json::from_str(&daemon.cxagent(&["doctor", "--json"]).stdout).unwrap();
    checks.list().iter().find(|check| check["name"] == "containment").unwrap().clone()
}

#[test]
fn each_session_has_a_loopback_that_its_commands_share() {
    for_each_user(|daemon| {
        let daemon = daemon.started();
        daemon.write("server.py", SERVER);
        let (first, second) = (unattended(&daemon, json!({})), unattended(&daemon, json!({})));
        if !can_contain() {
            return assert_contains(shell(&first, FETCH).fails(), "Permission denied");
        }
        start_server(&first);
        assert_eq!(shell(&first, FETCH).succeeds(), "hello\n");
        assert_contains(shell(&second, FETCH).fails(), "a network of this session's own");
        start_server(&second);
        assert_eq!(shell(&second, FETCH).succeeds(), "hello\n");
    });
}

#[test]
fn a_command_has_terminals_and_shared_memory_of_its_own() {
    for_each_user(|daemon| {
        let daemon = daemon.started();
        let session = unattended(&daemon, json!({}));
        let script = "import multiprocessing, os; os.openpty(); multiprocessing.Lock()";
        let ran = shell(&session, &format!("python3 -c '{script}' && touch /dev/shm/cxagent-test"));
        assert_eq!(ran.is_error, !can_contain(), "{}", ran.output);
        shell(&session, "test -e /dev/shm/cxagent-test").fails();
    });
}

#[test]
fn a_command_cannot_lift_its_mounts_or_change_a_mode_outside() {
    if !can_contain() {
        return;
    }
    for_each_user(|daemon| {
        let daemon = daemon.started();
        let outside = daemon.write("../home/a", "");
        daemon.write("a.py", LIFT_MOUNTS);
        let output = shell(&unattended(&daemon, json!({})), "python3 a.py").fails();
        assert_eq!(output.matches("lifted: -1\nunmounted: -1").count(), 2, "{output}");
        assert_contains(&output, "Read-only file system");
        assert_ne!(outside.metadata().unwrap().permissions().mode() & 0o777, 0o777);
    });
}

#[test]
fn root_works_in_the_folder_of_another_user() {
    if !nix::unistd::geteuid().is_root() {
        return;
    }
    let daemon = Daemon::start();
    chown(daemon.write("a", "old"), Some(1234), Some(1234)).unwrap();
    chown(&daemon.workspace, Some(1234), Some(1234)).unwrap();
    let command = "echo new >a && touch b && tar c a | tar x -C $TMPDIR && stat -c %u a";
    let edit = shell(&unattended(&daemon, json!({})), command);
    assert_eq!(edit.succeeds(), "1234\n");
}

#[test]
fn without_namespaces_commands_keep_landlock_and_doctor_says_why() {
    let daemon = Daemon::prepare();
    daemon.launch_without_namespaces();
    let session = unattended(&daemon, json!({}));
    shell(&session, "touch a $TMPDIR/a").succeeds();
    assert_contains(shell(&session, "touch ../a").fails(), "Permission denied");
    assert_contains(shell(&session, FETCH).fails(), "Permission denied");

    let check = containment_check(&daemon);
    assert_eq!(check["result"], "warning");
    assert_contains(check["detail"].text(), "Operation not permitted");
    assert_contains(check["fix"].text(), "restart the daemon");
}

#[test]
fn doctor_tries_the_namespaces() {
    for_each_user(|daemon| {
        let expected = if can_contain() { "ok" } else { "warning" };
        assert_eq!(containment_check(&daemon.started())["result"], expected);
    });
}
