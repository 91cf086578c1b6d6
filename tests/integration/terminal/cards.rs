//! The cards and the panel, against what the daemon's tools really send.

use super::*;

#[test]
fn a_sub_agent_has_a_live_row_and_its_asks_are_answered_here() {
    let daemon = Daemon::start();
    let (session, gate) = (session(&daemon), Gate::default());
    let terminal = Terminal::with_size(&daemon, &["attach", "s"], 100, 30);
    daemon.model.script([
        call("agent", json!({"description": "Take notes", "prompt": "Write a.txt"})),
        write("a.txt").usage(1500, 20),
        say("It is **there**.").after(&gate),
        say("Done."),
    ]);

    terminal.shows(IDLE).send("go").shows("From sub-agent").shows(ARMED).keys("y");
    let child = session.events("tool.started")[0]["childId"].text()[..8].to_owned();
    terminal.shows(&format!("Take notes · {child} · 1.5k tokens · 1 call · Write a.txt"));
    gate.open();

    terminal.shows("Done.").shows("\n  │ It is there.\n").lacks("Status:");
}

#[test]
fn a_question_closes_everywhere_and_leaves_its_answer() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    let (one, two) = (attach(&daemon), attach(&daemon));
    let question =
        json!({"question": "Which one?", "options": [{"label": "red"}, {"label": "blue"}]});
    daemon.model.script([call("ask_user", json!({"questions": [question]})), say("Noted.")]);

    one.send("go").shows("› 1. red");
    two.shows("› 1. red").send("green, please");

    one.shows("Noted.")
        .lacks("1. red")
        .shows("answered from cxagent (pts/")
        .shows("│ Which one?\n  │ → green, please\n");
    assert_contains(daemon.model.last_request().last_text(), "green, please");
}

#[test]
fn a_plan_leaves_its_text_and_its_decisions_and_then_the_check_shows() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"name": "s", "trust": true, "work": "plan"}));
    session.command("/until echo fine");
    let path = format!("plans/plan-{:.8}.md", session.id);
    daemon.write(&path, "Greet politely.");
    daemon.model.script([say("Just greet."), say(&format!("See {path}")), say("Done.")]);
    let terminal = Terminal::with_size(&daemon, &["attach", "s"], 100, 50);

    terminal.shows("plan mode").send("go").shows("Approve this plan?").shows(ARMED).keys("5");
    terminal.shows("What to change").send("Be nice").shows("The plan was sent back: Be nice");
    terminal.shows("Greet politely.").shows(ARMED).keys("2");

    terminal.shows("the check passed").shows("Check echo fine").lacks("plan mode");
    assert_once(&terminal, &["Just greet.", "Greet politely.", "approved, in the edit mode"]);
}

#[test]
fn todos_and_skills_have_cards_and_stay_in_the_panel() {
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/mcp/server.py");
    let daemon =
        Daemon::start_with(json!({"mcp": {"files": {"command": ["python3", server, "log"]}}}));
    let _session = daemon.session_with(json!({"name": "s", "trust": true}));
    let skill = "---\ndescription: Releases.\n---\n# Steps\n\n- Tag it **first**\n";
    daemon.write(".cxagent/skills/release/SKILL.md", skill);
    daemon.model.script([
        call("todowrite", json!({"todos": [{"text": "Tag", "status": "in_progress"}]})),
        call("skill", json!({"name": "release"})),
        say("Done.").usage(1500, 20),
    ]);
    let terminal = Terminal::with_size(&daemon, &["attach", "s"], 140, 50);

    terminal.shows(IDLE).send("go").shows("Completed").shows("done\n  │ ◐ Tag\n");
    terminal.shows("release/SKILL.md\n  │\n  │ Steps\n  │\n  │ • Tag it first\n").keys(F3);

    for row in ["Spend    test  ", "Todos    ◐ Tag", "Skills   release", "MCP      files  "] {
        terminal.shows(row);
    }
}

#[test]
fn a_plugins_command_is_named_when_it_asks_and_escape_stops_it() {
    let daemon = crate::editors::with_asking_command();
    let _session = session(&daemon);
    let terminal = attach(&daemon);

    terminal.send("/save a.txt").shows("From the plugin demo").shows(ARMED).keys("y");
    terminal.shows("Saved a.txt").shows("· demo: Write a.txt");
    terminal.send("/save b.txt").shows(ARMED).keys(ESC).shows("Cancelled.").lacks(ARMED);

    assert!(!daemon.exists("b.txt"));
}
