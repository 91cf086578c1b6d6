//! What a child's result names, and giving the child more to do.

use super::*;

fn follow_up(id: &str, prompt: &str) -> Reply {
    call("agent", json!({"resume": id, "prompt": prompt}))
}

fn write(path: &str) -> Reply {
    call("write_file", json!({"path": path, "content": "text\n"}))
}

#[test]
fn a_child_takes_a_follow_up_in_its_own_context_after_a_restart() {
    let daemon = Daemon::start();
    let parent = daemon.session();
    let first = json!({"description": "Write", "prompt": "Write a.txt", "context": "Be brief."});
    daemon.model.script([call("agent", first), write("a.txt"), say("Written."), say("Done.")]);
    parent.run("Go");
    let id = children(&parent).remove(0).id;
    assert_eq!(
        daemon.model.last_request().last_text(),
        format!("Status: completed.\nId: {id}\nChanged files: a.txt\n\nWritten.")
    );

    daemon.restart();
    daemon.model.script([follow_up(&id, "Now b.txt"), write("b.txt"), say("Too."), say("Done.")]);
    let ended = parent.run("More");

    let request = daemon.model.request(5);
    assert_eq!(request.texts("user"), ["Write a.txt", "Now b.txt"]);
    assert_contains(request.system(), "Be brief.");
    assert_eq!(
        daemon.model.last_request().last_text(),
        format!("Status: completed.\nId: {id}\nChanged files: b.txt\n\nToo.")
    );
    assert_eq!(ended["changedFiles"], json!([daemon.workspace.join("b.txt")]));
    assert_settled(&children(&parent)[1].log());
}

#[test]
fn a_follow_up_keeps_the_limits_of_the_type() {
    let daemon = Daemon::start();
    let parent = daemon.session_with(json!({"onAsk": "allow"}));
    daemon.model.script([delegate("explore", "Look"), say("Seen."), say("Done.")]);
    parent.run("Go");
    let child = children(&parent).remove(0);

    daemon.configure(json!({"agents": {"explore": {"readOnly": false}}}));
    daemon.model.script([
        call("agent", json!({"resume": child.id, "prompt": "Write", "type": "builder"})),
        follow_up(&child.id, "Write"),
        write("a.txt").call("run_shell", json!({"command": "touch a.txt"})),
        say("I can't."),
        say("Done."),
    ]);
    parent.run("More");

    assert_contains(&results(&parent)[1], "keeps its type explore");
    assert_eq!(results(&parent)[2], "Status: completed.\n\nI can't.");
    assert!(!daemon.exists("a.txt"));
}

#[test]
fn only_a_sessions_own_children_take_a_follow_up() {
    let daemon = Daemon::start();
    let owner = daemon.session();
    daemon.model.script([delegate("", "Look"), say("Seen."), say("Done.")]);
    owner.run("Go");
    let other = daemon.session();

    for id in [&children(&owner)[0].id, &owner.id, &other.id, "unknown"] {
        daemon.model.script([follow_up(id, "Tell me"), say("Done.")]);
        other.run("Ask it");
        assert_contains(results(&other).pop().unwrap(), "this session has started no sub-agent");
    }
}
