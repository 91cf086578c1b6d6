//! The history of prompts keeps nothing of a deleted session.

use super::*;

#[test]
fn deleting_a_session_takes_its_prompts_out_of_the_history() {
    let daemon = Daemon::start();
    let file = daemon.paths.state_dir.join("history.jsonl");
    let other = json!({"sessionId": "another", "text": "typed elsewhere"});
    daemon.write(&file, format!("\"an old secret\"\n\"an old one\"\n{other}\n"));
    daemon.model.script([say("One."), say("Two.")]);
    let session = session(&daemon);
    session.run("an old secret");
    let mut terminal = attach(&daemon);
    terminal.keys(UP).shows("typed elsewhere").keys(DOWN).send("a new secret").shows("Two.");
    terminal.keys("a secret draft").keys(CTRL_D);
    terminal.exits(0);
    assert_eq!(daemon.read(&file).matches("secret").count(), 3);

    session.call("session/delete", json!({}));

    assert_eq!(daemon.read(&file), format!("\"an old one\"\n{other}\n"));
}
