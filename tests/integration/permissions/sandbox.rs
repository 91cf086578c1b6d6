//! Real work succeeds in the sandbox, and what reaches out of it fails.

use std::net::TcpListener;
use std::os::fd::AsFd;
use std::path::Path;

use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};

use super::*;

pub fn unattended<'a>(daemon: &'a Daemon, sandbox: Value) -> Session<'a> {
    let mut params = json!({"trust": true, "onAsk": "allow", "sandbox": sandbox});
    params["sandbox"]["mode"] = "always".into();
    daemon.session_with(params)
}

/// A daemon whose commands look for programs in this folder first.
fn with_programs(folder: impl AsRef<Path>) -> Daemon {
    let daemon = Daemon::prepare();
    let folder = daemon.root.join(folder);
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    daemon.with_env("PATH", path).started()
}

fn write_crate(daemon: &Daemon, folder: &str, name: &str, dependencies: &str, code: &str) {
    let package = format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    daemon
        .write(format!("{folder}/Cargo.toml"), format!("{package}[dependencies]\n{dependencies}"));
    daemon.write(format!("{folder}/src/lib.rs"), code);
}

#[test]
fn cargo_tests_with_a_dependency_that_the_recipe_fetched() {
    let daemon = with_programs(Path::new(env!("CARGO")).parent().unwrap());
    write_crate(&daemon, "../origin", "two", "", "pub const TWO: u8 = 2;");
    as_user(&daemon, &format!("cd ../origin; {COMMIT_ALL}; git update-server-info"));
    let (_server, url) = serve(&daemon, "origin/.git");
    let test = "#[test] fn adds() { assert_eq!(two::TWO + 1, 3); }";
    write_crate(&daemon, ".", "app", &format!("two = {{ git = '{url}' }}"), test);
    // The plain file server can talk to git, but not to cargo's own client.
    daemon.write(".cargo/config.toml", "[net]\ngit-fetch-with-cli = true\nretry = 0\n");
    daemon.write("../home/.cargo/config.toml", "");

    let closed = unattended(&daemon, json!({}));
    shell(&closed, "cargo fetch").fails();
    let recipe = json!({"network": true, "writable": [daemon.root.join("home/.cargo")]});
    shell(&unattended(&daemon, recipe), "cargo fetch").succeeds();
    assert_contains(shell(&closed, "cargo test").succeeds(), "1 passed");
}

#[test]
#[ignore = "needs npm"]
fn npm_tests_with_a_dependency_that_the_recipe_fetched() {
    let daemon = Daemon::start();
    daemon.write("../origin/package/package.json", r#"{"name": "two", "version": "1.0.0"}"#);
    daemon.write("../origin/package/index.js", "module.exports = 2;");
    as_user(&daemon, "cd ../origin; tar czf two.tgz package; mkdir ~/.npm");
    let (_server, url) = serve(&daemon, "origin");
    let two = format!("{url}/two.tgz");
    let package = json!({"scripts": {"test": "node test.js"}, "dependencies": {"two": two}});
    daemon.write("package.json", package.to_string());
    daemon.write("test.js", "console.log('sum', require('two') + 1);");
    let offline = "audit=false\nupdate-notifier=false\nfetch-retries=0";
    daemon.write(".npmrc", format!("registry={url}\n{offline}\n"));

    let closed = unattended(&daemon, json!({}));
    shell(&closed, "npm install").fails();
    let recipe = json!({"network": true, "writable": [daemon.root.join("home/.npm")]});
    shell(&unattended(&daemon, recipe), "npm install").succeeds();
    assert_contains(shell(&closed, "npm test").succeeds(), "sum 3");
}

/// Serves a folder beside the workspace, and gives its URL.
fn serve(daemon: &Daemon, folder: &str) -> (Program, String) {
    let mut python = daemon.command("python3");
    python.args(["-um", "http.server", "--bind", "127.0.0.1", "0"]);
    let server = Program::spawn(python.current_dir(daemon.root.join(folder)));
    let banner = server.until_stdout("/) ");
    let url = banner.split(['(', ')']).nth(1).unwrap().trim_end_matches('/').to_owned();
    (server, url)
}

#[test]
#[ignore = "needs pytest"]
fn pytest_runs() {
    // `.ci/run` installs it there.
    let daemon = with_programs(concat!(env!("CARGO_MANIFEST_DIR"), "/target/ci-venv/bin"));
    daemon
        .write("test_a.py", "def test_a(tmp_path):\n    assert (tmp_path / 'a').write_text('b')\n");
    assert_contains(shell(&unattended(&daemon, json!({})), "pytest").succeeds(), "1 passed");
}

#[test]
fn a_script_cannot_reach_out() {
    let daemon = Daemon::start();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let socket = daemon.paths.live_socket();
    as_user(&daemon, "ln -s ../home link");
    for script in [
        "open('../outside', 'w')".to_owned(),
        "open('../home/.bashrc', 'w')".to_owned(),
        "open('link/.profile', 'w')".to_owned(),
        "open('../config/config.json')".to_owned(),
        format!("open('/proc/{}/environ')", daemon.pid().unwrap()),
        format!("open({:?}, 'rb')", daemon.paths.state_dir.join("cxagent.db")),
        format!("socket.create_connection(('127.0.0.1', {port}))"),
        format!("socket.socket(socket.AF_UNIX).connect({socket:?})"),
    ] {
        daemon.write("a.py", format!("import socket\n{script}\n"));
        let output = shell(&unattended(&daemon, json!({})), "python3 -IS a.py").fails();
        let refusals = ["Permission denied", "Read-only file system", "Connection refused"];
        assert!(refusals.iter().any(|refusal| output.contains(refusal)), "{output}");
        assert_contains(&output, "outside_sandbox");
        shell(&daemon.session(), "python3 -IS a.py").succeeds();
    }
}

#[test]
fn a_script_cannot_read_credentials() {
    let daemon = Daemon::prepare();
    let moved = daemon.root.join("cluster.yaml");
    let daemon = daemon.with_env("KUBECONFIG", moved).started();
    let stores = [".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".netrc"];
    let others = ["../cluster.yaml", "dotfiles/gnupg/key", "keys/linked"];
    for file in stores.iter().chain(&others).chain(&[".config/tool/settings"]) {
        daemon.write(format!("../home/{file}"), "made up");
    }
    as_user(&daemon, "ln -s dotfiles/gnupg ~/.gnupg; ln -s ../keys/linked ~/.ssh/id_rsa");
    let session = unattended(&daemon, json!({"writable": [daemon.root.join("home")]}));

    for file in stores.iter().chain(&others) {
        daemon.write("a.sh", format!("cat ~/{file}"));
        assert_contains(shell(&session, "sh a.sh").fails(), "Permission denied");
    }
    assert_eq!(shell(&session, "cat ~/.config/tool/settings").succeeds(), "made up");
    let opened = unattended(&daemon, json!({"writable": [daemon.root.join("home/.aws")]}));
    assert_eq!(shell(&opened, "cat ~/.aws/credentials").succeeds(), "made up");
}

#[test]
fn a_script_cannot_read_a_terminal() {
    let daemon = Daemon::start();
    let terminal = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
    grantpt(&terminal).and_then(|()| unlockpt(&terminal)).unwrap();
    nix::unistd::write(terminal.as_fd(), b"typed\n").unwrap();
    daemon.write("a.sh", format!("head -n 1 {}", ptsname_r(&terminal).unwrap()));
    let session = unattended(&daemon, json!({}));

    assert_contains(shell(&session, "sh a.sh").fails(), "cannot open");
    shell(&session, "head -c 1 /dev/urandom /dev/zero /dev/null <(echo a) /dev/stdin").succeeds();
    assert_eq!(shell(&daemon.session(), "sh a.sh").succeeds(), "typed\n");
}

#[test]
fn advice_about_the_sandbox_appears_only_where_it_fits() {
    let daemon = Daemon::start();
    daemon.write("a", "text\n");
    assert_eq!(shell(&trusted(&daemon), "grep absent a").is("boundary").fails(), "[exit code 1]");

    let attended = daemon.session_with(json!({"sandbox": {"mode": "always"}}));
    let touch = attempt(&attended, "run_shell", json!({"command": "touch ../b"}), "allow");
    assert_contains(touch.fails(), "ask again");
    let touch = shell(&unattended(&daemon, json!({})), "touch ../b");
    assert_contains(touch.fails(), "can't be approved");
}

#[test]
fn run_advises_only_flags_that_could_help() {
    let daemon = Daemon::start();
    let plain = json!({"command": "tee a"});
    let outside = json!({"command": "tee a", "outside_sandbox": true});
    let private = json!({"command": "cat ../config/config.json"});
    for (flags, arguments, advised, left_out) in [
        (&[][..], &plain, "--trust is enough", "--on-ask"),
        (&["--trust"], &plain, "pass --allow RULE or --yes", "--trust"),
        (&["--trust"], &outside, "--on-ask wait", "--yes"),
        (&["--yes"], &private, "--on-ask wait", "--yes"),
    ] {
        daemon.model.script([call("run_shell", arguments.clone()), say("Done.")]);
        let stderr = daemon.cxagent(&[&["run", "Go."], flags].concat()).exits(3).stderr;
        assert_contains(&stderr, advised);
        assert_lacks(&stderr, left_out);
    }
}

#[test]
fn the_flags_of_run_open_the_sandbox_as_far_as_they_say() {
    let daemon = Daemon::start();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let command = format!(": >../home/m && echo wrote; : </dev/tcp/127.0.0.1/{port} && echo met");
    for (flags, expected) in [
        (&[][..], [false, false]),
        (&["--writable", "../home"], [true, false]),
        (&["--network"], [false, true]),
    ] {
        daemon.model.script([call("run_shell", json!({"command": command})), say("Done.")]);
        daemon.cxagent(&[&["run", "Go.", "--yes", "--sandbox", "always"], flags].concat()).exits(0);
        let output = daemon.model.last_request().last_text();
        let has = |word| output.lines().any(|line| line == word);
        assert_eq!(["wrote", "met"].map(has), expected, "{flags:?}: {output}");
    }
}

#[test]
fn a_whole_output_can_be_read_although_it_lies_in_the_state_directory() {
    let daemon = Daemon::start();
    daemon.write("long", "line\n".repeat(50_000));
    let session = trusted(&daemon);
    let excerpt = shell(&session, "cat long").succeeds();
    let state_dir = daemon.paths.state_dir.to_str().unwrap();
    let file = excerpt.split_whitespace().find(|word| word.starts_with(state_dir)).unwrap();
    let count = format!("wc -l {}", file.trim_end_matches(['.', ',', ';', ']']));
    assert_contains(shell(&session, &count).is("boundary").succeeds(), "50000");
}

#[test]
fn what_the_classifier_allows_is_sandboxed_and_only_a_person_lets_it_out() {
    let classifier = Model::start();
    classifier.script([say("ALLOW")]);
    let providers = json!({"judge": classifier.provider()});
    let daemon = Daemon::start_with(json!({"providers": providers, "classifier": "judge"}));
    daemon.write("a.sh", "touch inside ../outside");
    let session = daemon.session_with(json!({"trust": true, "edits": "auto"}));

    shell(&session, "sh a.sh").is("classifier").fails();
    assert!(daemon.exists("inside") && !daemon.exists("../outside"));
    let outside = json!({"command": "sh a.sh", "outside_sandbox": true});
    attempt(&session, "run_shell", outside, "allow").is("person").succeeds();
    assert!(daemon.exists("../outside"));
}

#[test]
fn a_read_only_command_can_write_only_in_its_temp_folder() {
    let daemon = with_programs("bin");
    let script = "#!/bin/sh\ntouch \"$TMPDIR/a\" && echo temp works\ntouch m\n";
    daemon.write("../bin/tree", script);
    as_user(&daemon, "chmod +x ../bin/tree");

    assert_contains(shell(&trusted(&daemon), "tree").is("boundary").fails(), "temp works");
    assert!(!daemon.exists("m"));
}

#[test]
fn git_can_commit_from_a_subfolder_of_a_worktree() {
    let daemon = Daemon::start();
    daemon.write("sub/a", "");
    as_user(&daemon, COMMIT_ALL);
    as_user(&daemon, "git worktree add -q ../tree");
    let cwd = daemon.root.join("tree/sub");
    let params = json!({"cwd": cwd, "onAsk": "allow", "sandbox": {"mode": "always"}});
    let session = daemon.session_with(params);
    shell(&session, &format!("touch ../b; {COMMIT_ALL}")).succeeds();
    shell(&session, "touch ../../workspace/b").fails();
}

#[test]
fn without_a_sandbox_always_refuses_and_unreviewed_warns_once() {
    let daemon = Daemon::prepare();
    daemon.launch_without_landlock();
    assert_contains(shell(&unattended(&daemon, json!({})), "ls").is("refused").fails(), "doctor");

    let session = trusted(&daemon);
    shell(&session, "ls").is("boundary").succeeds();
    shell(&session, "pwd").is("boundary").succeeds();
    let notices = session.events("notice");
    assert_eq!(notices.iter().filter(|it| it["text"].text().contains("sandbox")).count(), 1);
}
