//! Calls and their answers, one pair a line. A later version may add to an answer.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use super::state::ROOT;
use crate::support::*;

/// The fields whose values a program acts on. Of the others, only the JSON type is promised.
const DECISIVE: &[&str] =
    &["type", "outcome", "status", "kind", "decision", "approvedBy", "origin", "name", "code"];

pub struct Transcript<'a> {
    pub daemon: &'a Daemon,
    lines: String,
}

impl<'a> Transcript<'a> {
    pub fn record(daemon: &'a Daemon, file: &Path, make_calls: fn(&mut Self)) {
        let mut transcript = Self { daemon, lines: String::new() };
        make_calls(&mut transcript);
        fs::write(file, transcript.lines.replace(root(daemon), ROOT)).unwrap();
    }

    /// Gives the result, or null after an error.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let answer = ask(self.daemon, method, &params);
        self.lines +=
            &format!("{}\n", json!({"method": method, "params": params, "answer": answer}));
        answer["result"].clone()
    }

    /// Makes the calls again, in a daemon that gives out other ids.
    pub fn replay(daemon: &Daemon, file: &Path) {
        Matcher::default().replay(daemon, file);
    }

    /// Makes the calls again, and wants every value as it was.
    pub fn replay_exactly(daemon: &Daemon, file: &Path) {
        Matcher { is_exact: true, ..Matcher::default() }.replay(daemon, file);
    }
}

fn root(daemon: &Daemon) -> &str {
    daemon.root.to_str().unwrap()
}

fn ask(daemon: &Daemon, method: &str, params: &Value) -> Value {
    if method == "session/subscribe" {
        let mut watch = daemon.connect().subscribe(method, params.clone());
        let stops = [json!("ask.opened"), json!("turn.ended")];
        watch.until_match(|event| stops.contains(&event["type"]));
        // How text is split into deltas is not promised.
        watch.seen.dedup_by(|a, b| a["type"] == b["type"] && a["type"].text().ends_with(".delta"));
        return json!({"result": watch.seen});
    }
    match daemon.connect().try_call(method, params.clone()) {
        Ok(mut result) => {
            // The figures are promised, but not how they are drawn.
            if method == "stats/get" {
                result["text"] = json!("");
            }
            json!({"result": result})
        }
        Err(error) => json!({"error": {"code": error.code, "message": error.message}}),
    }
}

#[derive(Default)]
struct Matcher {
    is_exact: bool,
    /// What each recorded id is now.
    ids: HashMap<String, String>,
}

impl Matcher {
    fn replay(mut self, daemon: &Daemon, file: &Path) {
        for line in fs::read_to_string(file).unwrap().replace(ROOT, root(daemon)).lines() {
            let Value::Object(mut recorded) = line.parse().unwrap() else { panic!("{line}") };
            for value in recorded["params"].as_object_mut().unwrap().values_mut() {
                if let Some(id) = value.as_str().and_then(|id| self.ids.get(id)) {
                    *value = json!(id);
                }
            }
            let answer = ask(daemon, recorded["method"].text(), &recorded["params"]);
            let is_kept = self.keeps("", &recorded["answer"], &answer);
            assert!(is_kept, "{} has\n{line}\nbut now the answer is\n{answer}", file.display());
        }
    }

    fn keeps(&mut self, key: &str, old: &Value, new: &Value) -> bool {
        match (old, new) {
            (Value::Object(old), Value::Object(_)) => {
                old.iter().all(|(key, old)| self.keeps(key, old, &new[key]))
            }
            (Value::Array(old), Value::Array(new)) => {
                let mut later = new.iter();
                old.iter().all(|old| later.any(|new| self.keeps(key, old, new)))
            }
            _ if self.is_exact || DECISIVE.contains(&key) => old == new,
            (Value::String(old), Value::String(new)) => {
                if key == "id" || key.ends_with("Id") {
                    self.ids.insert(old.clone(), new.clone());
                }
                true
            }
            (Value::Number(_), Value::Number(_)) => true,
            _ => old == new,
        }
    }
}
