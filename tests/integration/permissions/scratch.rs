//! The session's temp folder, and the project's package caches.

use std::fs;
use std::path::{Path, PathBuf};

use super::sandbox::unattended;
use super::*;

fn contained(daemon: &Daemon) -> Session<'_> {
    daemon.session_with(json!({"trust": true, "edits": "contained"}))
}

/// Gives the path that a variable holds in the session's commands.
fn path_in(session: &Session, variable: &str) -> PathBuf {
    shell(session, &format!("sh -c 'echo ${variable}'")).succeeds().trim().into()
}

#[test]
fn the_temp_folder_is_private_and_lasts_until_the_session_closes() {
    for_each_user(|daemon| {
        let daemon = daemon.started();
        let session = unattended(&daemon, json!({}));
        let temp = path_in(&session, "TMPDIR");
        shell(&session, "cd $TMPDIR; mkdir d; echo kept >d/a; chmod 500 d").succeeds();
        assert_eq!(shell(&session, "cat $TMPDIR/d/a").succeeds(), "kept\n");

        let other = unattended(&daemon, json!({}));
        daemon.write("a.sh", format!("cat {0}/d/a || touch {0}/b", temp.display()));
        assert_lacks(shell(&other, "sh a.sh").fails(), "kept");

        daemon.call("session/close", session.params(json!({})));
        assert!(!temp.exists());
        let others = path_in(&other, "TMPDIR");
        assert!(others.exists());
        daemon.crash_and_restart();
        assert!(!others.exists());
    });
}

#[test]
fn file_tools_use_the_temp_folder_without_an_ask_but_follow_no_link_out_of_it() {
    let daemon = Daemon::start();
    let session = trusted(&daemon);
    let write =
        |path| attempt(&session, "write_file", json!({"path": path, "content": "a"}), "deny");
    let read = |path| attempt(&session, "read_file", json!({"path": path}), "deny");
    write("$TMPDIR/a").is("boundary").succeeds();
    read("$TMPDIR/a").is("boundary").succeeds();

    let temp = fs::read_dir(daemon.paths.state_dir.join("tmp")).unwrap().next().unwrap().unwrap();
    std::os::unix::fs::symlink(&daemon.paths.config_dir, temp.path().join("link")).unwrap();
    read("$TMPDIR/link/config.json").is("asked");
    write("$TMPDIR/../other/a").is("asked");
}

#[test]
fn in_contained_tmp_is_the_temp_folder_except_for_what_the_machine_has_there() {
    if !can_contain() {
        return;
    }
    for_each_user_in(Path::new("/var/tmp"), |daemon| {
        let daemon = daemon.started();
        let session = contained(&daemon);
        let name = daemon.root.file_name().unwrap().display();
        shell(&session, &format!("echo one >/tmp/{name}.a")).succeeds();
        assert!(!Path::new(&format!("/tmp/{name}.a")).exists());
        let read =
            attempt(&session, "read_file", json!({"path": format!("/tmp/{name}.a")}), "deny");
        assert_contains(read.is("boundary").succeeds(), "one");
        let arguments = json!({"path": format!("/tmp/{name}.b"), "content": "two\n"});
        attempt(&session, "write_file", arguments, "deny").is("boundary").succeeds();
        let both = shell(&session, &format!("cat $TMPDIR/{name}.a /tmp/{name}.b"));
        assert_eq!(both.succeeds(), "one\ntwo\n");

        let users = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        fs::write(&users, "three\n").unwrap();
        fs::set_permissions(&users, std::os::unix::fs::PermissionsExt::from_mode(0o666)).unwrap();
        let change =
            shell(&session, &format!("cat {0}; echo >{0}", users.path().display())).fails();
        assert_contains(&change, "three");
        assert_contains(&change, "Put scratch files in $TMPDIR");
    });
}

#[test]
fn a_project_has_caches_of_its_own_until_it_is_gone() {
    if !can_contain() {
        return;
    }
    for_each_user(|daemon| {
        let daemon = daemon.started();
        daemon.write("../home/.cargo/config.toml", "[net]\nretry = 7\n");
        let index = "registry/index/mirror/.cache/3/t/two";
        daemon.write(format!("../home/.cargo/{index}"), "fetched\n");
        daemon.write("Cargo.lock", "[[package]]\nname = \"two\"\nversion = \"1.0.0\"\n");
        let session = contained(&daemon);
        let cargo = shell(&session, &format!("cd $CARGO_HOME; touch a; cat config.toml {index}"));
        assert_contains(cargo.succeeds(), "retry = 7\nfetched");
        shell(&session, "mkdir -p $npm_config_cache $PIP_CACHE_DIR $GOMODCACHE").succeeds();
        shell(&session, "echo >>$CARGO_HOME/config.toml").fails();
        shell(&session, "mv $CARGO_HOME $CARGO_HOME.old").fails();
        let cache = path_in(&contained(&daemon), "CARGO_HOME");
        assert!(cache.join("a").exists());

        daemon.write("../other/a", "");
        let cwd = daemon.root.join("other");
        let other = daemon.session_with(json!({"trust": true, "edits": "contained", "cwd": cwd}));
        let others = path_in(&other, "CARGO_HOME");
        shell(&other, &format!("touch {}/b", cache.display())).fails();
        fs::remove_dir_all(cwd).unwrap();
        daemon.restart();
        eventually("the caches are removed", || !others.exists());
        assert!(cache.exists());
    });
}

#[test]
fn package_managers_find_their_mirror_but_no_login() {
    if !can_contain() {
        return;
    }
    for_each_user(|daemon| {
        let daemon = daemon.with_env("UV_INDEX", "https://me:made-up@uv.test/").started();
        daemon
            .write("../home/.npmrc", "registry=https://npm.test/\n//npm.test/:_authToken=made-up");
        daemon.write(
            "../home/.config/pip/pip.conf",
            b"; Caf\xe9\r\nindex-url = https://me:made-up@pip.test/\r\n",
        );
        daemon.write("a.sh", "cat ~/.npmrc ~/.config/pip/pip.conf; echo $UV_INDEX");
        assert_eq!(
            shell(&contained(&daemon), "sh a.sh").succeeds(),
            "registry=https://npm.test/\n; Caf\u{fffd}\nindex-url = https://pip.test/\nhttps://uv.test/\n"
        );
    });
}
