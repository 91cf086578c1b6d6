//! The note that someone else has changed a file that the model read.

use super::*;

fn notes(daemon: &Daemon) -> Vec<String> {
    let text = daemon.model.last_request().texts("user").join("\n");
    let notes = text.split("another agent: ").skip(1);
    notes.map(|note| note.split(". Read").next().unwrap().to_owned()).collect()
}

fn read(session: &Session, path: &str) {
    output(session, "read_file", json!({"path": path}));
}

#[test]
fn the_model_is_told_once_until_it_reads_the_file_again() {
    let daemon = Daemon::start();
    let session = daemon.session();
    for name in ["edited", "gone", "touched"] {
        daemon.write(name, "one\n");
        read(&session, name);
    }
    daemon.write("edited", "two\n");
    daemon.write("touched", "one\n");
    daemon.write("unread", "two\n");
    std::fs::remove_file(daemon.workspace.join("gone")).unwrap();

    bash(&session, "true");
    daemon.write("edited", "three\n");
    read(&session, "edited");
    assert_eq!(notes(&daemon), ["edited, gone (deleted)"]);

    daemon.write("edited", "four\n");
    bash(&session, "true");
    assert_eq!(notes(&daemon), ["edited, gone (deleted)", "edited"]);
}

#[test]
fn a_change_to_a_large_file_is_noticed_too() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let long = "a line\n".repeat(20_000);
    for name in ["edited", "touched"] {
        daemon.write(name, &long);
        output(&session, "read_file", json!({"path": name, "limit": 1}));
    }
    daemon.write("edited", long.replace("a line", "b line"));
    daemon.write("touched", &long);

    bash(&session, "true");
    assert_eq!(notes(&daemon), ["edited"]);
}

#[test]
fn the_models_own_changes_are_no_news_and_hide_no_others() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"onAsk": "allow"}));
    for name in ["mine", "theirs"] {
        daemon.write(name, "one\n");
        read(&session, name);
    }
    output(&session, "write_file", json!({"path": "mine", "content": "two\n"}));
    let gate = Gate::default();
    daemon.model.script([shell("echo three > mine").after(&gate), say("Done.")]);
    let count = daemon.model.requests().len();
    let turn = session.prompt("Go on.");
    daemon.model.request(count);

    daemon.write("theirs", "two\n");
    gate.open();
    session.wait(&turn);

    assert_eq!(daemon.read("mine"), "three\n");
    assert_eq!(notes(&daemon), ["theirs"]);
}
