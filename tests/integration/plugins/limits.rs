//! A plugin that runs away ends alone, whatever it tries to catch.

use std::time::Duration;

use super::*;

const COUNT: &str = "count = (count or 0) + 1 return count";
const ENDLESS_MATCH: &str = "string.find(('a'):rep(200), ('a*'):rep(30) .. 'b')";

/// The runaway handler fails with `reason`, and takes only its own session's variables with it.
#[track_caller]
fn check(body: &str, reason: &str) {
    let daemon = with_plugin(&(command("run", body) + &command("count", COUNT)));
    let (session, other) = (daemon.session(), daemon.session());
    session.command("/count");
    other.command("/count");

    assert_contains(failure(&session, "/run"), reason);

    assert_eq!(session.command("/count")["text"], "1");
    assert_eq!(other.command("/count")["text"], "2");
}

#[test]
fn an_endless_loop_ends_under_pcall_and_in_a_coroutine() {
    let spin = "function() while true do pcall(function() while true do end end) end end";
    let body = format!("while true do coroutine.resume(coroutine.create({spin})) end");
    check(&body, "demo/init.lua:1: it took over 50000000 steps");
}

#[test]
fn deep_recursion_ends_under_pcall() {
    let body = "local function f() return 1 + f() end pcall(f) return 'caught'";
    check(body, "demo/init.lua:1: its calls are nested over 10000 deep");
}

#[test]
fn a_memory_bomb_ends_under_pcall() {
    check("pcall(string.rep, 'x', 1 << 30) return 'caught'", "over 256 MiB of memory");
}

#[test]
fn a_small_table_that_is_huge_as_json_ends() {
    let body = "local t = { ('x'):rep(1 << 20) } for _ = 1, 40 do t = { t, t } end \
        pcall(cxagent.json.encode, t) return 'caught'";
    check(body, "over 256 MiB of memory");
}

#[test]
fn a_huge_result_ends() {
    check("return ('x'):rep(17 << 20)", "more than 16 MiB");
}

#[test]
#[ignore = "slow: it computes for 10 s"]
fn a_string_function_in_a_finalizer_runs_out_of_time_while_others_go_on() {
    let body = format!(
        "print('begun') setmetatable({{}}, {{ __gc = function() pcall(function() {ENDLESS_MATCH} end) end }}) \
         collectgarbage() return 'caught'"
    );
    let daemon = with_plugin(&(command("run", &body) + &command("count", COUNT)));
    let (session, mut client) = (daemon.session(), daemon.connect());
    let request = client.send("session/command", session.params(json!({"line": "/run"})));
    eventually("it runs", || daemon.log().contains("begun"));
    let pid = *processes(&daemon).iter().max().unwrap();

    assert_eq!(daemon.session().command("/count")["text"], "1");

    // The limit is on CPU time, so on a loaded machine no deadline by the clock would do.
    while let Ok(stat) = std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        let ticks: u64 = stat.split(' ').nth(13).unwrap().parse().unwrap();
        assert!(ticks < 2000, "it has computed for 20 s");
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_contains(client.reply(request).unwrap_err().message, "it computed for over 10 s");
}

#[test]
fn a_cancel_does_not_wait_for_the_time_limit() {
    let daemon = with_plugin(&tool("spin", &format!("print('begun') {ENDLESS_MATCH}")));
    let session = daemon.session();
    daemon.model.script([call("spin", json!({}))]);
    session.prompt("Go.");
    eventually("it runs", || daemon.log().contains("begun"));

    session.cancel();

    assert_contains(session.events("tool.finished")[0]["output"].text(), "it was cancelled");
    eventually("its process is gone", || processes(&daemon).is_empty());
}

#[test]
fn endless_calls_and_a_tool_that_calls_itself_end() {
    let lua = command("flood", "while true do pcall(ctx.call, ctx, 'missing') end")
        + &tool("again", "return ctx:call('again').output");
    let daemon = with_plugin(&lua);
    let session = daemon.session();

    assert_contains(failure(&session, "/flood"), "over 1000 calls");
    assert_contains(use_tool(&session, "again", json!({}))["output"].text(), "nested over 8 deep");
}

#[test]
fn a_handler_that_waits_learns_that_its_process_was_ended() {
    let lua = hook("tool_before", "string.rep('x', 1 << 30)")
        + &command("look", "return ctx:call('glob', { pattern = '*' }).output");
    let daemon = with_plugin(&lua);

    assert_contains(failure(&daemon.session(), "/look"), "restarted while this handler waited");
}

#[test]
fn the_library_has_no_way_out() {
    let body = "local names = {} for name in pairs(argument == 'os' and os or _G) do \
        table.insert(names, name) end table.sort(names) return table.concat(names, ' ')";
    let daemon = with_plugin(&command("names", body));
    let session = daemon.session();

    assert_eq!(session.command("/names os")["text"], "clock date difftime time");
    assert_eq!(
        session.command("/names")["text"],
        "_G _VERSION assert collectgarbage coroutine cxagent error getmetatable ipairs math next \
         os pairs pcall print rawequal rawget rawlen rawset require select setmetatable string \
         table tonumber tostring type utf8 xpcall"
    );
}
