//! The planner's file, and the builder that reads it.

use super::*;

fn plan_path(text: &str) -> Option<String> {
    let start = text.find("plans/")?;
    Some(format!("{}.md", text[start..].split_once(".md")?.0))
}

/// A parent that has a plan made and then built, a planner and a builder.
fn play_all_three(request: &Request) -> Reply {
    let (system, results) = (request.system(), request.texts("tool"));
    let write =
        |path: &str, content: &str| call("write_file", json!({"path": path, "content": content}));
    match (plan_path(&system), system.contains("You design a change"), &results[..]) {
        (Some(path), true, []) => write(&path, "1. Put hello into greeting.txt\n"),
        (Some(_), true, _) => say("One step."),
        (Some(path), false, []) => call("read_file", json!({"path": path})),
        (Some(_), false, [plan]) if plan.contains("Put hello") => write("greeting.txt", "hello\n"),
        (None, _, []) => call(
            "agent",
            json!({"description": "Plan ../the Greeting!", "prompt": "Greet", "type": "planner"}),
        ),
        (None, _, [planned]) => call(
            "agent",
            json!({"description": "Build", "prompt": "Build", "type": "builder", "context": plan_path(planned)}),
        ),
        _ => say("Built."),
    }
}

fn git(daemon: &Daemon, args: &[&str]) -> String {
    Program::spawn(daemon.command("git").args(args)).finish().exits(0).stdout
}

#[test]
fn a_builder_carries_out_a_planners_plan() {
    let daemon = Daemon::start();
    git(&daemon, &["init", "-q"]);
    daemon.model.respond(play_all_three);

    let paths = [(); 2].map(|()| {
        let run = daemon.cxagent(&["run", "--trust", "--json", "Add a greeting"]).exits(0);
        let events = run.json_lines();
        let planned = of_type(&events, "tool.finished")[0]["output"].text();
        assert_contains(planned, "The plan was written to plans/plan-plan-the-greeting-");
        plan_path(planned).unwrap()
    });

    assert_ne!(paths[0], paths[1]);
    assert_contains(daemon.read(&paths[0]), "Put hello");
    assert_eq!(daemon.read("greeting.txt"), "hello\n");
    assert_eq!(git(&daemon, &["status", "--porcelain", "-uall"]), "?? greeting.txt\n");
}

#[test]
fn a_projects_own_plans_stay_visible_to_git() {
    let daemon = Daemon::start();
    git(&daemon, &["init", "-q"]);
    daemon.write("plans/roadmap.md", "Ours\n");
    daemon.model.respond(play_all_three);

    daemon.session().run("Add a greeting");

    let status = git(&daemon, &["status", "--porcelain", "-uall"]);
    assert_eq!(status, "?? greeting.txt\n?? plans/roadmap.md\n");
}

#[test]
fn searches_find_a_plan_that_git_ignores() {
    let daemon = Daemon::start();
    git(&daemon, &["init", "-q"]);
    daemon.write("plans/.gitignore", "*\n");
    for name in ["plan-a.md", "plan-denied.md", "draft.md"] {
        daemon.write(format!("plans/{name}"), "step\n");
    }
    let session = daemon.session_with(json!({"deny": ["read_file(plans/plan-denied.md)"]}));
    let searches = call("glob", json!({"pattern": "**/*.md"}))
        .call("glob", json!({"pattern": "plans/*"}))
        .call("grep", json!({"pattern": "step", "files_only": true}));
    daemon.model.script([searches, say("Done.")]);

    session.run("Go");

    assert_eq!(results(&session), ["plans/plan-a.md\n"; 3]);
}

#[test]
fn the_parent_is_told_when_no_plan_appeared() {
    let daemon = Daemon::start();
    daemon.model.script([delegate("planner", "Plan"), say("I wrote the plan."), say("Done.")]);

    daemon.session().run("Go");

    let path = plan_path(&daemon.model.request(1).system()).unwrap();
    assert_contains(daemon.model.request(2).last_text(), &format!("No plan was written: {path}"));
    assert!(!daemon.exists("plans"));
}

#[test]
fn a_planner_that_cannot_write_gets_no_path() {
    let daemon = Daemon::start_with(json!({"agents": {"planner": {"tools": ["-write_file"]}}}));
    daemon.model.script([delegate("planner", "Plan"), say("1. Do it."), say("Done.")]);

    daemon.session().run("Go");

    assert_eq!(plan_path(&daemon.model.request(1).system()), None);
    assert_eq!(without_id(daemon.model.request(2).last_text()), "Status: completed.\n\n1. Do it.");
}
