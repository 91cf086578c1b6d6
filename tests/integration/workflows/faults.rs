//! A bad script ends with its reason, and harms nothing else.

use super::*;

#[test]
fn a_script_that_does_not_compile_stays_listed_with_file_and_line() {
    let daemon = start();
    let session = daemon.session();
    let header = |fields| format!("let meta = #{{ description: \"\", {fields} }};");
    for (text, problem) in [
        (script("\nlet x = ;"), "demo.rhai:3: "),
        (script("log(unknown)"), "demo.rhai:2: Undefined variable"),
        (script(r#"eval("1")"#), "demo.rhai:2: "),
        (script(r#"import "other" as other;"#), "demo.rhai:2: "),
        (script(&"(".repeat(5000)), "demo.rhai:2: "),
        (String::new(), "demo.rhai:1: it must start with"),
        (header(r#"name: "de" + "mo""#), "literals only"),
        (header(r#"name: "other""#), "in meta: name must be"),
        (header(r#"name: "demo", agents: 1"#), "unknown field `agents`"),
        (header(r#"name: "demo", max_agents: 5000"#), "from 1 to 1024"),
    ] {
        write_personal(&daemon, "demo", &text);
        assert_contains(session.command("/workflows")["text"].text(), problem);
        assert_contains(
            session.refused("workflow/start", json!({"name": "demo"})).message,
            problem,
        );
    }
    assert_eq!(session.call("workflow/list", json!({}))["runs"], json!([]));
}

#[test]
fn limits_and_wrong_calls_end_a_script_that_tries_to_catch_them() {
    let daemon = start_echoing();
    let (session, bystander, gate) = (daemon.session(), daemon.session(), Gate::default());
    let turn = bystander.start_held("Meanwhile.", &gate);
    for (body, reason) in [
        ("loop { try { [1].map(|it| { loop {} }) } catch {} }", "does a loop never end?"),
        (r#"let text = "x"; loop { text += text; }"#, "MiB of memory"),
        ("deeper()", "nested over 64 deep"),
        (r#"let all = []; all.pad(129, #{ prompt: "a" }); parallel(all)"#, "the limit is 128"),
        (r#"loop { log("more"); }"#, "5000 times"),
        (r#"let text = ""; text.pad(2000000, "x"); complete(text)"#, "over 1 MiB"),
        (r#"scratch("../out", "")"#, "no plain file name"),
        (r#"agent(" ")"#, "demo.rhai:2: agent: the prompt is empty"),
        ("agent(1)", "give a text"),
        (r#"agent("a", #{ schema: #{} })"#, "unknown field `schema`"),
        (r#"agent("a", #{ type: "absent" })"#, "explore"),
        (r#"agent("a", #{ output_schema: #{ type: 1 } })"#, "JSON Schema"),
        (r#"parallel([#{ prompt: "a" }, "b"])"#, "a map such as"),
    ] {
        let run =
            run(&session, &format!("try {{ {body} }} catch {{}}\nfn deeper() {{ deeper() }}"));
        assert_eq!(run["status"], "failed", "{body}");
        assert_contains(run["error"].text(), reason);
    }
    gate.open();
    assert_eq!(bystander.wait(&turn)["outcome"], "completed");
    assert_eq!(daemon.model.requests().len(), 1);
}

#[test]
fn a_script_has_no_clock_and_cannot_sleep() {
    let daemon = start();
    let session = daemon.session();
    for body in ["timestamp()", "sleep(600)", "rand()"] {
        assert_contains(run(&session, body)["error"].text(), "demo.rhai:2: ");
    }
}

#[test]
fn a_start_that_cannot_work_is_refused() {
    let daemon = start_echoing();
    let session = daemon.session();
    let refusal = |params| {
        session.refused("workflow/start", patched(json!({"name": "demo"}), params)).message
    };
    assert_contains(refusal(json!({})), "there are: review-changes");
    write_demo(&daemon, r#"agent("hang")"#);
    assert_contains(refusal(json!({"args": "x".repeat(2 << 20)})), "over 1 MiB");
    assert_contains(refusal(json!({"overrides": {"provider": "absent"}})), "absent");
    (0..8).for_each(|_| _ = session.command("/workflows run demo"));
    assert_contains(refusal(json!({})), "8 workflows run");

    daemon.configure(json!({"experimental": {"workflows": false}}));

    assert_contains(refusal(json!({})), "experimental.workflows");
    assert_eq!(session.call("workflow/stop", json!({}))["status"], "stopped");
}
