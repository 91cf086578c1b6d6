//! Compares the analysis of generated commands with what bash really does.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use cxagent_protocol::Variables;
use fastrand::Rng;

use super::script::{Part, Script};

/// No command that is made of these can do harm: they spell no program, and each `/` follows a
/// name.
const PLAIN: &[&str] = &[
    "a", "b", "x", "-x", "a.x", "d+/", "é", "'a b'", "\"a b\"", "''", "\"\"", "\\ ", "\\;", "\\\\",
    "'\\'", "\"\\\"\"", "\"\\a\"", "\"\\$\"", "'$a'", "\"'\"", "'*'", "\\*", "*", "?", "[ab]",
    "*.x", "{a,b}", "{}", "a=b", "2",
];
const ODD: &[&str] = &[
    " ", "\t", "\n", "\r", "\u{a0}", "\\\n", "\\", "'", "\"", "`", "$", "$a", "$(", "$'", "(", ")",
    "{", "}", "[", "]", ",", ".", "~", "#", "!", "=", ":", "-", "^", "%", "&", "|", ";", "<", ">",
    "<<", "<<<",
];
const JOINS: &[&str] = &[
    " ",
    " ",
    " ",
    " ",
    " ",
    " ",
    " ; a ",
    " && b ",
    " || a ",
    " | b ",
    "\na ",
    " & b ",
    " 2>&1 ",
    " > ",
    " >> ",
    " < a.x ",
    " # ",
    " ; cd d+ && a ",
    " ; (b x) ; a ",
    " <<x\nb\nx\na ",
];

/// With an empty `PATH`, this function stands in for every program.
const RECORDER: &str = r#"command_not_found_handle() { printf '%s\0' "$PWD" "$@" > "$CALLS/$BASHPID"; }
trap wait EXIT
"#;

#[test]
fn what_is_understood_is_what_bash_runs() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let cases = number("CXAGENT_TEST_CASES", 1500);
    let mut random = Rng::with_seed(number("CXAGENT_TEST_SEED", 1));
    let mut compared = 0;
    let mut faults = Vec::new();
    for line in (0..cases).map(|_| generate(&mut random)) {
        let folder = workspace();
        let dir = folder.path().canonicalize().unwrap().join("work");
        // The parser can run out of memory on an empty delimiter, and here it has no helper.
        if line.replace("<<x\n", "").replace("<<<", "").contains("<<") {
            continue;
        }
        let script = Script::parse(&line, &dir, &Variables::new());
        if script.unclear.is_none() && !script.substitutes {
            compared += 1;
            if let Some(fault) = difference(&line, &script, &dir) {
                faults.push(format!("{line:?}: {fault}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(compared > cases / 3, "only {compared} commands were understood");
}

fn generate(random: &mut Rng) -> String {
    let mut line = String::from(if random.u8(..5) == 0 { "" } else { "a " });
    for word in 0..random.usize(1..5) {
        if word > 0 {
            line += random.choice(JOINS).unwrap();
        }
        for _ in 0..random.usize(1..4) {
            let pieces = if random.u8(..4) == 0 { ODD } else { PLAIN };
            line += random.choice(pieces).unwrap();
        }
    }
    line
}

fn workspace() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for dir in ["calls", "work/d+"] {
        fs::create_dir_all(folder.path().join(dir)).unwrap();
    }
    for file in ["a", "a.x", "b b.x", ".x", "-x", "d+/b"] {
        fs::write(folder.path().join("work").join(file), "").unwrap();
    }
    folder
}

/// Runs the line, and names a call or a new file that the analysis didn't foresee.
fn difference(line: &str, script: &Script, dir: &Path) -> Option<String> {
    let before = files(dir);
    let calls = run_recorded(line, dir);
    let made = &files(dir) - &before;
    let is_written = |file: &&PathBuf| {
        let writes = |part: &Part| part.writes.iter().any(|name| part.dir.join(name) == **file);
        script.parts.iter().any(writes)
    };
    if let Some(file) = made.iter().find(|file| !is_written(file)) {
        return Some(format!("bash wrote {file:?}"));
    }
    // A glob is expanded as the folder is before the command starts.
    if !made.is_empty() && line.contains(['*', '?', '[']) {
        return None;
    }
    let is_foreseen = |call: &&Vec<String>| {
        script.parts.iter().any(|part| part.dir == Path::new(&call[0]) && part.argv == call[1..])
    };
    let call = calls.iter().find(|call| !is_foreseen(call))?;
    let foreseen: Vec<_> = script.parts.iter().map(|part| &part.argv).collect();
    Some(format!("bash ran {:?}, not {foreseen:?}", &call[1..]))
}

/// Runs the line in bash, and gives each call's folder followed by its words.
fn run_recorded(line: &str, dir: &Path) -> Vec<Vec<String>> {
    let calls = dir.with_file_name("calls");
    let mut bash = std::process::Command::new("/bin/bash");
    bash.args(["-c", &format!("{RECORDER}{line}")]).current_dir(dir).stdin(Stdio::null());
    bash.env_clear().env("LC_ALL", "C.UTF-8").env("HOME", dir).env("CALLS", &calls);
    bash.env("PATH", dir.with_file_name("nothing")).output().unwrap();
    let words =
        |file| fs::read_to_string(file).unwrap().split_terminator('\0').map(Into::into).collect();
    files(&calls).into_iter().map(words).collect()
}

fn files(dir: &Path) -> BTreeSet<PathBuf> {
    let walk = ignore::WalkBuilder::new(dir).standard_filters(false).build();
    walk.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()).collect()
}

#[test]
fn the_comparison_notices_a_wrong_analysis() {
    for (line, analysed) in [("a 'b c'", "a b c"), ("a; b", "a"), ("a > new", "a")] {
        let folder = workspace();
        let dir = folder.path().canonicalize().unwrap().join("work");
        let script = Script::parse(analysed, &dir, &Variables::new());
        assert!(difference(line, &script, &dir).is_some(), "{line}");
    }
}
