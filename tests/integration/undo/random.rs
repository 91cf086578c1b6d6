//! Random commands change a tree while the daemon is killed at random moments. Undo must give back
//! each earlier tree, and redo the result.
//!
//! `CXAGENT_KILLS` sets the number of turns and `CXAGENT_SEED` the seed, which fixes the commands
//! and the moments, but not how the daemon's threads interleave.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;

use super::*;

const NAMES: [&str; 5] = ["a", "b", "'c d'", "公共", "$'\\xff'"];
const TURNS_PER_DAEMON: u64 = 6;

/// Each path's type and mode, with the content of a file or the target of a link.
type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

#[test]
fn undo_gives_back_the_tree_and_redo_the_result_wherever_the_daemon_is_killed() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (turns, seed) =
        (setting("CXAGENT_KILLS", 2 * TURNS_PER_DAEMON), setting("CXAGENT_SEED", 1));
    println!("CXAGENT_KILLS={turns} CXAGENT_SEED={seed}");
    let mut random = Rng::with_seed(seed);
    let mut cut_short = 0;
    for _ in 0..turns.div_ceil(TURNS_PER_DAEMON) {
        let daemon = Daemon::start();
        daemon.model.respond(answer_with_the_prompts_lines);
        daemon.model.expect_rebuilds(usize::MAX);
        daemon.command("bash").args(["-c", &command(&mut random, 40)]).output().unwrap();
        let session = daemon.session();
        let mut turns = Vec::new();
        for _ in 0..TURNS_PER_DAEMON {
            let before = tree(&daemon.workspace);
            let ended = run_turn(&session, &mut random);
            if ended["outcome"] == "interrupted" && tree(&daemon.workspace) != before {
                cut_short += 1;
            }
            turns.push((ended["turnId"].clone(), before));
        }
        let result = tree(&daemon.workspace);
        for (turn_id, before) in turns.iter().rev() {
            let rewound = session.call("session/rewind", json!({"turnId": turn_id}));
            assert_same(&tree(&daemon.workspace), before, &rewound);
            let redone = session.call("session/redo", json!({}));
            assert_same(&tree(&daemon.workspace), &result, &redone);
        }
    }
    assert!(cut_short > 0, "the kills hit no work");
}

/// Runs three commands, and mostly kills the daemon a little after the start or the end of one.
fn run_turn(session: &Session, random: &mut Rng) -> Value {
    let mut events = session.watch();
    let commands: Vec<_> = (0..3).map(|_| command(random, 8)).collect();
    let turn_id = session.prompt(&commands.join("\n"));
    if random.u8(..4) > 0 {
        for _ in 0..random.usize(1..6) {
            events.until_match(|event| {
                let is_of_call =
                    event["type"] == "tool.started" || event["type"] == "tool.finished";
                is_of_call && event["turnId"] == turn_id
            });
        }
        // The pause only chooses the moment.
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        session.daemon.crash_and_restart();
    }
    session.wait(&turn_id)
}

fn answer_with_the_prompts_lines(request: &Request) -> Reply {
    if request.roles().last() == Some(&"tool") {
        return say("Done.");
    }
    let prompt = request.last_text();
    let lines: Vec<_> = prompt.lines().filter(|line| line.starts_with("exec ")).collect();
    let newest = &lines[lines.len() - 3..];
    newest
        .iter()
        .fold(Reply::chat(), |reply, line| reply.call("run_shell", json!({"command": line})))
}

/// Many of its steps fail, which is as good as any other. Links lead nowhere outside the tree.
fn command(random: &mut Rng, steps: usize) -> String {
    let mut command = "exec 2>/dev/null".to_owned();
    for _ in 0..steps {
        let (one, other, number) = (path(random), path(random), random.u32(..));
        let step = match random.u8(..13) {
            0 | 1 => format!("mkdir -p {one}; echo {number} >{one}/{}", NAMES[random.usize(..5)]),
            2 => format!("printf '\\0\\377\\r\\n{number}' >{one}"),
            3 => format!("echo {number} >>{one}"),
            4 => format!(": >{one}"),
            5 => format!("mkdir -p {one}"),
            6 | 7 => format!("mv -T {one} {other}"),
            8 => format!("rm -rf {one}"),
            9 => format!("cp -aT {one} {other}"),
            10 => format!("ln -sfT {} {one}", NAMES[random.usize(..5)]),
            11 => format!("chmod {:o} {one}", 0o700 | random.u32(..0o100)),
            _ => format!("find . -type f -exec sed -i s/1/{number}/ {{}} +"),
        };
        command = format!("{command}; {step}");
    }
    command
}

fn path(random: &mut Rng) -> String {
    let names: Vec<_> = (0..random.usize(1..3)).map(|_| NAMES[random.usize(..5)]).collect();
    names.join("/")
}

fn tree(folder: &Path) -> Tree {
    let mut all = Tree::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let metadata = path.symlink_metadata().unwrap();
        let mut content = Vec::new();
        if metadata.is_dir() {
            all.extend(tree(&path));
        } else if metadata.is_symlink() {
            content = fs::read_link(&path).unwrap().into_os_string().into_vec();
        } else {
            content = fs::read(&path).unwrap();
        }
        all.insert(path, (metadata.mode(), content));
    }
    all
}

#[track_caller]
fn assert_same(actual: &Tree, expected: &Tree, reply: &Value) {
    for path in actual.keys().chain(expected.keys()) {
        assert_eq!(actual.get(path), expected.get(path), "{path:?} after {reply}");
    }
}
