//! Runs a daemon as root and as an ordinary user, and on a machine that forbids namespaces.

use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::{fs, io, thread};

use nix::unistd::geteuid;
use rustix::process::{DumpableBehavior, Uid, set_dumpable_behavior};
use rustix::thread::set_thread_res_uid;

use super::Daemon;

const NOBODY: u32 = 65534;

/// Runs its arguments with a seccomp filter that fails one system call, given by its number.
const WITHOUT_CALL: &str = r#"
import ctypes, os, struct, sys
call, error = map(int, sys.argv[1:3])
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, call), (6, 0, 0, 0x50000 + error), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
no_new_privileges, seccomp = 38, 22
assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
assert prctl(seccomp, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[3], sys.argv[3:])
"#;

/// Runs the test with a daemon that is prepared but not started: as the user of the tests, and if
/// that is root, once more as an ordinary user.
pub fn for_each_user(test: impl Fn(Daemon)) {
    for_each_user_in(&std::env::temp_dir(), test);
}

/// The same, with the daemon's folders in this one.
pub fn for_each_user_in(parent: &Path, test: impl Fn(Daemon)) {
    test(Daemon::prepare_in(parent));
    if geteuid().is_root() {
        let daemon = Daemon::prepare_in(parent).for_user(NOBODY);
        // The programs may lie in root's home folder.
        if daemon.command(env!("CARGO_BIN_EXE_cxagent")).arg("--version").output().is_ok() {
            eprintln!("--- as an ordinary user ---");
            test(daemon);
        }
    }
}

/// Whether this machine lets a program have the namespaces that containment needs.
pub fn can_contain() -> bool {
    static CAN: LazyLock<bool> = LazyLock::new(|| {
        let tried = Command::new("unshare").args(["-Urnm", "true"]).output();
        tried.is_ok_and(|tried| tried.status.success())
    });
    *CAN
}

impl Daemon {
    /// Starts the daemon as Docker would, whose filter refuses `unshare`.
    #[track_caller]
    pub fn launch_without_namespaces(&self) {
        self.launch_without_call(nix::libc::SYS_unshare, nix::libc::EPERM);
    }

    #[track_caller]
    pub fn launch_without_landlock(&self) {
        self.launch_without_call(nix::libc::SYS_landlock_create_ruleset, nix::libc::ENOSYS);
    }

    #[track_caller]
    fn launch_without_call(&self, call: i64, error: i32) {
        let mut python = self.command("python3");
        python.args(["-ISc", WITHOUT_CALL, &call.to_string(), &error.to_string()]);
        self.launch_with(python.arg(env!("CARGO_BIN_EXE_cxagentd")));
    }
}

/// A daemon serves only its own user, so root connects from a thread that has become that user.
pub fn connect_as_owner(socket: &Path) -> io::Result<UnixStream> {
    if !geteuid().is_root() || fs::metadata(socket)?.uid() != NOBODY {
        return UnixStream::connect(socket);
    }
    let connect = || {
        set_thread_res_uid(Uid::ROOT, Uid::from_raw(NOBODY), Uid::ROOT)?;
        // The change of user has hidden this whole process in `/proc`.
        set_dumpable_behavior(DumpableBehavior::Dumpable)?;
        UnixStream::connect(socket)
    };
    thread::scope(|scope| scope.spawn(connect).join().unwrap())
}
