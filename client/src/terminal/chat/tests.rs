//! Snapshots of a chat, and its keys, with no daemon and no terminal.

use std::time::{Duration, Instant};

use crossterm::event::KeyCode;
use cxagent_protocol::{ConfigReport, Event, Session, UiConfig};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::message::{Action, Intent, Update};
use super::model::{Chat, GUARD};
use crate::terminal::screen::Size;

struct Scene {
    chat: Chat,
    now: Instant,
    seq: u64,
}

impl Scene {
    /// A turn has just started.
    fn new(width: usize, height: usize) -> Self {
        let session = Session {
            id: "k3v9x0q2m".into(),
            cwd: "/work".into(),
            trusted: true,
            ..Default::default()
        };
        let ui = UiConfig { tool_output_lines: 3, ..Default::default() };
        let config =
            ConfigReport { default_provider: Some("local".into()), ui, ..Default::default() };
        let chat = Chat::new(session, config, Size { width, height }, false);
        let mut scene = Self { chat, now: Instant::now(), seq: 0 };
        scene.events([json!({"type": "turn.started"})]);
        scene
    }

    fn event(&mut self, mut event: Value) -> Event {
        self.seq += 1;
        event["seq"] = self.seq.into();
        event["time"] = "1970-01-01T00:00:00Z".into();
        event.as_object_mut().unwrap().entry("turnId").or_insert("t1".into());
        serde_json::from_value(event).unwrap()
    }

    fn events(&mut self, events: impl IntoIterator<Item = Value>) {
        for event in events {
            let event = self.event(event);
            self.chat.update(Update::Event(event));
        }
        self.wait(Duration::ZERO);
    }

    fn wait(&mut self, time: Duration) {
        self.now += time;
        self.chat.follow_asks(self.now);
    }

    /// Returns the answers that the keys gave.
    fn keys(&mut self, keys: &str) -> Vec<Value> {
        for key in keys.chars() {
            let code = match key {
                '\r' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '↓' => KeyCode::Down,
                typed => KeyCode::Char(typed),
            };
            self.chat.key(code.into(), self.now);
            self.wait(Duration::ZERO);
        }
        let answers = self.chat.intents.drain(..).filter_map(|intent| match intent {
            Intent::Do(Action::Answer(answer)) => Some(answer),
            _ => None,
        });
        answers
            .map(|answer| answer.answers.map_or(json!(answer.decision), |all| json!(all)))
            .collect()
    }

    /// The rows that have settled, and the live ones, three seconds after the events.
    #[track_caller]
    fn shows(&mut self, expected: &str) {
        let mut rows = self.chat.conversation.take_settled();
        rows.extend(self.chat.frame(Timestamp::from_second(3).unwrap()));
        let rows = rows.iter().map(|row| row.fit(self.chat.size.width).paint(false));
        let shown: String = rows.map(|row| row.trim_end().to_owned() + "\n").collect();
        assert!(shown == expected, "the screen is:\n{shown}");
    }
}

fn started(id: &str, name: &str, summary: &str) -> Value {
    json!({"type": "tool.started", "callId": id, "name": name, "summary": summary, "approvedBy": "boundary"})
}

fn finished(id: &str, output: &str) -> Value {
    json!({"type": "tool.finished", "callId": id, "output": output, "isError": false})
}

fn with(mut event: Value, field: &str, value: impl Into<Value>) -> Value {
    event[field] = value.into();
    event
}

fn permission(id: &str) -> Value {
    json!({
        "type": "ask.opened", "askId": id, "kind": "permission", "summary": "Run make ⏎ make install",
        "arguments": {"command": "make\nmake install"}, "paths": ["/work", "/usr/local"],
        "reason": "it is not a read-only command", "rule": "run_shell(make *)",
    })
}

#[test]
fn cards_of_finished_calls() {
    let mut scene = Scene::new(56, 24);
    let diff = "--- a/a.rs\n+++ b/a.rs\n@@ -9,2 +9,2 @@\n fn a() {\n--- old\n+    new\n@@ -40 +40,2 @@\n }\n+// end\n";
    let usage = json!({"inputTokens": 2000, "cachedTokens": 1500, "outputTokens": 40});
    scene.events([
        json!({"type": "user.message", "text": "Fix it", "origin": "user", "attachments": ["a.rs"]}),
        started("1", "read_file", "Read a.rs"),
        finished("1", "1\tone\n2\ttwo"),
        started("2", "read_file", "Read b.rs"),
        finished("2", "1\tone"),
        started("3", "replace_in_file", "Edit a.rs"),
        with(finished("3", "Edited"), "diff", diff),
        started("same", "write_file", "Write b.rs"),
        with(finished("same", "Wrote"), "diff", "--- a/b.rs\n+++ b/b.rs\n"),
        with(started("4", "run_shell", "Run make"), "approvedBy", "classifier"),
        with(finished("4", "\x1b[31ma\x1b[0m\nb\nc\nd\n10%\r100%\n[exit code 2]"), "isError", true),
        json!({"type": "assistant.message", "text": "It **fails**.", "toolCalls": []}),
        json!({"type": "usage.added", "provider": "local", "usage": usage}),
        json!({"type": "session.updated", "context": {"used": 2040, "window": 8000}}),
        json!({"type": "turn.ended", "outcome": "completed", "text": "", "usage": usage, "denials": [], "changedFiles": ["/work/a.rs"]}),
        json!({"type": "session.rewound", "toTurnId": "t1", "files": true, "conversation": false, "restored": [], "conflicts": []}),
    ]);
    scene.shows(
        "
▌ Fix it
▌ attached a.rs

✓ Read a.rs · 2 lines
✓ Read b.rs · 1 line

✓ Edit a.rs  +2 -1
  │  9   fn a() {
  │ 10 - -- old
  │ 10 +     new
  │  ⋮
  │ 40   }
  │ 41 + // end

✓ Write b.rs  +0 -0
  │ No line changes.

✗ Run make · allowed by the classifier
  │ a
  │ … 3 more lines (Ctrl+O)
  │ 100%
  │ [exit code 2]

● It fails.

  Completed · 0.0 s
  2.0k tokens in (1.5k cached), 40 out
± Changed a.rs

· Took the files back to before \"Fix it\"

────────────────────────────────────────────────────────
› Ask, or say what to do
────────────────────────────────────────────────────────
  local · accept-edits · work       context 25% of 8.0k
",
    );
}

#[test]
fn a_turn_at_work() {
    let mut scene = Scene::new(72, 24);
    scene.events([
        with(started("1", "agent", "Agent explore: find the parser"), "childId", "c1"),
        started("2", "run_shell", "Run cargo test"),
        json!({"type": "tool.output", "callId": "2", "text": "one\ntwo\nthree\nfour\nfi"}),
        json!({"type": "turn.queued", "turnId": "t2", "text": "then the docs\nall of them"}),
        json!({"type": "turn.steered", "text": "skip the slow ones"}),
        json!({"type": "session.updated", "context": {"used": 2040}}),
    ]);
    let of_child = scene.event(started("9", "grep", "Search for parse"));
    scene.chat.update(Update::ChildEvent("c1".into(), of_child));
    scene.shows(
        "
⠋ Agent explore: find the parser · c1 · 1 call · Search for parse
⠋ Run cargo test
  │ three
  │ four
  │ fi

⠋ Working · 3 s · Esc cancels
  ↳ steers: skip the slow ones
  ↳ queued: then the docs…
────────────────────────────────────────────────────────────────────────
› Enter queues, Alt+Enter steers
────────────────────────────────────────────────────────────────────────
  local · accept-edits · fan-out · work                    context 2.0k
",
    );
}

#[test]
fn a_permission_request() {
    let mut scene = Scene::new(64, 24);
    scene.events([permission("a")]);
    scene.wait(GUARD);
    scene.shows(
        "
─ Allow this? ──────────────────────────────────────────────────
  Run make ⏎ make install
  command:
    make
    make install
  path: /usr/local
  why: it is not a read-only command

› 1. Yes (y)
  2. Yes, and always allow run_shell(make *) (a)
  3. No (n)
  4. No, and say why
  5. Always, but edit the rule first (e)
  Enter confirms · Esc cancels the turn
────────────────────────────────────────────────────────────────
  local · accept-edits · fan-out · work               context 0
",
    );
}

#[test]
fn a_long_diff_hides_neither_the_reason_nor_the_choices() {
    let mut scene = Scene::new(40, 16);
    let diff = format!("--- /dev/null\n+++ b/a\n@@ -0,0 +1,9 @@\n{}", "+new\n".repeat(9));
    scene.events([json!({
        "type": "ask.opened", "askId": "a", "kind": "permission", "summary": "Write a",
        "reason": "it is an edit", "diff": diff,
    })]);
    scene.wait(GUARD);
    scene.shows(
        "
─ Allow this? ──────────────────────────
  Write a
  why: it is an edit
  1 + new
  2 + new
  3 + new
  ↓ 6 more rows (PgDn)

› 1. Yes (y)
  2. No (n)
  3. No, and say why
  Enter confirms · Esc cancels the turn
────────────────────────────────────────
  local · accept-edits        context 0
",
    );
}

#[test]
fn every_screen_fits_a_tiny_window() {
    for (width, height) in [(20, 10), (20, 3), (3, 5), (1, 1)] {
        let mut scene = Scene::new(width, height);
        scene.events([
            started("1", "run_shell", "Run 日本語"),
            json!({"type": "assistant.delta", "text": "- a\n\n|a|b|\n|-|-|\n"}),
        ]);
        scene.keys("a prompt that wraps 日本語");
        for step in 0..3 {
            assert!(scene.chat.frame(Timestamp::UNIX_EPOCH).len() <= height);
            match step {
                0 => scene.chat.key(KeyCode::F(3).into(), scene.now),
                _ => scene.events([permission("a")]),
            }
        }
    }
}

#[test]
fn an_ask_takes_no_key_before_it_could_be_read() {
    let mut scene = Scene::new(60, 24);
    scene.events([permission("a"), permission("b")]);
    scene.wait(GUARD / 2);
    assert_eq!(scene.keys("\r\t\r"), [] as [Value; 0]);

    scene.wait(GUARD);
    assert_eq!(scene.keys("aaa"), ["always"], "the repeated key must not answer the next ask");

    scene.wait(GUARD * 10);
    assert_eq!(scene.keys("y1"), [] as [Value; 0], "the composer keeps the keys while it has text");
    assert_eq!(scene.keys("\tn"), ["deny"]);
    assert_eq!(scene.chat.composer.editor().text(), "aay1");
}

#[test]
fn a_sentence_that_is_typed_at_a_request_goes_to_the_composer() {
    let mut scene = Scene::new(60, 24);
    scene.events([permission("a")]);
    scene.wait(GUARD);
    assert_eq!(scene.keys("wait, why?"), [] as [Value; 0]);
    assert_eq!(scene.chat.composer.editor().text(), "wait, why?");
}

#[test]
fn questions_take_options_several_options_words_or_nothing() {
    let mut scene = Scene::new(64, 24);
    let options =
        json!([{"label": "red", "description": "warm"}, {"label": "green"}, {"label": "blue"}]);
    let one = json!({"question": "Which colour?", "options": options});
    let questions =
        json!([one, with(one.clone(), "multiple", true), one, {"question": "How many?"}, one]);
    scene.events([json!({"type": "ask.opened", "askId": "q", "kind": "question", "summary": "", "questions": questions})]);
    scene.wait(GUARD);
    scene.keys("↓\r 3");
    scene.shows(
        "
─ Question 2 of 5 ──────────────────────────────────────────────
  Which colour?

› 1. [x] red  warm
  2. [ ] green
  3. [x] blue
  4. Type an answer
  5. Skip
  Space ticks · Enter confirms · Esc cancels the turn
────────────────────────────────────────────────────────────────
  local · accept-edits · fan-out · work               context 0
",
    );
    assert_eq!(
        scene.keys("\ryellow 2\r12\r5"),
        [json!([["green"], ["red", "blue"], ["yellow 2"], ["12"], []])]
    );
}

#[test]
fn a_retry_drops_what_streamed_and_the_whole_reply_is_not_doubled() {
    let mut scene = Scene::new(50, 24);
    scene.events([
        json!({"type": "assistant.delta", "text": "Lost"}),
        json!({"type": "step.retrying", "reason": "the stream was cut", "delayMs": 500}),
        json!({"type": "assistant.delta", "text": "One.\n\nTwo.\nTh"}),
        json!({"type": "assistant.message", "text": "One.\n\nTwo.\nThree.", "toolCalls": []}),
    ]);
    scene.shows(
        "
! Trying again in 0.5 s: the stream was cut

● One.

  Two.
  Three.

⠋ Waiting for the model · 3 s · Esc cancels
──────────────────────────────────────────────────
› Enter queues, Alt+Enter steers
──────────────────────────────────────────────────
  local · accept-edits · work           context 0
",
    );
}
