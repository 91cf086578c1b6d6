//! What `run` makes of stdin, and of a prompt that is a slash command.

use super::*;

#[test]
fn piped_input_is_attached_even_if_it_is_slow() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    daemon.write("a.diff", "+one\n+two\n");
    for script in [
        "cat a.diff | cxagent run 'review this'",
        "cxagent run 'review this' < a.diff",
        "(sleep 0.5; echo +one; sleep 4; echo +two) | cxagent run 'review this'",
    ] {
        daemon.model.expect_rebuild();
        shell(&daemon, script).exits(0);
        let text = daemon.model.last_request().last_text();
        assert_contains(text, "review this\n\n<attachment path=\"stdin\">\n+one\n+two\n");
    }
    assert_contains(shell(&daemon, "cxagent run go < <(yes)").exits(2).stderr, "--no-stdin");
}

#[test]
fn an_open_pipe_that_stays_silent_is_given_up_with_a_warning() {
    let daemon = Daemon::start();
    daemon.model.script([say("Done.")]);
    let mut run = daemon.spawn_cxagent(&["run", "go"]);

    run.until_stdout("Done.");

    assert_contains(run.finish().exits(0).stderr, "nothing came on stdin");
    assert_lacks(daemon.model.request(0).last_text(), "<attachment");
}

#[test]
fn no_stdin_leaves_a_loop_its_lines() {
    let daemon = Daemon::start();
    daemon.model.respond(|request| say(&request.texts("user")[0].replace("say ", "")));
    daemon.model.expect_rebuilds(1);

    let script = r#"seq 2 | while read n; do cxagent run -q --no-stdin "say $n"; done"#;

    assert_eq!(shell(&daemon, script).exits(0).stdout, "1\n2\n");
    daemon.cxagent(&["run", "--no-stdin"]).exits(2);
}

#[test]
fn a_custom_command_runs_with_the_flags_and_the_input_of_the_run() {
    let daemon = Daemon::start();
    daemon.write(".cxagent/commands/review.md", "Find the faults in $ARGUMENTS.");
    daemon.write("schema.json", r#"{"type": "object"}"#);
    daemon.model.script([write("a.txt"), write("b.txt"), say("{}")]);

    let flags = "--yes --deny 'write_file(b.txt)' --output-schema schema.json";
    let run = shell(&daemon, &format!("echo piped | cxagent run {flags} '/review a.rs'")).exits(0);

    assert_eq!(run.stdout, "{}\n");
    assert_contains(daemon.model.request(0).last_text(), "Find the faults in a.rs.");
    assert_contains(daemon.model.request(0).last_text(), "piped");
    assert_eq!(["a.txt", "b.txt"].map(|file| daemon.exists(file)), [true, false]);
}

#[test]
fn only_an_argument_that_names_a_command_is_one() {
    let daemon = Daemon::start();
    daemon.write(".cxagent/commands/broken.md", "---\nunclosed");
    daemon.model.respond(|_| say("Done."));

    assert_contains(daemon.cxagent(&["run", "/help"]).exits(0).stdout, "/undo");
    assert_contains(daemon.cxagent(&["run", "/broken"]).exits(2).stderr, "is skipped");
    assert!(daemon.model.requests().is_empty());

    for (script, sent) in
        [("cxagent run '/tmp is full'", "/tmp is full"), ("echo /help | cxagent run", "/help")]
    {
        daemon.model.expect_rebuild();
        assert_eq!(shell(&daemon, script).exits(0).stdout, "Done.\n");
        assert_contains(daemon.model.last_request().last_text(), sent);
    }
}

#[test]
fn the_calls_of_a_plugins_command_follow_the_flags_of_the_run() {
    let daemon = Daemon::start_with(json!({"experimental": {"luaPlugins": true}}));
    let lua = "cxagent.command { name = 'touch', description = 'd', handler = function(path, ctx)
        return ctx:call('write_file', { path = path, content = 'x' }).output end }";
    daemon.write(daemon.paths.config_dir.join("plugins/demo/init.lua"), lua);

    assert_contains(daemon.cxagent(&["run", "/touch a.txt"]).stdout, "nobody can be asked");
    daemon.cxagent(&["run", "--trust", "/touch b.txt"]).exits(0);
    let mut waiting = daemon.spawn_cxagent(&["run", "--no-stdin", "--on-ask", "wait", "/touch c"]);
    waiting.until_stderr("cxagent approve");
    waiting.signal(Signal::SIGINT);
    waiting.finish().exits(130);

    assert_eq!(["a.txt", "b.txt", "c"].map(|file| daemon.exists(file)), [false, true, false]);
    assert_eq!(daemon.cxagent(&["asks"]).exits(0).stdout, "");
}
