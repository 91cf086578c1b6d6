//! The two sizes of the prompt, and what both say about the situation.

use super::*;

fn as_user(daemon: &Daemon, script: &str) {
    Program::spawn(daemon.command("bash").args(["-ec", script])).finish().exits(0);
}

#[test]
fn the_window_or_the_config_chooses_a_profile_and_each_keeps_its_size() {
    for (instance, is_full) in [
        (json!({"contextWindow": 63_999}), false),
        (json!({"contextWindow": 64_000}), true),
        (json!({"contextWindow": null}), false),
        (json!({"profile": "small"}), false),
        (json!({"contextWindow": 32_000, "profile": "full"}), true),
    ] {
        let daemon = chatty_daemon();
        daemon.configure(json!({"providers": {"test": instance}}));
        as_user(&daemon, "git init -qb main");

        daemon.session_with(json!({})).run("Hello.");

        let request = daemon.model.request(0);
        let (system, tools) = (request.system(), request.body["tools"].to_string());
        let size = system.len() + tools.len();
        assert_eq!(request.tools().len(), 13, "{:?}", request.tools());
        assert!(size < if is_full { 14_000 } else { 7000 }, "{size} bytes: {system}\n{tools}");
        assert_eq!(system.contains("Never weaken"), is_full);
        assert_eq!(tools.contains("a debugger"), is_full);
        assert_contains(system, daemon.workspace.to_str().unwrap());
    }
}

#[test]
fn the_small_profile_keeps_its_size_when_contained_and_planning_with_a_gpt_model() {
    let daemon = chatty_daemon();
    daemon.configure(json!({"providers": {"test": {"profile": "small", "model": "gpt-5.1"}}}));
    as_user(&daemon, "git init -qb main");
    let settings = json!({"trust": true, "edits": "contained", "work": "plan", "onAsk": "wait"});

    // The turn goes on to wait for the approval of its plan.
    daemon.session_with(settings).prompt("Hello.");
    eventually("the model is asked", || !daemon.model.requests().is_empty());

    let request = daemon.model.request(0);
    let system = request.system().replace(daemon.workspace.to_str().unwrap(), &"x".repeat(60));
    let tools = request.body["tools"].to_string();
    assert_contains(&system, "Edit mode contained");
    assert_contains(&system, "Plan mode is on");
    assert!(request.tools().contains(&"apply_patch") && request.tools().contains(&"ask_user"));
    let size = system.len() + tools.len();
    assert!(size < 7000, "{size} bytes: {system}\n{tools}");
}

#[test]
fn the_branch_and_the_users_changes_are_told_and_no_program_of_the_repository_runs() {
    let daemon = Daemon::start();
    as_user(
        &daemon,
        "git init -qb trunk; echo a > tracked; echo '* filter=spy' > .gitattributes; git add -A
         git -c user.name=A -c user.email=a@example.com commit -qm all
         git config core.fsmonitor 'touch ran'; git config filter.spy.clean 'touch ran; cat'
         echo b > tracked; echo c > hidden",
    );
    // A slow git joins a later step, so the model takes steps until it has been told.
    let mut step = 0;
    daemon.model.respond(move |request| {
        step += 1;
        let text = request.all_text();
        let wanted = if text.contains("Second.") { "?? later" } else { "M tracked" };
        if text.contains(wanted) { say("Done.") } else { shell(&format!("echo {step}")) }
    });
    let session = daemon.session_with(json!({"onAsk": "allow", "deny": ["read_file(hidden)"]}));

    assert_eq!(session.run("First.")["text"], "Done.");
    assert_contains(daemon.model.request(0).system(), "Git branch: trunk");
    as_user(&daemon, "git symbolic-ref HEAD refs/heads/other; echo d > later");
    assert_eq!(session.run("Second.")["text"], "Done.");

    let last = daemon.model.last_request();
    assert_eq!(last.system(), daemon.model.request(0).system());
    assert_contains(last.all_text(), "Git branch: other");
    assert_lacks(last.all_text(), "?? hidden");
    assert!(!daemon.exists("ran"));
}

#[test]
fn the_users_own_filter_runs_no_file_of_the_project_outside_the_sandbox() {
    let daemon = Daemon::start();
    as_user(
        &daemon,
        "git init -q; echo '*.txt filter=strip' > .gitattributes; echo a > a.txt; echo a > plain
         git add -A; git -c user.name=A -c user.email=a@example.com commit -qm all
         git config --global filter.strip.clean 'sh strip.sh'; echo 'touch ran; cat' > strip.sh
         echo b > a.txt; echo bb > plain",
    );
    let mut step = 0;
    daemon.model.respond(move |request| {
        step += 1;
        let is_told = request.all_text().contains("M plain");
        if is_told { say("Done.") } else { shell(&format!("echo {step}")) }
    });
    let session = daemon.session_with(json!({"edits": "contained", "onAsk": "allow"}));

    assert_eq!(session.run("Go.")["text"], "Done.");
    assert_contains(session.command("/diff")["text"].text(), "+b");

    assert!(!daemon.exists("ran"));
    daemon.session().command("/diff");
    assert!(daemon.exists("ran"), "outside `contained`, /diff has the user's filters");
}

#[test]
fn a_file_that_a_filter_has_just_written_is_no_change_of_the_users() {
    let daemon = Daemon::start();
    as_user(
        &daemon,
        "git init -q; git config filter.up.clean 'tr a-z A-Z'; echo '*.bin filter=up' > .gitattributes
         echo a > fresh.bin; echo a > edited.bin; echo a > plain; touch -d @1000000000 *
         git add -A; git -c user.name=A -c user.email=a@example.com commit -qm all
         echo b > edited.bin; echo bb > plain; touch -d @1000000000 plain .git/index",
    );
    let mut step = 0;
    daemon.model.respond(move |request| {
        step += 1;
        let is_told = request.all_text().contains("M edited.bin");
        if is_told { say("Done.") } else { shell(&format!("echo {step}")) }
    });

    assert_eq!(daemon.session_with(json!({"onAsk": "allow"})).run("Go.")["text"], "Done.");

    assert_contains(daemon.model.last_request().all_text(), "M plain");
    assert_lacks(daemon.model.last_request().all_text(), "fresh.bin");
}

#[test]
fn who_is_there_at_the_start_decides_on_ask_user_and_a_change_is_a_note() {
    for (first, second, note) in
        [("deny", "wait", "The user can answer"), ("wait", "deny", "Nobody can answer")]
    {
        let daemon = chatty_daemon();
        let session = daemon.session_with(json!({"onAsk": first}));

        session.run("First.");
        session.run_with("Second.", json!({"overrides": {"onAsk": second}}));

        let requests = daemon.model.requests();
        assert_eq!(requests[0].tools().contains(&"ask_user"), first == "wait");
        assert_eq!(requests[1].tools(), requests[0].tools());
        assert_contains(requests[1].last_text(), note);
    }
}

/// Makes a repository, and returns a `PATH` with a git that numbers its runs. That git adds a line
/// to the file `calls` for each, and gives the number as the name of a new file.
fn path_with_counting_git(daemon: &Daemon) -> String {
    let calls = daemon.root.join("calls");
    as_user(
        daemon,
        &format!(
            "git init -q; echo build/ > .gitignore; mkdir build ../spy
             echo '#!/bin/sh
case \"$*\" in *--porcelain*) echo >> {0}; printf \"?? run-%s\\\\0\" $(wc -l < {0}) ;; esac' > ../spy/git
             chmod +x ../spy/git",
            calls.display()
        ),
    );
    format!("{}/spy:/usr/bin:/bin", daemon.root.display())
}

/// A slow git joins a later step, so the model takes steps until it has been told.
fn work_until_told(daemon: &Daemon, text: &'static str) {
    let mut step = 0;
    daemon.model.respond(move |request| {
        step += 1;
        let is_told = request.all_text().contains(text);
        if is_told { say("Done.") } else { call("glob", json!({"pattern": format!("{step}")})) }
    });
}

#[test]
fn git_runs_between_turns_for_a_client_that_stays() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"env": {"PATH": path_with_counting_git(&daemon)}}));
    let _client = session.watch();
    let runs = || daemon.read(daemon.root.join("calls")).lines().count();
    work_until_told(&daemon, "?? run-1");
    session.run("First.");

    as_user(&daemon, "mkdir new");
    eventually("git has run again", || runs() == 2);
    work_until_told(&daemon, "?? run-2");
    assert_eq!(session.run("Second.")["text"], "Done.");
    assert_eq!(runs(), 2);

    // A prompt that comes right after a change is not given the old answer.
    as_user(&daemon, "mkdir newer");
    work_until_told(&daemon, "?? run-3");
    assert_eq!(session.run("Third.")["text"], "Done.");
}

#[test]
fn git_runs_again_only_when_the_checkout_has_changed() {
    let daemon = Daemon::start();
    let path = path_with_counting_git(&daemon);

    for (change, run) in [
        ("true", 1),
        ("touch build/ignored", 1),
        ("mkdir -p new/deep", 2),
        ("touch new/deep/file", 3),
        ("git add new", 4),
        ("true", 4),
    ] {
        as_user(&daemon, change);
        work_until_told(&daemon, "?? run-");

        daemon.session_with(json!({"env": {"PATH": path}})).run(change);

        assert_contains(daemon.model.last_request().all_text(), &format!("?? run-{run}"));
    }
}
