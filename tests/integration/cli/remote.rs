//! `--host`, through the real `ssh` and a real `sshd` with keys and a port of its own.

use std::fs;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Arc;

use nix::sys::signal::killpg;
use nix::unistd::{Pid, geteuid};
use parking_lot::Mutex;

use super::*;

#[test]
#[ignore = "needs sshd"]
fn a_turn_runs_on_the_host_with_local_files_and_without_the_local_environment() {
    let remote = Remote::start();
    let notes = remote.here.write("it's here.txt", "\u{feff}from this machine");
    remote.daemon.model.script([crate::support::shell("echo \"[$LOCAL_SECRET]\""), say("Done.")]);

    let file = notes.to_str().unwrap();
    let run = remote.run(&["--session", "s", "--yes", "--file", file, "go"]).finish().exits(0);

    assert_eq!(run.stdout, "Done.\n");
    assert_contains(remote.daemon.model.request(0).last_text(), "\nfrom this machine\n");
    assert_contains(remote.daemon.model.request(1).last_text(), "[]");
    assert_eq!(remote.here.pid(), None);
    assert_eq!(rows(&remote.cxagent(&["sessions", "all"]).exits(0))[0][1], "s");
    let request = "{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"daemon/status\"}\n";
    let status = remote.spawn(&["proxy"]).input(request).finish().exits(0).json();
    assert_eq!(status["result"]["pid"], json!(remote.daemon.pid()));
}

#[test]
#[ignore = "needs sshd"]
fn an_editor_gets_a_session_on_the_host() {
    let remote = Remote::start();
    let (ours, theirs) = UnixStream::pair().unwrap();
    let end = || OwnedFd::from(theirs.try_clone().unwrap());
    let mut bridge = remote.command(&["acp"]).stdin(end()).stdout(end()).spawn().unwrap();
    let mut editor = Client::over(ours).unwrap();
    remote.daemon.model.script([say("Done.")]);

    editor.call("initialize", json!({"protocolVersion": 1}));
    let place = json!({"cwd": remote.daemon.workspace, "mcpServers": []});
    let id = editor.call("session/new", place)["sessionId"].take();
    let prompt = json!({"sessionId": id, "prompt": [{"type": "text", "text": "go"}]});

    assert_eq!(editor.call("session/prompt", prompt)["stopReason"], "end_turn");
    assert_eq!((id, remote.here.pid()), (json!(remote.only_session()), None));
    editor.socket().shutdown(Shutdown::Write).unwrap();
    assert!(bridge.wait().unwrap().success());
}

#[test]
#[ignore = "needs sshd"]
fn daemon_commands_and_a_typed_config_dir_are_the_hosts() {
    let remote = Remote::start();
    let odd = remote.daemon.root.join("it's $(touch odd) `x`");
    let odd_flag = ["--config-dir", odd.to_str().unwrap()];
    remote.cxagent(&["daemon", "status"]).exits(5);

    let socket = remote.cxagent(&[&["daemon", "socket"], &odd_flag[..]].concat()).exits(0);
    assert_contains(socket.stdout, odd_flag[1]);
    let config = remote.cxagent(&[&["rpc", "config/get"], &odd_flag[..]].concat());
    remote.cxagent(&[&odd_flag[..], &["daemon", "stop"]].concat()).exits(0);
    assert_eq!(config.exits(0).json()["path"], json!(odd.join("config.json")));

    remote.cxagent(&["daemon", "start"]).exits(0);
    assert!(remote.daemon.pid().is_some());
}

#[test]
#[ignore = "needs sshd"]
fn a_run_outlives_a_lost_connection_and_a_crash_but_not_a_stop() {
    let remote = Remote::start();
    let gate = Gate::default();
    remote.daemon.model.script([say("One").hold(&gate).say("Two").hang(), say("Three").hang()]);
    let mut run = remote.run(&["--json", "go"]);
    run.until_stdout("One");

    remote.cut();
    gate.open();
    run.until_stdout("Two");
    remote.daemon.kill();
    run.until_stdout("Three");
    let mut log = remote.spawn(&["log", "--follow", &remote.only_session()]);
    log.until_stdout("OneTwo");
    remote.cxagent(&["daemon", "stop"]).exits(0);

    let deltas = of_type(&run.finish().exits(1).json_lines(), "assistant.delta").len();
    assert_eq!(deltas, 3);
    assert_contains(log.finish().exits(1).stderr, "the daemon was stopped");
    assert_eq!(remote.daemon.pid(), None);
}

#[test]
#[ignore = "needs sshd"]
fn a_run_notices_only_a_pause_at_a_restart() {
    let remote = Remote::start();
    remote.daemon.model.script([say("One").hang(), say("Two")]);
    let mut run = remote.run(&["--json", "--no-stdin", "go"]);
    run.until_stdout("One");

    remote.cxagent(&["daemon", "restart"]).exits(0);

    let finished = run.finish().exits(0);
    assert_eq!(finished.stderr, "");
    let events = finished.json_lines();
    assert_eq!(each(of_type(&events, "assistant.delta"), "text"), json!(["One", "Two"]));
    assert_eq!(of_type(&events, "turn.started").len(), 1);
}

#[test]
#[ignore = "needs sshd"]
fn an_interrupt_cancels_the_turn_over_the_same_connection() {
    let remote = Remote::start();
    remote.daemon.model.script([say("One").hang()]);
    let cwd = remote.daemon.workspace.to_str().unwrap();
    let mut command = remote.command(&["run", "--json", "--cwd", cwd, "go"]);
    let mut run = Program::spawn(command.process_group(0));
    run.until_stdout("One");

    killpg(Pid::from_raw(run.pid() as i32), Signal::SIGINT).unwrap();

    let events = run.finish().exits(130).json_lines();
    assert_eq!(events.last().unwrap()["outcome"], "cancelled");
    assert_eq!(remote.logins.lock().len(), 1);
}

#[test]
#[ignore = "needs sshd"]
fn each_way_for_ssh_to_fail_is_named() {
    let remote = Remote::start();
    let fails = |arguments: &[&str], cause: &str| {
        assert_contains(remote.cxagent(arguments).exits(5).stderr, cause);
    };
    let keys = remote.folder.join("authorized_keys");
    let key = fs::read_to_string(&keys).unwrap();
    let force = |command: &str| fs::write(&keys, format!("command=\"{command}\" {key}")).unwrap();

    force("echo Welcome; eval $SSH_ORIGINAL_COMMAND");
    fails(&["sessions"], "must print nothing");
    force("PATH=/usr/bin:/bin; eval $SSH_ORIGINAL_COMMAND");
    fails(&["sessions"], "box has no cxagent");
    fails(&["daemon", "status"], "box has no cxagent");
    fs::write(&keys, "").unwrap();
    fails(&["sessions"], "Permission denied (publickey).); check that `ssh box` works");

    let without_ssh =
        Program::spawn(remote.command(&["sessions"]).env("PATH", "/nowhere")).finish();
    assert_contains(without_ssh.exits(5).stderr, "can't run ssh");
    let option = remote.here.cxagent(&["--host=-oUser=x", "sessions"]).exits(2);
    assert_contains(option.stderr, "options belong in ~/.ssh/config");
}

/// Two machines in one: the clients run `here`, and the host `box` has the `daemon`.
struct Remote {
    daemon: Daemon,
    here: Daemon,
    folder: PathBuf,
    logins: Logins,
}

type Logins = Arc<Mutex<Vec<(TcpStream, Child)>>>;

impl Remote {
    fn start() -> Self {
        let (daemon, here) = (Daemon::prepare(), Daemon::prepare().with_env("LOCAL_SECRET", "x"));
        let folder = daemon.root.join("ssh");
        fs::create_dir(&folder).unwrap();
        for key in ["host", "user"] {
            let mut keygen = here.command("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(folder.join(key));
            Program::spawn(&mut keygen).finish().exits(0);
        }
        fs::copy(folder.join("user.pub"), folder.join("authorized_keys")).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let remote = Self { daemon, here, folder, logins: Logins::default() };
        remote.configure_client(listener.local_addr().unwrap());
        remote.serve(listener);
        remote
    }

    /// ssh looks for its config in the real home, so a wrapper on `PATH` names another.
    fn configure_client(&self, address: SocketAddr) {
        let (folder, port) = (self.folder.display(), address.port());
        let host_key = fs::read_to_string(self.folder.join("host.pub")).unwrap();
        fs::write(self.folder.join("known_hosts"), format!("box {host_key}")).unwrap();
        let config = format!(
            "HostName 127.0.0.1\nPort {port}\nHostKeyAlias box\nBatchMode yes\nIdentitiesOnly yes\n\
             IdentityFile {folder}/user\nUserKnownHostsFile {folder}/known_hosts\n"
        );
        fs::write(self.folder.join("config"), config).unwrap();
        let wrapper = "#!/bin/sh\nPATH=${PATH#*:} exec ssh -F \"${0%/*}/config\" \"$@\"\n";
        // A file that this process had open for writing may be busy when another thread forks.
        let draft = self.here.write("wrapper", wrapper);
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        let mut copy = self.here.command("cp");
        Program::spawn(copy.arg(draft).arg(self.folder.join("ssh"))).finish().exits(0);
    }

    /// The test holds the port and gives each connection to an sshd, so nobody else can get the port.
    fn serve(&self, listener: TcpListener) {
        if geteuid().is_root() {
            // The sshd of root confines its children to this folder, which a service manager would make.
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let (folder, root) = (self.folder.display(), self.daemon.root.display());
        let programs = Path::new(CXAGENT).parent().unwrap().display();
        let config = format!(
            "HostKey {folder}/host\nAuthorizedKeysFile {folder}/authorized_keys\nStrictModes no\n\
             AuthenticationMethods publickey\nPermitUserRC no\n\
             SetEnv HOME={root}/home CXAGENT_CONFIG_DIR={root}/config PATH={programs}:/usr/bin:/bin\n"
        );
        fs::write(self.folder.join("sshd_config"), config).unwrap();
        let mut sshd = self.daemon.command("/usr/sbin/sshd");
        sshd.args(["-i", "-f"]).arg(self.folder.join("sshd_config")).stderr(Stdio::null());
        let logins = Arc::clone(&self.logins);
        std::thread::spawn(move || {
            for stream in listener.incoming().map(Result::unwrap) {
                let end = || OwnedFd::from(stream.try_clone().unwrap());
                let server = sshd.stdin(end()).stdout(end()).spawn().expect("sshd is installed");
                logins.lock().push((stream, server));
            }
        });
    }

    /// Breaks every connection, as a network does.
    fn cut(&self) {
        let logins = std::mem::take(&mut *self.logins.lock());
        for (stream, mut server) in logins {
            // It fails for one that has ended already.
            let _ = stream.shutdown(Shutdown::Both);
            server.wait().unwrap();
        }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let path = format!("{}:{}", self.folder.display(), std::env::var("PATH").unwrap());
        let mut command = self.here.command(CXAGENT);
        command.env("PATH", path).args(["--host", "box"]).args(arguments);
        command
    }

    fn spawn(&self, arguments: &[&str]) -> Program {
        Program::spawn(&mut self.command(arguments))
    }

    fn cxagent(&self, arguments: &[&str]) -> Finished {
        self.spawn(arguments).finish()
    }

    fn run(&self, arguments: &[&str]) -> Program {
        self.spawn(
            &[&["run", "--cwd", self.daemon.workspace.to_str().unwrap()], arguments].concat(),
        )
    }

    fn only_session(&self) -> String {
        self.daemon.call("session/list", json!({}))["sessions"][0]["id"].text().into()
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.cut();
    }
}
