//! The tool, the catalog in the prompt, and the skills in force.

use super::*;

const RELEASE: &str = ".cxagent/skills/release";

fn daemon_with_a_skill() -> Daemon {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    write_skill(&daemon, RELEASE, "For releases.", "Tag it twice.");
    daemon
}

#[test]
fn the_tool_and_the_built_in_entry_take_at_most_520_bytes() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    let size = |tools: Value| {
        daemon.session_with(json!({"tools": tools})).run("Hello.");
        let request = daemon.model.last_request();
        request.system().len() + request.body["tools"].to_string().len()
    };

    let cost = size(Value::Null) - size(json!(["-skill"]));

    assert!((1..=520).contains(&cost), "{cost} bytes");
}

#[test]
fn a_withheld_tool_leaves_no_trace_in_the_prompt_and_the_report_says_so() {
    let daemon = daemon_with_a_skill();
    let session = daemon.session_with(json!({"tools": ["-skill"]}));

    assert_contains(load(&session, "release"), "not available");

    assert_lacks(daemon.model.request(0).body.to_string().to_lowercase(), "skill");
    assert_contains(session.command("/skills")["text"].text(), "withheld");
}

#[test]
fn the_result_has_the_body_and_names_the_other_files() {
    let daemon = daemon_with_a_skill();
    let folder = daemon.workspace.join(RELEASE);
    for name in (10..34).map(|it| format!("a/{it}.md")).chain(["z.sh".into(), ".hidden".into()]) {
        daemon.write(folder.join(name), "Never inlined.");
    }
    let session = daemon.session_with(json!({"onAsk": "deny"}));

    let text = load(&session, "release");

    let system = daemon.model.request(0).system();
    assert_contains(&system, "- release: For releases.");
    assert_lacks(system, "Tag it");
    let folder = folder.display();
    assert_contains(&text, &format!("{folder}/SKILL.md\n\n4\tTag it twice.\n"));
    assert_contains(&text, &format!("\n{folder}/z.sh\n{folder}/a/10.md\n"));
    assert!(text.ends_with("/a/28.md\n[5 more.]\n"), "{text}");
    assert_lacks(&text, "Never inlined.");
    assert_eq!(daemon.cxagent(&["skills", "release"]).stdout, text);
    assert_eq!(session.command("/skills release")["text"], text);
}

#[test]
fn reading_a_personal_skills_files_passes_the_gate() {
    let daemon = Daemon::start();
    write_skill(&daemon, "../config/skills/own", "Own.", "Text.");
    let notes = daemon.write(daemon.root.join("config/skills/own/notes.md"), "Notes.");
    daemon.model.script([skill("own"), call("read_file", json!({"path": notes})), say("Done.")]);

    let ended = daemon.session_with(json!({"trust": true, "onAsk": "deny"})).run("Go on.");

    assert_contains(daemon.model.request(1).last_text(), notes.to_str().unwrap());
    assert_eq!(ended["denials"].list().len(), 1);
}

#[test]
fn a_wrong_name_lists_the_right_ones_and_an_unlisted_skill_loads_only_by_name() {
    let daemon = daemon_with_a_skill();
    write_skill(
        &daemon,
        ".cxagent/skills/deploy",
        "D.\ndisable-model-invocation: true",
        "Ship it.",
    );
    let session = daemon.session();

    for name in ["relase", "", "release/SKILL.md", "../skills/release"] {
        assert!(load(&session, name).ends_with("The skills are: cxagent-docs, release."), "{name}");
    }

    assert_eq!(session.events("tool.finished")[0]["isError"], true);
    assert_lacks(daemon.model.last_request().all_text(), "deploy");
    assert_contains(load(&session, " Deploy "), "Ship it.");
    assert_eq!(session.get()["skills"], json!(["deploy"]));
}

#[test]
fn a_skill_that_the_agent_has_just_written_loads_in_the_same_turn() {
    let daemon = Daemon::start();
    let write =
        call("write_file", json!({"path": ".cxagent/skills/new/SKILL.md", "content": "Fresh."}));
    daemon.model.script([write, skill("new"), say("Done.")]);

    daemon.session().run("Write a skill and use it.");

    assert_contains(daemon.model.last_request().last_text(), "1\tFresh.");
}

#[test]
fn only_what_changed_is_told_and_the_prompt_stays_the_same() {
    let daemon = daemon_with_a_skill();
    let session = daemon.session();
    let told = || {
        session.run("Next.");
        daemon.model.last_request().last_text()
    };
    load(&session, "release");
    assert_eq!(told(), "Next.");

    write_skill(&daemon, ".cxagent/skills/lint", "For linting.", "Text.");
    let note = told();
    assert_contains(&note, "- lint: For linting.");
    assert_lacks(note, "release");

    write_skill(&daemon, RELEASE, "For releases.", "Tag it once.");
    assert_contains(told(), "before you use it: release");
    assert_eq!(told(), "Next.");
    assert_contains(load(&session, "release"), "Tag it once.");

    std::fs::remove_dir_all(daemon.workspace.join(".cxagent/skills/lint")).unwrap();
    assert_contains(told(), "no longer applies: skill list: lint");
    assert_eq!(daemon.model.last_request().system(), daemon.model.request(0).system());
}

#[test]
fn a_skill_stays_in_force_through_a_crash_and_until_the_context_is_cleared() {
    let daemon = daemon_with_a_skill();
    let session = daemon.session();
    let first = load(&session, "release");

    daemon.crash_and_restart();

    assert_eq!(session.get()["skills"], json!(["release"]));
    let again = load(&session, "release");
    assert!(again.contains("already loaded") && !again.contains('\n'), "{again}");
    let report = session.command("/skills");
    assert_eq!(each(report["data"]["skills"].list(), "inForce"), json!([false, true]));
    assert_contains(report["text"].text(), "SKILL.md  in force");

    session.command("/clear");

    assert_eq!(session.get()["skills"], json!([]));
    assert_eq!(load(&session, "release"), first);
}

#[test]
fn compaction_names_the_skills_that_it_drops() {
    let daemon = daemon_with_a_skill();
    write_skill(&daemon, ".cxagent/skills/recent", "Recent.", "Text.");
    let session = daemon.session();
    let first = load(&session, "release");
    daemon.model.script([say(&"A long answer. ".repeat(2000))]);
    session.run("Talk.");
    load(&session, "recent");
    daemon.model.expect_rebuilds(2);

    session.wait(session.command("/compress")["turnId"].text());
    daemon.restart();

    assert_eq!(session.get()["skills"], json!(["recent"]));
    assert_eq!(load(&session, "release"), first);
    assert_contains(daemon.model.last_request().all_text(), "still need it: release\n");
    assert_contains(load(&session, "recent"), "already loaded");
}

#[test]
fn context_counts_each_skill_apart_from_the_messages() {
    let daemon = daemon_with_a_skill();
    write_skill(&daemon, RELEASE, "For releases.", &"Seven b".repeat(500));
    let session = daemon.session();
    daemon.model.script([skill("release").call("skill", json!({"name": "cxagent-docs/skills"}))]);
    session.run("Go on.");

    let report = session.command("/context");

    let tokens = |start: &str| -> Vec<_> {
        let sources = report["data"]["sources"].list().iter();
        let sources = sources.filter(|source| source["name"].text().starts_with(start));
        sources.map(|source| source["tokens"].number()).collect()
    };
    assert!(matches!(tokens("skill release")[..], [1000..1100]), "{report:#}");
    assert!(matches!(tokens("skill cxagent-docs/skills")[..], [500..5000]), "{report:#}");
    assert!(matches!(tokens("skill list")[..], [1..200]), "{report:#}");
    assert!(matches!(tokens("messages")[..], [1..200]), "{report:#}");
    assert_eq!(session.get()["skills"], json!(["cxagent-docs", "release"]));
}

#[test]
fn a_long_skill_is_cut_to_fit_a_small_window_and_the_rest_can_be_read() {
    let daemon = daemon_with_a_skill();
    daemon.configure(json!({"providers": {"test": {"contextWindow": 8192}}}));
    write_skill(&daemon, RELEASE, "For releases.", &"A step of the release.\n".repeat(2000));

    let text = load(&daemon.session(), "release");

    assert!(text.len() <= 4096, "{} bytes", text.len());
    assert_contains(text, daemon.paths.state_dir.join("logs").to_str().unwrap());
}

#[test]
fn a_fork_keeps_the_skills_in_force_and_an_undo_takes_them_back() {
    let daemon = daemon_with_a_skill();
    let session = daemon.session();
    let first = load(&session, "release");
    let fork = Session {
        daemon: &daemon,
        id: session.call("session/fork", json!({}))["id"].text().into(),
    };
    daemon.model.expect_rebuilds(2);

    session.command("/undo");

    assert_eq!(
        [&session.get()["skills"], &fork.get()["skills"]],
        [&json!([]), &json!(["release"])]
    );
    assert_contains(load(&fork, "release"), "already loaded");
    assert_eq!(load(&session, "release"), first);
}

#[test]
fn a_sub_agent_loads_skills_into_its_own_context() {
    let daemon = daemon_with_a_skill();
    let session = daemon.session();
    let first = load(&session, "release");
    let delegate = call("agent", json!({"description": "Release", "prompt": "Cut a release."}));
    daemon.model.script([delegate, skill("release"), skill("cxagent-docs/skills"), say("Cut.")]);

    session.run("Delegate it.");

    assert_contains(daemon.model.request(3).system(), "- release: For releases.");
    assert_eq!(daemon.model.request(4).last_text(), first);
    assert_contains(daemon.model.request(5).last_text(), "## Loading");
    let child = &session.events("tool.started")[1]["childId"];
    let child = daemon.call("session/get", json!({"sessionId": child}));
    assert_eq!(child["skills"], json!(["cxagent-docs", "release"]));
    assert_eq!(session.get()["skills"], json!(["release"]));
}

#[test]
fn the_list_takes_a_tenth_of_the_window_and_every_skill_can_be_found() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Hello."));
    daemon.session().run("hello");
    let bare = daemon.model.last_request().system().len();
    for number in 0..181 {
        let description =
            format!("{} Knows topic{number}x.", "Use it when that is due. ".repeat(8));
        write_skill(&daemon, format!("{OWN}/a-long-skill-name-{number}"), &description, "Do it.");
    }

    for (window, last_listed) in
        [(200_000, "topic99x"), (64_000, "name-99: Use it"), (8192, " more.")]
    {
        daemon.configure(json!({"providers": {"test": {"contextWindow": window}}}));
        let session = daemon.session();

        assert_eq!(session.run("hello")["outcome"], "completed");

        let system = daemon.model.last_request().system();
        assert!((system.len() - bare) * 2 / 7 <= window / 10, "{} bytes in {window}", system.len());
        assert_contains(system, last_listed);
        let found = load(&session, "?Topic99x, knows");
        assert!(found.lines().nth(1).unwrap().starts_with("- a-long-skill-name-99:"), "{found}");
        assert_contains(load(&session, "a-long-skill-name-99"), "Do it.");
    }
}
