//! Skills, custom commands, and the manual as a skill.

mod commands;
mod discovery;
mod docs;
mod loading;

use std::path::{Path, PathBuf};

use crate::support::*;

const OWN: &str = ".cxagent/skills";

fn write_skill(
    daemon: &Daemon,
    folder: impl AsRef<Path>,
    description: &str,
    body: &str,
) -> PathBuf {
    let text = format!("---\ndescription: {description}\n---\n{body}\n");
    daemon.write(folder.as_ref().join("SKILL.md"), text)
}

fn skill(name: &str) -> Reply {
    call("skill", json!({"name": name}))
}

/// Runs a turn in which the model calls the tool, and returns the result.
#[track_caller]
fn load(session: &Session, name: &str) -> String {
    session.daemon.model.script([skill(name), say("Done.")]);
    assert_eq!(session.run("Go on.")["outcome"], "completed");
    session.daemon.model.last_request().last_text()
}

fn link(daemon: &Daemon, path: &str, target: impl AsRef<Path>) {
    let path = daemon.workspace.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(target, path).unwrap();
}

fn fifo(daemon: &Daemon, path: &str) {
    let path = daemon.write(path, "");
    std::fs::remove_file(&path).unwrap();
    nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
}

/// A text with `\n` line ends, in the ways that editors save it.
fn as_saved(text: &str) -> [Vec<u8>; 6] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.into(),
        text.trim_end().into(),
        text.replacen('\n', " \r\n", 1).into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
    ]
}

#[test]
fn a_skill_a_command_and_the_config_work_however_they_are_saved() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    let config = std::fs::read_to_string(daemon.paths.config_file()).unwrap();
    let file = "---\nname: a\ndescription: >\n  Café\n  rules\n---\n\nOne é.\n\nTwo $ARGUMENTS.\n";
    let mut results = Vec::new();

    for (file, config) in as_saved(file).into_iter().zip(as_saved(&config)) {
        daemon.write(".cxagent/skills/a/SKILL.md", &file);
        daemon.write(".cxagent/commands/a.md", &file);
        daemon.write(daemon.paths.config_file(), config);
        assert_has(&daemon.call("config/get", json!({})), json!({"errors": [], "warnings": []}));
        let session = daemon.session();
        session.wait(session.command("/a words")["turnId"].text());
        let request = daemon.model.last_request();
        results.push([request.system(), request.last_text(), load(&session, "a")]);
    }

    let [system, prompt, text] = &results[0];
    assert_contains(system, "- a: Café rules\n");
    assert_eq!(prompt, "One é.\n\nTwo words.");
    assert_contains(text, "\n8\tOne é.\n9\t\n10\tTwo $ARGUMENTS.\n");
    for result in &results[1..] {
        assert_eq!(result, &results[0]);
    }
}
