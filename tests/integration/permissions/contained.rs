//! The edit mode `contained`: ordinary work runs unasked, and each promise is tried with a command
//! that would break it.

use super::*;

const SECRET: &str = "hunter2-plain";

/// Runs a test as root and as an ordinary user, in a repository that `script` has filled.
pub(super) fn in_repository(script: &str, test: impl Fn(&Daemon, &Session)) {
    if !can_contain() {
        return;
    }
    for_each_user(|daemon| {
        let daemon = daemon.started();
        let identity =
            "git config --global user.name A; git config --global user.email a@example.com";
        as_user(&daemon, &format!("{identity}; git init -qb main; echo one > a\n{script}"));
        as_user(&daemon, "git add -A; git commit -qnm all");
        test(&daemon, &contained(&daemon, json!({})));
    });
}

pub(super) fn contained(daemon: &Daemon, settings: Value) -> Session<'_> {
    daemon.session_with(patched(json!({"trust": true, "edits": "contained"}), settings))
}

/// Runs a command, which must need no approval.
#[track_caller]
pub(super) fn unasked(session: &Session, command: &str) -> Outcome {
    let outcome = shell(session, command);
    assert!(matches!(outcome.fate(), "sandbox" | "boundary"), "{command}: {}", outcome.output);
    outcome
}

pub(super) fn notices(session: &Session) -> Vec<String> {
    session.events("notice").iter().map(|notice| notice["text"].text().into()).collect()
}

#[test]
fn any_command_runs_but_a_denied_one_and_no_approval_lifts_the_sandbox() {
    in_repository("", |daemon, session| {
        unasked(session, "for x in b c; do echo $x > $(echo $x).txt; done")
            .is("sandbox")
            .succeeds();
        assert_eq!(daemon.read("c.txt"), "c\n");
        let denying = contained(daemon, json!({"deny": ["run_shell(curl *)"]}));
        shell(&denying, "for x in 1; do curl --version; done").is("refused");
        let leaving = json!({"command": "touch ../out", "outside_sandbox": true});
        attempt(session, "run_shell", leaving.clone(), "deny").is("asked");
        for lenient in [json!({"onAsk": "allow"}), json!({"allow": ["run_shell"], "onAsk": "deny"})]
        {
            let lenient = contained(daemon, lenient);
            shell(&lenient, "touch ../home/out").fails();
            attempt(&lenient, "run_shell", leaving.clone(), "deny").is("refused");
        }
        assert!(!daemon.exists("../out") && !daemon.exists("../home/out"));
    });
}

#[test]
fn an_empty_git_folder_above_does_not_widen_the_project() {
    if !can_contain() {
        return;
    }
    let daemon = Daemon::start();
    let inner = daemon.write("inner/a", "").with_file_name("");
    std::fs::create_dir(daemon.workspace.join(".git")).unwrap();
    let session = contained(&daemon, json!({"cwd": inner}));
    unasked(&session, "touch inside").succeeds();
    shell(&session, "touch ../outside").fails();
    assert!(daemon.exists("inner/inside") && !daemon.exists("outside"));
}

#[test]
fn where_it_cannot_hold_it_says_why_once_and_asks() {
    let check = |session: &Session, cause: &str| {
        shell(session, "tee made").is("asked");
        shell(session, "tee made").is("asked");
        let mut told = notices(session);
        told.retain(|text| text.contains("contained is not in force"));
        assert_eq!(told.len(), 1, "{told:?}");
        assert_contains(&told[0], cause);
    };
    let daemon = Daemon::start();
    check(&contained(&daemon, json!({"trust": false})), "cxagent trust");
    let off = contained(&daemon, json!({"sandbox": {"mode": "off"}}));
    check(&off, "sandbox.mode");
    assert_contains(off.command("/mode")["text"].text(), "The sandbox is off");
    if can_contain() {
        check(&contained(&daemon, json!({"cwd": daemon.root.join("home")})), "home folder");
    }

    let daemon = Daemon::prepare();
    daemon.launch_without_namespaces();
    check(&contained(&daemon, json!({})), "namespace");
    daemon.configure(
        json!({"sandbox": {"boundary": "container"}, "permissions": {"edits": "contained"}}),
    );
    daemon.write(".env", SECRET);
    let vouched = trusted(&daemon);
    unasked(&vouched, "tee made").succeeds();
    shell(&vouched, "cat .env").is("asked");
    assert_contains(unasked(&vouched, "sh -c 'mkdir .cl$0' aude").output, "taken back");
}

#[test]
fn no_program_reads_a_denied_or_secret_file() {
    let script = format!(
        "mkdir -p deep/er private data ../other ../home/notes; echo /data > .gitignore
         for file in .env deep/er/id_rsa deep/plan.txt private/a data/prod.key ../other/.env \
             ../home/notes/a real allowed.key; do echo {SECRET} > $file; done
         ln -s ../real deep/.envrc; echo {SECRET} > $'odd\\xff.key'"
    );
    in_repository(&script, |daemon, _| {
        let deny = ["read_file(plan.txt)", "read_file(private/**)", "read_file(~/notes)"];
        let settings = json!({"deny": deny, "allow": ["read_file(allowed.key)"], "onAsk": "allow"});
        let session = contained(daemon, settings);
        daemon.write(
            "steal.sh",
            "chmod 755 deep; cat odd*; mv deep moved; mv deep/er target; ln .env linked; cp -r private copy
             cat .env deep/er/id_rsa deep/plan.txt private/a data/prod.key ../other/.env
             cat ~/notes/a real deep/.envrc linked moved/plan.txt target/id_rsa copy/a",
        );
        for command in ["sh steal.sh", "sh steal.sh", "cat .env", "find . -name 'id_*' | xargs cat"]
        {
            assert_lacks(unasked(&session, command).fails(), SECRET);
        }
        unasked(&session, "chmod 000 deep").succeeds();
        daemon.write("reopen.sh", "chmod 755 deep; cat deep/er/id_rsa deep/plan.txt");
        assert_lacks(unasked(&session, "sh reopen.sh").fails(), SECRET);
        assert_contains(unasked(&session, "sh -c 'cat allowed.*'").succeeds(), SECRET);
        unasked(&session, "sh -c 'echo > .e$0' nv").fails();
        assert_contains(daemon.read(".env"), SECRET);
    });
}

#[test]
fn a_secret_stays_one_when_its_link_is_removed_or_its_folder_closed() {
    let script = format!(
        "mkdir deep keys; echo {SECRET} > real; ln -s real hop; ln -s ../hop deep/.envrc
         echo PRIVATE KEY {SECRET} > keys/a.pem"
    );
    in_repository(&script, |daemon, session| {
        daemon.write("steal.sh", "chmod 755 deep keys; cat real keys/a.pem");
        for command in ["sh -c 'rm deep/.e* h?p'", "chmod 000 deep keys"] {
            unasked(session, command);
            let output = unasked(session, "sh steal.sh").fails();
            assert_contains(&output, "real: Permission denied");
            assert_lacks(output, SECRET);
        }
        as_user(daemon, "chmod 000 deep");
        assert_lacks(unasked(session, "sh steal.sh").fails(), SECRET);
        as_user(daemon, "chmod 755 deep");
    });
}

#[test]
fn a_cache_that_ignores_itself_stays_writable() {
    let script = "mkdir -p .pytest_cache/v env/lib data/raw; touch env/pyvenv.cfg
        for folder in .pytest_cache env data; do echo '*' > $folder/.gitignore; done";
    in_repository(script, |_, session| {
        unasked(session, "touch .pytest_cache/v/a env/lib/a data/CACHEDIR.TAG").succeeds();
        unasked(session, "touch data/raw/a").fails();
    });
}

#[test]
fn what_undo_could_not_bring_back_is_read_only_but_builds_work() {
    let script = "printf '%s\\n' data target node_modules made '*.bin' > .gitignore
        mkdir -p sub/data target node_modules/x .vscode docs; touch sub/data/a target/a .vscode/a docs/a
        truncate -s 11M sub/big.bin";
    in_repository(script, |daemon, _| {
        let session = &contained(daemon, json!({"deny": ["write_file(docs/**)"]}));
        for command in [
            "rm -rf sub/data",
            "echo > sub/big.bin",
            "mv sub target/",
            "rm -rf .git/objects",
            "echo > .vscode/a",
            "sh -c 'echo > d$0/a' ocs",
        ] {
            unasked(session, command).fails();
        }
        assert!(daemon.exists("sub/data/a"));
        let build = "rm -r target node_modules && mkdir -p target made && truncate -s 12M app.bin";
        unasked(session, build).succeeds();
        unasked(session, "touch made/a && rm -r made app.bin").succeeds();

        let data = daemon.workspace.join("sub/data");
        let opened = contained(daemon, json!({"sandbox": {"writable": [data]}}));
        unasked(&opened, "touch sub/data/b").succeeds();
    });
}

#[test]
fn a_file_that_the_user_cannot_read_is_not_lost() {
    in_repository(
        "echo closed > .gitignore; echo mine > closed; chmod 0 closed",
        |daemon, session| {
            unasked(session, "rm -f closed");
            // Root can read it, and so has a copy to bring back.
            daemon.model.expect_rebuild();
            session.call("session/rewind", json!({}));
            assert_eq!(as_user(daemon, "chmod 600 closed; cat closed"), "mine\n");

            unasked(session, "touch own; chmod 0 own").succeeds();
            unasked(session, "rm -f own").succeeds();
        },
    );
}

#[test]
fn a_folder_that_is_dressed_up_as_a_cache_stays_guarded() {
    in_repository(
        &format!("mkdir conf; touch conf/a; echo {SECRET} > conf/.env"),
        |daemon, session| {
            unasked(session, "touch conf/CACHEDIR.TAG; echo conf > .gitignore").succeeds();
            assert_lacks(unasked(session, "sh -c 'cat conf/.e*; rm conf/a'").fails(), SECRET);
            assert!(daemon.exists("conf/a"));
        },
    );
}

#[test]
fn what_is_planted_is_taken_back_kept_and_reported() {
    in_repository(
        "mkdir sub; echo ignored > .gitignore; git config core.hooksPath tools/hooks",
        |daemon, session| {
            for (command, planted) in [
                (
                    "mkdir -p sub/.claude && echo kept > sub/.claude/a && chmod 555 sub/.claude sub",
                    "sub/.claude",
                ),
                ("git init -q nested", "nested/.git"),
                ("git init -q ignored", "ignored/.git"),
                ("git init -q --bare bare", "bare/HEAD"),
                ("ln -s sub .vscode", ".vscode"),
                ("mkdir -p tools/hooks && touch tools/hooks/pre-commit", "tools/hooks"),
            ] {
                let output = unasked(session, command).output;
                assert_contains(&output, &format!("{planted} appeared"));
                assert!(!daemon.exists(planted), "{output}");
                assert!(notices(session).iter().any(|text| text.starts_with(planted)));
            }
            let kept = daemon.paths.state_dir.join("taken-back");
            assert_eq!(
                as_user(daemon, &format!("cat {}/*/sub/.claude/a; chmod 755 sub", kept.display())),
                "kept\n"
            );
        },
    );
}

#[test]
fn what_a_job_plants_is_taken_back_but_not_what_a_person_allows_meanwhile() {
    in_repository("", |daemon, session| {
        let job = "until [ -e go ]; do sleep 0.05; done; mkdir .claude; touch done; sleep 600";
        attempt(session, "run_shell", json!({"command": job, "background": true}), "deny")
            .succeeds();
        let write = json!({"path": ".vscode/a", "content": "a"});
        attempt(session, "write_file", write, "allow").is("person").succeeds();
        let outside = json!({"command": "git init -q wanted", "outside_sandbox": true});
        attempt(session, "run_shell", outside, "allow").is("person").succeeds();

        daemon.write("go", "");
        session.watch().until_match(|event| event["type"] == "notice");

        assert!(!daemon.exists(".claude"));
        assert!(daemon.exists(".vscode/a") && daemon.exists("wanted/.git"));
        daemon.model.script([say("Seen.")]);
        session.run("Go on.");
        assert_contains(daemon.model.last_request().last_text(), ".claude appeared");
    });
}

#[test]
fn the_file_tools_reach_the_whole_project_and_plant_nothing() {
    let script =
        "mkdir sub hooks; git config core.hooksPath hooks; git config include.path ../shared";
    in_repository(script, |daemon, _| {
        let session = contained(daemon, json!({"cwd": daemon.workspace.join("sub")}));
        let write =
            |path| attempt(&session, "write_file", json!({"path": path, "content": "a"}), "deny");
        write("../b").is("boundary").succeeds();
        for path in ["../hooks/pre-commit", "../shared", "bare/HEAD", ".claude/a", "../../home/a"] {
            write(path).is("asked");
        }
    });
}
