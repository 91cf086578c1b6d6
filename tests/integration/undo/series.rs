//! Any series of edits, and then a rewind, gives the original bytes.

use fastrand::Rng;

use super::*;

const FILES: [&str; 6] = ["a", "b", "c", "sub/d", "new/e", "new/deep/f"];
const STARTS: [&[u8]; 5] = [b"", b"", b"\xEF\xBB\xBF", b"\xFF\xFEx\0\n\0", b"\0binary"];
const PIECES: [&[u8]; 7] = [b"x", b"y", b"\n", b"\r\n", b"\t", b"\xE9", "€".as_bytes()];

#[test]
fn a_rewind_gives_the_bytes_from_before_its_turn() {
    let daemon = Daemon::start();
    let mut restored = 0;
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        for name in &FILES[..4] {
            let start = STARTS[rng.usize(..STARTS.len())].to_vec();
            daemon.write(format!("{seed}/{name}"), [start, content(&mut rng)].concat());
        }
        let cwd = daemon.workspace.join(seed.to_string());
        let session = daemon.session_with(json!({"cwd": cwd, "trust": true}));
        let mut turns = Vec::new();
        for round in 0..8 {
            let before = snapshot(&cwd);
            let edits = (0..rng.usize(1..6)).fold(Reply::chat(), |reply, _| edit(reply, &mut rng));
            daemon.model.script([edits, say("Done.")]);
            turns.push((session.run("Edit.")["turnId"].clone(), before));

            if round == 7 || rng.u8(..3) == 0 {
                let first = if round == 7 { 0 } else { rng.usize(..turns.len()) };
                let (turn, expected) = turns.split_off(first).remove(0);
                let result = snapshot(&cwd);
                let request = json!({"turnId": turn, "conversation": rng.bool()});
                rewind(&session, request.clone());
                redo(&session);
                assert_eq!(snapshot(&cwd), result, "seed {seed}, round {round}");
                let rewound = rewind(&session, request);
                assert_eq!(snapshot(&cwd), expected, "seed {seed}, round {round}: {rewound}");
                restored += rewound["restored"].list().len();
            }
        }
    }
    assert!(restored > 30, "only {restored} files were restored");
}

fn content(rng: &mut Rng) -> Vec<u8> {
    (0..rng.usize(..12)).flat_map(|_| PIECES[rng.usize(..PIECES.len())]).copied().collect()
}

/// Some of these fail, and some change nothing.
fn edit(reply: Reply, rng: &mut Rng) -> Reply {
    let path = FILES[rng.usize(..FILES.len())];
    let text = String::from_utf8_lossy(&content(rng)).into_owned();
    if rng.bool() {
        let reply = reply.call("read_file", json!({"path": path}));
        return reply.call("write_file", json!({"path": path, "content": text}));
    }
    let pattern = rng.choice(["x", "y", "\n"]);
    let arguments = json!({"path": path, "pattern": pattern, "replacement": text, "all": true});
    reply.call("replace_in_file", arguments)
}
