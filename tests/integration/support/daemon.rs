//! A real `cxagentd`, with a home, a config, a workspace and a scripted model of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use cxagent_protocol::paths::Paths;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::*;

const METHODS_THAT_TAKE_AN_ENV: [&str; 8] = [
    "session/merge",
    "automation/arm",
    "session/command",
    "session/continue",
    "session/prompt",
    "setup/find",
    "workflow/resume",
    "workflow/start",
];

/// Dropping it ends the daemon, whoever started it, and shows its log if the test failed.
pub struct Daemon {
    /// Serves the provider instance `test`, which is the default one.
    pub model: Model,
    /// The folder of sessions and clients.
    pub workspace: PathBuf,
    /// The real path of the folder that holds the workspace, `home` and `config`.
    pub root: PathBuf,
    pub paths: Paths,
    config: Mutex<Value>,
    env: BTreeMap<String, OsString>,
    /// The ids of the sessions that were given an `env`.
    sessions_with_env: Mutex<BTreeSet<String>>,
    process: Mutex<Option<Program>>,
    /// The user who runs all programs, if that is not the one who runs the tests.
    user: Option<u32>,
    _folder: TempDir,
}

/// Setting up.
impl Daemon {
    #[track_caller]
    pub fn start() -> Self {
        Self::prepare().started()
    }

    /// Starts with a merge patch on the usual config; see [`Daemon::configure`].
    #[track_caller]
    pub fn start_with(patch: Value) -> Self {
        let daemon = Self::prepare();
        daemon.configure(patch);
        daemon.started()
    }

    /// Makes the folders and the config, but starts no daemon.
    pub fn prepare() -> Self {
        Self::prepare_in(&std::env::temp_dir())
    }

    pub fn prepare_in(parent: &Path) -> Self {
        let folder = tempfile::Builder::new().prefix("cxagent-test-").tempdir_in(parent).unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["config", "home", "workspace"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let env = BTreeMap::from([
            ("PATH".into(), std::env::var_os("PATH").unwrap()),
            ("HOME".into(), root.join("home").into()),
            ("LANG".into(), "C.UTF-8".into()),
            ("CXAGENT_CONFIG_DIR".into(), root.join("config").into()),
        ]);
        let daemon = Self {
            model: Model::start(),
            workspace: root.join("workspace"),
            paths: Paths::resolve(Some(&root.join("config")), None).unwrap(),
            root,
            config: Mutex::default(),
            env,
            sessions_with_env: Mutex::default(),
            process: Mutex::default(),
            user: None,
            _folder: folder,
        };
        let providers = json!({"test": daemon.model.provider()});
        daemon.configure(json!({"providers": providers, "defaultProvider": "test"}));
        daemon
    }

    /// Sets a variable for the daemon and its clients.
    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    pub(super) fn for_user(mut self, user: u32) -> Self {
        self.user = Some(user);
        self.hand_over();
        self
    }

    /// Gives the daemon's user the files that the test has made.
    pub fn hand_over(&self) {
        let Some(user) = self.user else { return };
        let mut chown = Command::new("chown");
        chown.args(["-Rh", "--from=0", &format!("{user}:{user}")]).arg(&self.root);
        // It fails if the daemon removes a file meanwhile.
        chown.output().unwrap();
    }

    /// Moves the config directory to another name under the root.
    pub fn with_config_dir(mut self, name: &str) -> Self {
        let config_dir = self.root.join(name);
        fs::rename(&self.paths.config_dir, &config_dir).unwrap();
        self.paths = Paths::resolve(Some(&config_dir), None).unwrap();
        self.with_env("CXAGENT_CONFIG_DIR", config_dir)
    }

    #[track_caller]
    pub fn started(self) -> Self {
        self.launch();
        self
    }

    /// Rewrites `config.json` with a merge patch: objects merge, and a null removes its key.
    pub fn configure(&self, patch: Value) {
        let mut config = self.config.lock();
        *config = patched(config.take(), patch);
        let draft = self.root.join("config.draft");
        fs::write(&draft, format!("{config:#}")).unwrap();
        fs::rename(draft, self.paths.config_file()).unwrap();
        self.hand_over();
    }

    /// Writes a file and makes its folders. A relative path starts at the workspace.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        self.hand_over();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    /// Waits for a command to write its `$$` or `$!` to this file.
    #[track_caller]
    pub fn pid_in(&self, path: &str) -> u32 {
        eventually("the command runs", || self.exists(path) && self.read(path).ends_with('\n'));
        self.read(path).trim().parse().unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.workspace.join(path).exists()
    }
}

/// The process.
impl Daemon {
    /// Starts `cxagentd`, and waits until it answers.
    #[track_caller]
    pub fn launch(&self) {
        self.launch_with(&mut self.command(env!("CARGO_BIN_EXE_cxagentd")));
    }

    /// The same, for a command that is or becomes the daemon.
    #[track_caller]
    pub fn launch_with(&self, command: &mut Command) {
        let mut process = Program::spawn(command);
        eventually("the daemon listens", || {
            assert!(!process.has_exited(), "the daemon exited: {:?}", process.finish());
            Client::connect(&self.paths.live_socket()).is_ok()
        });
        *self.process.lock() = Some(process);
        self.call("daemon/status", json!({}));
    }

    /// The process that holds the instance lock, whoever started it.
    pub fn pid(&self) -> Option<u32> {
        // Trying the lock would get in the way of a daemon that is starting.
        let pid = self.paths.instance()?.pid;
        let files = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.flatten();
        let mut targets = files.filter_map(|file| fs::read_link(file.path()).ok());
        targets.any(|target| target == self.paths.lock_file()).then_some(pid)
    }

    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().expect("no daemon runs") as i32), signal).unwrap();
    }

    /// `kill -9`. It returns when the process is gone.
    #[track_caller]
    pub fn kill(&self) {
        let pid = self.pid().expect("no daemon runs");
        self.signal(Signal::SIGKILL);
        eventually("the daemon is gone", || !is_running(pid));
        self.process.lock().take();
    }

    /// SIGTERM, after which a daemon that the fixture launched must exit with 0.
    #[track_caller]
    pub fn stop(&self) {
        self.signal(Signal::SIGTERM);
        self.exited().exits(0);
    }

    /// Waits for the exit of the daemon that the fixture launched.
    #[track_caller]
    pub fn exited(&self) -> Finished {
        self.process.lock().take().expect("no daemon was launched").finish()
    }

    #[track_caller]
    pub fn restart(&self) {
        self.stop();
        self.launch();
    }

    /// Runs `cxagent daemon restart`, which hands the work over.
    #[track_caller]
    pub fn upgrade(&self, flags: &[&str]) {
        let before = self.pid();
        self.cxagent(&[&["daemon", "restart"], flags].concat()).exits(0);
        assert_ne!(self.pid(), before);
    }

    /// Starts that command, and returns once no new work begins.
    #[track_caller]
    pub fn begin_upgrade(&self) -> Program {
        let restart = self.spawn_cxagent(&["daemon", "restart"]);
        eventually("the restart waits", || self.log().contains("a restart waits"));
        restart
    }

    #[track_caller]
    pub fn crash_and_restart(&self) {
        self.kill();
        self.launch();
    }

    /// Makes every write to a file fail, or work again. Only this daemon is affected.
    pub fn set_disk_full(&self, is_full: bool) {
        self.set_limit(if is_full { "--fsize=0:" } else { "--fsize=unlimited:" });
    }

    /// Takes an option of `prlimit`.
    pub fn set_limit(&self, limit: &str) {
        let pid = self.pid().unwrap().to_string();
        Program::spawn(self.command("prlimit").args([limit, "--pid", &pid])).finish().exits(0);
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.paths.log_file()).unwrap_or_default()).into_owned()
    }
}

/// Clients.
impl Daemon {
    /// A session in the workspace that may do anything: trusted, and with `onAsk: allow`.
    #[track_caller]
    pub fn session(&self) -> Session<'_> {
        self.session_with(json!({"trust": true, "onAsk": "allow"}))
    }

    /// A session with just these parameters for `session/create`; `cwd` defaults to the workspace.
    #[track_caller]
    pub fn session_with(&self, params: Value) -> Session<'_> {
        let session = self.call("session/create", patched(json!({"cwd": self.workspace}), params));
        Session { daemon: self, id: session["id"].text().into() }
    }

    #[track_caller]
    pub fn connect(&self) -> Client {
        Client::connect(&self.paths.live_socket()).expect("the daemon should listen")
    }

    /// Calls a method that must succeed, on a new connection.
    ///
    /// Work for which neither the call nor its session has an `env` is sent the fixture's. It would
    /// otherwise get that of this process, with the real `HOME`.
    #[track_caller]
    pub fn call(&self, method: &str, mut params: Value) -> Value {
        let sends_env = params["env"].is_object();
        let session_id = params["sessionId"].as_str().unwrap_or_default();
        let session_has_env = self.sessions_with_env.lock().contains(session_id);
        if METHODS_THAT_TAKE_AN_ENV.contains(&method) && !sends_env && !session_has_env {
            for (name, value) in &self.env {
                params["env"][name] = json!(value.to_string_lossy());
            }
        }
        let result = self.connect().call(method, params);
        let gives_env = match method {
            "session/create" | "session/configure" => sends_env,
            "session/fork" => session_has_env,
            _ => false,
        };
        if gives_env {
            self.sessions_with_env.lock().insert(result["id"].text().into());
        }
        result
    }

    /// Calls a method that must fail, on a new connection.
    #[track_caller]
    pub fn refused(&self, method: &str, params: Value) -> RpcError {
        self.connect().refused(method, params)
    }

    /// Runs the real client to its end, with an empty stdin.
    #[track_caller]
    pub fn cxagent(&self, args: &[&str]) -> Finished {
        self.spawn_cxagent(args).finish()
    }

    #[track_caller]
    pub fn spawn_cxagent(&self, args: &[&str]) -> Program {
        Program::spawn(self.command(env!("CARGO_BIN_EXE_cxagent")).args(args))
    }

    /// Any program, in the workspace and with nothing but the fixture's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.workspace).env_clear().envs(&self.env);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.process.lock().take();
        if self.pid().is_some() {
            self.kill();
        }
        if std::thread::panicking() {
            eprintln!("--- the daemon's log ---\n{}", self.log());
        }
    }
}
