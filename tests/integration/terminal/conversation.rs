//! How a conversation reads: code, diffs, reasoning, the pager's search and the status line.

use super::*;

const KEYWORD: u8 = 176;
const COMMENT: u8 = 245;
const ADDED: u8 = 22;
const REMOVED: u8 = 52;

fn trusted(daemon: &Daemon) -> Session<'_> {
    daemon.session_with(json!({"name": "s", "trust": true}))
}

#[test]
fn code_is_highlighted_while_it_streams_and_on_attaching() {
    let daemon = Daemon::start();
    let (session, gate) = (session(&daemon), Gate::default());
    let terminal = attach(&daemon);
    let start = say("```rust\nfn main() {}\n/* open\n").hold(&gate);
    daemon.model.script([start.say("while it lasts\n*/\n```\nThat is all.")]);

    let turn = session.prompt("go");
    terminal.shows_in("fn", KEYWORD);
    gate.open();

    terminal.shows("Completed").shows_in("while it lasts", COMMENT);
    assert_once(&terminal, &["fn main() {}", "That is all."]);
    session.wait(&turn);
    attach(&daemon).shows_in("fn", KEYWORD);
    Terminal::open(&daemon, &["attach", "s", "--theme", "light"]).shows_in("fn", 90);
}

#[test]
fn a_diff_marks_its_words_a_new_file_is_short_and_the_turn_sums_up() {
    let daemon = Daemon::start();
    let session = trusted(&daemon);
    daemon.write("a.py", "def area(r):\n    return 3 * r * r\n");
    let long: String = (1..=40).map(|number| format!("row{number}\n")).collect();
    daemon.model.script([
        call("read_file", json!({"path": "a.py"})),
        call(
            "write_file",
            json!({"path": "a.py", "content": "def area(r):\n    return pi * r * r\n"}),
        ),
        call("write_file", json!({"path": "b.txt", "content": long})),
        say("Done."),
    ]);
    let terminal = Terminal::with_size(&daemon, &["attach", "s"], 80, 50);
    terminal.shows(IDLE);

    session.run("go");

    terminal.shows("± Changed a.py, b.txt  +41 -1").shows("more lines (Ctrl+O)").lacks("row7");
    terminal.shows_in("pi", ADDED).shows_in("3", REMOVED).shows_in("def", KEYWORD);
    terminal.send("/changes a.py").shows("modified a.py").shows("\n  2 +     return pi * r * r\n");
}

#[test]
fn a_sub_agents_edit_and_who_allowed_it_show_in_the_parent() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.script([
        call("agent", json!({"description": "Take notes", "prompt": "Write a.txt"})),
        write("a.txt"),
        say("It is there."),
        say("Done."),
    ]);
    let terminal = attach(&daemon);
    session.prompt("go");

    session.answer(&session.watch().until("ask.opened"), "allow");

    let edit = "│ Write a.txt  +1 -0\n  │   1 + new line\n";
    terminal.shows("Done.").shows(edit).shows("Write a.txt · allowed from ");
    terminal.keys(CTRL_O).shows("Transcript").shows(edit);
}

#[test]
fn a_long_write_shows_its_file_and_size_while_it_streams() {
    let daemon = Daemon::start();
    let (session, gate) = (trusted(&daemon), Gate::default());
    let start = format!(r#"{{"path": "big.txt", "content": "{}"#, "x".repeat(4970));
    let rest = json!({"tool_calls": [{"index": 0, "function": {"arguments": "\"}"}}]});
    let reply = Reply::chat().raw_call(Some("c"), "write_file", &start).hold(&gate).delta(rest);
    daemon.model.script([reply, say("Done.")]);

    let turn = session.prompt("go");

    let terminal = attach(&daemon);
    terminal.shows("Writing big.txt · 5.0 kB");
    let progress = session.watch().until("call.progress");
    assert_has(&progress, json!({"name": "write_file", "path": "big.txt", "bytes": start.len()}));
    gate.open();
    session.wait(&turn);
    terminal.shows("Done.").lacks("Writing");
    let page = session.call("session/events", json!({"skipDeltas": true}));
    assert_lacks(page.to_string(), "call.progress");
}

#[test]
fn the_pager_has_the_reasoning_and_searches_back_to_the_start() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.script([think("A Needle in the reasoning.").say("First.")]);
    session.run("go");
    daemon.model.respond(|_| say("Hay."));
    for _ in 0..40 {
        session.run("more");
    }
    daemon.model.script([say("The last needle.")]);
    session.run("end");
    let terminal = attach(&daemon);

    terminal.keys(CTRL_O).shows("Transcript").keys("/quiver").shows("No match").keys("\x03");
    terminal.lacks("No match").send("/needle").shows("n older").shows("The last needle.");
    terminal.keys("n").shows("Thought: A Needle in the reasoning.").shows_in("Needle", 214);
    terminal.keys("n").shows("No more matches").keys("N").shows("The last needle.");
    terminal.keys("q").shows(IDLE);
}

#[test]
fn the_status_line_has_the_folder_the_branch_the_name_and_the_cost() {
    let daemon = Daemon::start_with(
        json!({"providers": {"test": {"pricing": {"input": 1000, "output": 0}}}}),
    );
    Program::spawn(daemon.command("git").args(["init", "-q", "-b", "trunk"])).finish().exits(0);
    let session = trusted(&daemon);
    let terminal = Terminal::with_size(&daemon, &["attach", "s"], 140, 24);
    let folder = daemon.workspace.file_name().unwrap().display();
    terminal.shows(&format!(" · {folder} (trunk) · s "));

    daemon.write(".git/HEAD", "ref: refs/heads/topic\n");
    daemon.model.script([say("One.").usage(500, 1), say("Two.").usage(750, 1)]);
    session.run("one");
    session.run("two");

    terminal.shows("(topic)").shows("· 1.25 USD");
}

#[test]
fn a_parked_turn_says_so() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    let limit = json!({"error": {"message": "Rate limit reached. Please try again in 7m12s."}});
    daemon.model.script([say("Hello."), Reply::sse([]).say("Half").event(limit)]);
    session.run("one");
    let terminal = attach(&daemon);

    terminal.send("two").shows("Rate limit").shows("gives up in 15 min · ");

    assert_eq!(session.get()["status"], "parked");
    attach(&daemon).shows("Parked, next try in 7 min");
    terminal.keys(ESC).shows("Cancelled").lacks("gives up in 15 min · ");
}

#[test]
fn a_question_on_the_side_waits_visibly_and_escape_drops_it() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.script([say("Hello."), say("It is **four**."), Reply::chat().hang()]);
    session.run("go");
    let terminal = attach(&daemon);

    terminal.send("/btw sum?").shows("▌ /btw sum?\n  It is four.\n");
    terminal.send("/btw more?").shows("/btw more? · ");
    let request = daemon.model.request(2);
    terminal.keys(ESC).shows("Cancelled.").lacks("Esc cancels");

    request.until_closed();
}

#[test]
fn escape_stops_a_question_on_the_side_before_the_turn() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.script([Reply::chat().hang(), Reply::chat().hang()]);
    let turn_id = session.prompt("go");
    daemon.model.request(0);
    let terminal = attach(&daemon);

    terminal.send("/btw why?").shows("/btw why? · ");
    daemon.model.request(1);
    terminal.keys(ESC).shows("Cancelled.");
    // The terminal's calls take effect in the order of their keys.
    terminal.send("/status").shows("Folder");

    assert_eq!(session.get()["turnId"], turn_id);
    terminal.keys(ESC);
    assert_eq!(session.wait(&turn_id)["outcome"], "cancelled");
}
