//! The guide's examples run, and the reference is that of the API.

use std::collections::BTreeSet;
use std::path::Path;

use super::*;

const GUIDE: &str = include_str!("../../../docs/plugins.md");
const API: &str = include_str!("../../../daemon/src/features/plugins/lua/api.lua");

/// A daemon with the files of one of the guide's plugins.
fn with_example(plugin: &str) -> Daemon {
    let daemon = start();
    let own = examples().filter(|(file, _)| Path::new(file).starts_with(plugin));
    own.for_each(|(file, lua)| install(&daemon, file, lua));
    daemon
}

/// Each with the file that its fence names.
fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
    let blocks = GUIDE.split("```").skip(1).step_by(2);
    let files = blocks.filter_map(|block| block.strip_prefix("lua")?.split_once('\n'));
    files.map(|(file, lua)| (file.trim(), lua))
}

fn reference() -> String {
    let mut page = String::new();
    for line in API.lines() {
        match line.strip_prefix("---") {
            Some(text) => page.extend([text.trim_start(), "\n"]),
            None if !page.is_empty() && !page.ends_with("\n\n") => page.push('\n'),
            None => {}
        }
    }
    page.trim_end().to_owned() + "\n"
}

#[test]
fn every_example_belongs_to_a_plugin_that_is_tested_here() {
    let plugins = examples().map(|(file, _)| file.split('/').next().unwrap());
    assert_eq!(BTreeSet::from_iter(plugins), ["explain", "guard", "markers"].into());
}

#[test]
fn the_tool_example_counts() {
    let daemon = with_example("markers");
    daemon.write("a.rs", "// FIXME: one\nfine\n// FIXME at 10:20:30\n");
    daemon.write("src/b.rs", "// FIXME\n");
    let session = daemon.session_with(json!({"tools": ["count_markers"]}));
    let count = |arguments| use_tool(&session, "count_markers", arguments)["output"].clone();

    assert_eq!(count(json!({"marker": "FIXME"})), r#"{"count":3,"marker":"FIXME"}"#);
    assert_eq!(count(json!({"marker": "FIXME", "path": "src"})), r#"{"count":1,"marker":"FIXME"}"#);
    assert_eq!(count(json!({"marker": "HACK"})), r#"{"count":0,"marker":"HACK"}"#);
    assert_contains(daemon.model.request(0).system(), "Call count_markers");
}

#[test]
fn the_command_example_prompts_with_a_files_commits() {
    let daemon = with_example("explain");
    daemon.write("it's $here.txt", "one\n");
    let commit =
        "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm Begin";
    let mut shell = daemon.command("sh");
    assert!(shell.args(["-c", commit]).current_dir(&daemon.workspace).status().unwrap().success());
    let session = daemon.session_with(json!({"trust": true, "onAsk": "deny"}));
    daemon.model.script([say("It began.")]);

    let output = session.command("/explain it's $here.txt");

    session.wait(output["turnId"].text());
    assert_contains(daemon.model.request(0).last_text(), " Begin");
    assert_contains(failure(&session, "/explain"), "name a file");
}

#[test]
fn the_hooks_example_guards_and_reports() {
    let daemon = with_example("guard");
    let session = daemon.session_with(json!({"edits": "always-ask"}));
    let write = |path| json!({"path": path, "content": "a"});
    let reply = call("write_file", write("Cargo.lock")).call("write_file", write("a.proto"));
    daemon.model.script([reply, say("Done.")]);

    let turn = session.prompt("Go.");
    session.answer(&session.watch().until("ask.opened"), "allow");
    session.wait(&turn);

    let results = daemon.model.request(1).texts("tool");
    assert_contains(&results[0], "Lock files are generated");
    assert_contains(&results[1], "Regenerate the bindings");
    assert_contains(daemon.log(), "waiting for");
    assert_eq!(notices(&session), "guard: completed after 1 call(s)");
}

#[test]
fn the_reference_is_generated_from_the_api() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/plugin-api.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, reference()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == reference();
    assert!(is_current, "run `UPDATE_DOCS=1 cargo test --test integration plugins::guide`");
}

#[test]
fn the_reference_names_exactly_the_functions_and_fields_that_a_plugin_meets() {
    let lua = "
        local seen = {}
        local function note(prefix, fields)
          for name in pairs(fields) do seen[prefix .. name] = true end
        end
        note('cxagent.', cxagent) note('cxagent.json.', cxagent.json) seen['cxagent.json'] = nil
        for _, name in ipairs {
          'session_start', 'prompt', 'turn_start', 'tool_before', 'permission', 'ask', 'tool_after',
          'stop', 'turn_end',
        } do
          cxagent.on(name, function(event, ctx)
            seen[name] = true
            note('', event) note('', ctx) note('ctx:', getmetatable(ctx).__index)
          end)
        end\n"
        .to_owned()
        + &command("seen", "return { data = seen }")
        + &command("fetch", "ctx:call('web_fetch', { url = argument })");
    let daemon = with_plugin(&lua);
    let session = daemon.session_with(json!({"edits": "always-ask", "deny": ["web_fetch"]}));
    session.command(&format!("/fetch {}", daemon.model.provider()["baseUrl"].text()));
    daemon.model.script([
        call("agent", json!({"description": "Look", "prompt": "Look."})),
        call("glob", json!({"pattern": "*"})).call("run_shell", json!({"command": "touch a"})),
        say("Seen."),
        Reply::error(400, "No."),
    ]);
    let turn = session.prompt("Go.");
    session.answer(&session.watch().until("ask.opened"), "deny");
    session.wait(&turn);

    let seen = session.command("/seen")["data"].clone();

    let reference = reference();
    let (registering, rest) = reference.split_once("## Events").unwrap();
    let headings =
        registering.lines().chain(rest.lines()).filter_map(|it| it.strip_prefix("### `"));
    let fields = rest.lines().filter_map(|line| line.strip_prefix("| `"));
    let named = headings.chain(fields).map(|text| text.split(['`', '(', '{']).next().unwrap());
    // This session is neither compacted nor closed.
    let named = named.filter(|name| !["compact_before", "session_end"].contains(name));
    let seen = seen.as_object().unwrap().keys().map(String::as_str);
    assert_eq!(BTreeSet::from_iter(named), BTreeSet::from_iter(seen));
}

#[test]
fn the_skill_is_the_guide_and_saves_the_reference_where_it_can_be_read() {
    let daemon = start();
    let load =
        |session: &Session| use_tool(session, "skill", json!({"name": "cxagent-plugin-dev"}));
    assert_eq!(load(&daemon.session())["isError"], true);
    daemon.configure(json!({"skills": {"builtin": {"pluginDev": true}}}));
    daemon.model.expect_rebuild();
    let session = daemon.session_with(json!({"onAsk": "deny"}));

    let loaded = load(&session)["output"].text().to_owned();

    assert_contains(&loaded, "does a loop never end?");
    assert_lacks(&loaded, "changed_files");
    let state = daemon.paths.state_dir.to_str().unwrap();
    let path = loaded.split_whitespace().find(|word| word.starts_with(state)).unwrap();
    let read = use_tool(&session, "read_file", json!({"path": path}));
    assert_contains(read["output"].text(), "changed_files");
}
