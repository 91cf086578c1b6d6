//! Who descends from whom, as `/proc` tells it.

use std::collections::{BTreeSet, HashMap};
use std::{fs, io};

use parking_lot::Mutex;

/// The supervisors of the programs that act for an agent.
static COMMANDS: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());

/// Whether this peer of the socket was started by an agent, directly or not.
///
/// A peer that has exited can't be traced, so it counts while any command lives. Pid 0 stands for
/// a process outside the daemon's pid namespace, where no child can go.
pub fn descends_from_command(pid: i32) -> bool {
    let commands = COMMANDS.lock().clone();
    pid != 0 && !commands.is_empty() && descends_from(pid, &commands, parent_of)
}

fn descends_from(
    pid: i32,
    roots: &BTreeSet<i32>,
    mut parent_of: impl FnMut(i32) -> Option<i32>,
) -> bool {
    let mut ancestor = pid;
    let mut unreadable = None;
    while ancestor > 1 && !roots.contains(&ancestor) {
        ancestor = match parent_of(ancestor) {
            Some(parent) => parent,
            None if ancestor == pid => return true,
            // An ancestor that is unreadable twice lives but is hidden, as another user's can be.
            None if unreadable == Some(ancestor) => return false,
            // The ancestor has just exited and its children have a new parent, so start again.
            None => {
                unreadable = Some(ancestor);
                pid
            }
        };
    }
    ancestor > 1
}

/// Marks a supervisor's tree as a command for as long as this value lives.
pub(super) struct CommandMark(i32);

impl CommandMark {
    pub fn new(supervisor: i32) -> Self {
        COMMANDS.lock().insert(supervisor);
        Self(supervisor)
    }
}

impl Drop for CommandMark {
    fn drop(&mut self) {
        COMMANDS.lock().remove(&self.0);
    }
}

/// Lists all processes below `root`, parents first.
pub(super) fn descendants(root: i32) -> io::Result<Vec<i32>> {
    let mut children = HashMap::<i32, Vec<i32>>::new();
    for entry in fs::read_dir("/proc")?.flatten() {
        if let Ok(pid) = entry.file_name().to_string_lossy().parse()
            && let Some(parent) = parent_of(pid)
        {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found = Vec::new();
    let mut pending = vec![root];
    while let Some(parent) = pending.pop() {
        let below = children.remove(&parent).unwrap_or_default();
        found.extend(&below);
        pending.extend(below);
    }
    Ok(found)
}

fn parent_of(pid: i32) -> Option<i32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The line is `pid (name) state parent …`, and a process can put anything in its name.
    let stat = String::from_utf8_lossy(&stat);
    let (_, fields) = stat.rsplit_once(')')?;
    fields.split_whitespace().nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traces_a_peer_to_a_supervisor() {
        // Each case lists the answers that `/proc` gives, in order. The supervisor is 10.
        let cases: [(&str, &[Option<i32>], bool); 6] = [
            ("a grandchild", &[Some(20), Some(10)], true),
            ("a stranger", &[Some(20), Some(1)], false),
            ("a peer that has exited", &[None], true),
            ("an orphan that the supervisor adopts", &[Some(20), None, Some(10)], true),
            ("an orphan that init adopts", &[Some(20), None, Some(1)], false),
            ("a hidden ancestor", &[Some(20), None, Some(20), None], false),
        ];
        for (name, answers, expected) in cases {
            let mut answers = answers.iter();
            let found = descends_from(30, &BTreeSet::from([10]), |_| *answers.next().unwrap());
            assert_eq!(found, expected, "{name}");
        }
    }
}
