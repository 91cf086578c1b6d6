//! Each test restricts a thread of its own, once for every version of Landlock that the kernel has.

use std::fs;
use std::io::{self, ErrorKind};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::unix::fs::symlink;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Command;

use landlock::ABI;

use super::rules::Sandbox;
use super::support::{Support, support};

/// Runs `check` in a sandbox that can write in `home/work` and can't see `home/config`.
fn in_sandbox(adjust: fn(&mut Sandbox, &Path), check: impl Fn(&Path, ABI) + Sync) {
    assert!(support().is_enforced(), "this test needs a kernel with Landlock and seccomp");
    for abi in (1..=i32::from(support().landlock)).map(ABI::from) {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        for file in ["work/file", "other/file", "config/key", "config/outputs/file"] {
            fs::create_dir_all(home.join(file).parent().unwrap()).unwrap();
            fs::write(home.join(file), "text").unwrap();
        }
        symlink("config", home.join("link")).unwrap();
        let _daemon = UnixListener::bind(home.join("config/socket")).unwrap();
        let _service = UnixListener::bind(home.join("other/socket")).unwrap();
        let mut sandbox = Sandbox {
            writable: vec![home.join("work")],
            hidden: vec![home.join("config")],
            readable: vec![home.join("config/outputs")],
            ..Sandbox::default()
        };
        adjust(&mut sandbox, &home);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                sandbox.enforce_with(abi).unwrap();
                check(&home, abi);
            });
        });
    }
}

fn is_denied<T>(result: io::Result<T>) -> bool {
    result.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

#[test]
fn writes_stay_in_the_writable_folders() {
    in_sandbox(
        |_, _| {},
        |home, _| {
            fs::write(home.join("work/new"), "text").unwrap();
            fs::write("/dev/null", "text").unwrap();
            assert_eq!(fs::read(home.join("other/file")).unwrap(), b"text");
            assert!(is_denied(fs::write(home.join("other/new"), "text")));
            assert!(is_denied(fs::write(home.join("other/file"), "changed")));
            assert!(is_denied(fs::remove_file(home.join("other/file"))));
            let child = Command::new("touch").arg(home.join("other/new")).output().unwrap();
            assert!(!child.status.success());
        },
    );
}

#[test]
fn hidden_folders_stay_hidden_inside_a_writable_one() {
    in_sandbox(
        |sandbox, home| sandbox.writable = vec![home.into()],
        |home, _| {
            fs::write(home.join("other/new"), "text").unwrap();
            assert_eq!(fs::read(home.join("config/outputs/file")).unwrap(), b"text");
            assert!(is_denied(fs::read(home.join("config/key"))));
            assert!(is_denied(fs::read(home.join("link/key"))));
            assert!(is_denied(fs::write(home.join("config/new"), "text")));
            assert!(fs::hard_link(home.join("config/key"), home.join("work/key")).is_err());
            assert!(fs::rename(home.join("config"), home.join("work/config")).is_err());
        },
    );
}

#[test]
fn only_its_own_sockets_are_in_reach() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    in_sandbox(
        |_, _| {},
        |home, abi| {
            assert!(is_denied(TcpStream::connect(listener.local_addr().unwrap())));
            assert!(is_denied(UdpSocket::bind("127.0.0.1:0")));
            assert!(is_denied(UnixStream::connect(home.join("config/socket"))));
            assert!(is_denied(UnixStream::connect(home.join("other/socket"))));
            UnixStream::pair().unwrap();
            let own = home.join("work/socket");
            let connected = UnixListener::bind(&own).and_then(|_own| UnixStream::connect(&own));
            assert_eq!(connected.is_ok(), abi >= ABI::V9);
        },
    );
}

#[test]
fn the_network_setting_does_not_open_the_daemon_socket() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    in_sandbox(
        |sandbox, _| sandbox.network = true,
        |home, _| {
            TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            assert!(is_denied(UnixStream::connect(home.join("config/socket"))));
        },
    );
}

#[test]
fn a_command_cannot_read_the_environment_of_its_parent() {
    let mut outside = Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let environment = format!("/proc/{}/environ", outside.id());
    in_sandbox(
        |_, _| {},
        |_, _| assert!(!Command::new("cat").arg(&environment).output().unwrap().status.success()),
    );
    outside.wait().unwrap();
}

#[test]
fn a_kernel_without_landlock_is_an_error() {
    assert!(Sandbox::default().enforce_with(ABI::Unsupported).is_err());
    assert!(!Support { landlock: 0, seccomp: true }.is_enforced());
    assert_eq!(Support { landlock: 6, seccomp: true }.gaps().len(), 1);
}
