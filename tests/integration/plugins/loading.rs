//! Switching on, approving, loading and reloading.

use super::*;

#[test]
fn with_the_switch_off_a_plugin_leaves_no_trace() {
    let daemon = Daemon::start();
    daemon.model.script([say("One."), say("Two.")]);
    daemon.session().run("Hello.");
    let lua =
        "print('loaded') cxagent.hint('Mine')".to_owned() + &tool("a", "") + &command("b", "");
    install(&daemon, "demo/init.lua", &lua);
    let session = daemon.session();

    session.run("Hello.");

    for part in ["messages", "tools"] {
        assert_eq!(daemon.model.request(0).body[part], daemon.model.request(1).body[part]);
    }
    assert_contains(failure(&session, "/b"), "there is no command");
    assert_contains(daemon.cxagent(&["plugins", "reload"]).exits(2).stderr, "luaPlugins");
    assert_lacks(daemon.log(), "loaded");
}

#[test]
fn a_plugin_that_cannot_load_names_its_file_and_line() {
    let daemon = start();
    install(&daemon, "outside.lua", "return 1");
    install(&daemon, "demo/loop.lua", "return require('loop')");
    let with = |fields| format!("cxagent.tool {{ description = 'd', handler = print, {fields} }}");
    for (lua, expected) in [
        ("local = 1".into(), "<name> expected near '='"),
        ("error('no')".into(), "no"),
        ("io.open('x')".into(), "attempt to index a nil value (global 'io')"),
        ("require('os')".into(), "there is no module \"os\""),
        ("require('../outside')".into(), "there is no module"),
        (
            format!("require('{}/plugins/outside')", daemon.paths.config_dir.display()),
            "there is no",
        ),
        ("cxagent.on('start', print)".into(), "cxagent.on: start is no event"),
        ("cxagent.hint(('x'):rep(8001))".into(), "cxagent.hint: the hints have over 8000 bytes"),
        ("cxagent.json.decode('{')".into(), "cxagent.json.decode: this is not JSON"),
        (with("name = 'a b'"), "cxagent.tool: name must be"),
        (with("name = 'grep'"), "cxagent.tool: the name grep is built in"),
        (with("name = 'a', parameters = {}"), "cxagent.tool: parameters is no field"),
        (with("name = 'a'") + &with("name = 'a'"), "cxagent.tool: a is added twice"),
        (with("name = 'a', schema = {}"), "cxagent.tool: schema must have type"),
        (with("name = 'a', schema = { type = 'object', enum = 1 }"), "cxagent.tool: schema is no"),
    ] {
        install(&daemon, "demo/init.lua", &format!("\u{feff}-- A demo\r\n{lua}\r\n"));
        let problem = &listed(&daemon, "demo")["problem"];
        assert_contains(problem.text(), &format!("demo/init.lua:2: {expected}"));
    }
    for (lua, expected) in [("require('loop')", "requires itself"), ("\x1bLua", "binary chunk")] {
        install(&daemon, "demo/init.lua", lua);
        assert_contains(listed(&daemon, "demo")["problem"].text(), expected);
    }
    assert_contains(listed(&daemon, "outside.lua")["problem"].text(), "plugins/outside/init.lua");
}

#[test]
fn a_broken_plugin_warns_once_and_the_others_work() {
    let daemon = with_plugin(&(tool("half", "") + "error('no')"));
    install(&daemon, "first/init.lua", &tool("same", "return 'first'"));
    install(&daemon, "second/init.lua", &tool("same", "return 'second'"));
    let session = daemon.session();

    assert_eq!(use_tool(&session, "same", json!({}))["output"], "first");
    assert_contains(use_tool(&session, "half", json!({}))["output"].text(), "no such tool");

    assert_eq!(
        notices(&session),
        "Plugin demo is not loaded: demo/init.lua:2: no\n\
         Plugin second: same is left out, as another tool has that name."
    );
    assert_contains(daemon.cxagent(&["plugins", "reload"]).exits(1).stdout, "demo/init.lua:2: no");
}

#[test]
fn a_projects_plugin_runs_and_hides_a_personal_one_only_while_it_is_approved() {
    let daemon = with_plugin(&command("who", "return 'personal'"));
    let own = "-- Ours\nprint('ran')\n".to_owned() + &command("who", "return require('name')");
    daemon.write(".cxagent/plugins/demo/init.lua", own);
    daemon.write(".cxagent/plugins/demo/name.lua", "return 'project'");
    let session = daemon.session_with(json!({"trust": true, "onAsk": "allow"}));

    let unapproved = listed(&daemon, "demo");
    assert_has(&unapproved, json!({"approved": false, "description": "Ours", "commands": []}));
    assert_eq!(session.command("/who")["text"], "personal");
    use_tool(&session, "glob", json!({"pattern": "*"}));
    assert_contains(notices(&session), "/plugins approve demo");
    assert_lacks(daemon.log(), "\"ran\"");

    session.command(&format!("/plugins approve demo {}", unapproved["digest"].text()));
    assert_eq!(session.command("/who")["text"], "project");
    assert_contains(daemon.log(), "plugin demo: \"ran\"");

    daemon.write(".cxagent/plugins/demo/name.lua", "return 'edited' +");
    assert_eq!(session.command("/who")["text"], "personal");
    assert_contains(listed(&daemon, "demo")["problem"].text(), "demo/name.lua:1:");
}

#[test]
fn a_project_folder_that_cant_be_read_leaves_the_personal_guard_on() {
    let daemon = with_plugin(&hook("tool_before", "return 'not today'"));
    daemon.write(".cxagent/plugins", "A file, where a folder belongs.");
    let session = daemon.session();

    let finished = use_tool(&session, "glob", json!({"pattern": "*"}));

    assert_contains(finished["output"].text(), "not today");
    assert_contains(notices(&session), "No project plugin is loaded");
}

#[test]
fn variables_last_until_an_edit_or_a_reload() {
    let counter = |step| command("count", &format!("count = (count or 0) + {step} return count"));
    let daemon = with_plugin(&counter(1));
    let session = daemon.session();
    let count = || session.command("/count")["text"].clone();

    assert_eq!([count(), count()], ["1", "2"]);
    assert_contains(session.command("/plugins reload")["text"].text(), "/count");
    assert_eq!(count(), "1");
    install(&daemon, "demo/init.lua", &counter(10));
    assert_eq!([count(), count()], ["10", "20"]);
    eventually("only the newest process is left", || processes(&daemon).len() == 1);

    let pid = processes(&daemon)[0];
    daemon.kill();
    eventually("it has ended with the daemon", || !is_running(pid));
}

#[test]
fn hints_need_no_process_and_an_edit_of_them_keeps_the_prefix() {
    let daemon = with_plugin("cxagent.hint('Be brief.') cxagent.hint('Be kind.')");
    let session = daemon.session();
    daemon.model.script([say("One."), say("Two.")]);

    session.run("Hello.");
    install(&daemon, "demo/init.lua", "cxagent.hint('Be thorough.')");
    session.run("Again.");

    let request = daemon.model.request(1);
    assert_contains(request.system(), "From the plugin demo:\nBe brief.\nBe kind.");
    assert_contains(request.last_text(), "Be thorough.");
    eventually("no process is left", || processes(&daemon).is_empty());
}

#[test]
fn the_listings_say_what_a_plugin_adds() {
    let lua = tool("a", "") + &command("b", "") + &hook("ask", "") + "cxagent.hint('Mine')";
    let daemon = with_plugin(&format!("-- Does it all\n{lua}"));
    let adds = json!({"tools": ["a"], "commands": ["b"], "hooks": ["ask"], "hints": ["Mine"]});

    assert_has(&daemon.cxagent(&["plugins", "--json"]).exits(0).json()[0], adds);
    let slash = daemon.session().command("/plugins")["text"].text().to_owned();
    for shown in [slash, daemon.cxagent(&["plugins", "reload"]).exits(0).stdout] {
        assert_contains(&shown, "tool a, /b, on ask, hints");
        assert_contains(&shown, "Does it all");
    }
}

#[test]
fn json_survives_a_round_trip() {
    let body = "return cxagent.json.encode(cxagent.json.decode(argument))";
    let daemon = with_plugin(&command("again", body));
    let session = daemon.session();

    for json in [r#"{"a":[],"b":{},"c":[1,null,2.5,"é\n"],"d":9007199254740993}"#, "false", "null"]
    {
        assert_eq!(session.command(&format!("/again {json}"))["text"], json);
    }
}

#[test]
fn a_file_as_people_save_it_loads_as_a_clean_one() {
    let daemon = start();
    let clean = "-- Café\ncxagent.hint [[One\nTwo é]]\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();

    for bytes in [clean.into(), clean.replace('\n', "\r").into_bytes(), windows.into(), utf16] {
        daemon.write(daemon.paths.config_dir.join("plugins/demo/init.lua"), bytes);
        assert_has(
            &listed(&daemon, "demo"),
            json!({"description": "Café", "hints": ["One\nTwo é"]}),
        );
    }
}
