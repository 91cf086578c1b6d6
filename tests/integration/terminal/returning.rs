//! Going back to a session.

use super::*;

#[test]
fn attach_opens_the_session_that_a_person_worked_in() {
    let daemon = Daemon::start();
    daemon.model.script([say("For a person."), say("For a script."), say("For one run.")]);
    daemon.session().run("mine");
    daemon.cxagent(&["run", "--session", "nightly", "check"]).exits(0);
    daemon.cxagent(&["run", "once"]).exits(0);
    daemon.session();

    Terminal::open(&daemon, &["attach"]).shows("For a person.");
}

#[test]
fn attach_takes_a_script_s_session_rather_than_an_empty_one() {
    let daemon = Daemon::start();
    daemon.model.script([say("For one run.")]);
    daemon.cxagent(&["run", "once"]).exits(0);
    daemon.session();

    Terminal::open(&daemon, &["attach"]).shows("For one run.");
}

#[test]
fn resume_with_a_folder_moves_the_session() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.write("moved/a", "");

    Terminal::open(&daemon, &["--resume", "s", "--cwd", "moved"]).shows(IDLE);

    assert_eq!(session.get()["cwd"], json!(daemon.workspace.join("moved")));
}
