//! The manual, as the model, a person and a program read it.

use super::*;

#[test]
fn the_tool_gives_the_contents_a_page_a_section_and_a_search() {
    let daemon = Daemon::start();
    let session = daemon.session();

    for (name, shown, left_out) in [
        ("cxagent-docs", "cxagent-docs/skills (", "## Loading"),
        ("cxagent-docs/skills", "](cxagent-docs/context#changes-and-the-cache)", ".md#"),
        ("cxagent-docs/cli#run", "### Exit codes", "## Sessions"),
        ("cxagent-docs/CLI.md#Exit codes", "| 124 |", "## run"),
        ("cxagent-docs?SHELL timeout", "`shell.timeoutSeconds`", "not in the manual"),
        ("cxagent-docs/nonsense", "The pages are: getting-started, ", "#"),
        ("cxagent-docs/skills#nonsense", "#loading", "## Loading"),
    ] {
        let text = load(&session, name);
        assert_contains(&text, shown);
        assert_lacks(&text, left_out);
    }

    assert_eq!(session.get()["skills"], json!(["cxagent-docs"]));
    assert_contains(load(&session, "cxagent-docs/cli#exit-codes"), "already loaded");
}

#[test]
fn a_small_window_gets_whole_sections_and_the_addresses_of_the_rest() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"contextWindow": 8192}}}));

    let [contents, page] =
        ["", "/cli"].map(|it| load(&daemon.session(), &format!("cxagent-docs{it}")));

    assert!(contents.len() <= 4096 && page.len() <= 4096);
    assert_lacks(contents, daemon.paths.state_dir.to_str().unwrap());
    assert_contains(page.rsplit_once("[The rest is in: ").unwrap().1, "cxagent-docs/cli#asks");
}

#[test]
fn search_ranks_the_section_that_is_about_the_words_near_the_top() {
    let daemon = Daemon::start();
    for (query, address) in [
        ("exit codes", "cli#exit-codes"),
        ("custom commands", "commands#custom-commands"),
        ("compaction", "context#compaction"),
        ("shell timeout", "configuration#keys"),
        ("\"shell.timeoutSeconds\"?", "configuration#keys"),
        ("skills+discovery", "skills#where-skills-are-found"),
        ("systemd", "service#under-systemd"),
        ("--output-schema", "cli#run"),
    ] {
        let found = daemon.call("docs/search", json!({"query": query}));

        let best = each(found["hits"].list(), "address");
        let wanted = json!(format!("cxagent-docs/{address}"));
        assert!(best.list().iter().take(3).any(|it| *it == wanted), "{query}: {best:#}");
        assert_eq!(found["corrections"], json!([]), "{query}");
    }
    assert_eq!(daemon.call("docs/search", json!({"query": "the"}))["hits"].list().len(), 8);
}

#[test]
fn search_corrects_only_long_words_and_needs_them_all() {
    let daemon = Daemon::start();
    let search = |query: &str| daemon.call("docs/search", json!({"query": query}));

    let corrected = search("compcation summary");

    assert_eq!(corrected["corrections"], json!([{"word": "compcation", "to": ["compaction"]}]));
    assert_eq!(corrected["hits"], search("compaction summary")["hits"]);
    assert_contains(daemon.cxagent(&["docs", "?compcation"]).stdout, "used \"compaction\"");
    for query in ["tuol", "compaction zzqqzzqq", "日本語のことば"] {
        assert_eq!(search(query), json!({"hits": [], "corrections": []}), "{query}");
    }
    for (query, cause) in [(" ? ".into(), "Give a word"), ("word ".repeat(1000), "at most")] {
        assert_contains(daemon.refused("docs/search", json!({"query": query})).message, cause);
    }
}

#[test]
fn a_whole_question_gets_the_sections_that_have_some_of_its_words() {
    let daemon = Daemon::start();
    let printed = |query| daemon.cxagent(&["docs", query]).exits(0).stdout;

    let near = printed("?how many days are closed sessions kept, zzqqzzqq");

    assert!(near.starts_with("No section has all of these words. These have some:"), "{near}");
    assert_contains(near, "sessions.retentionDays");
    assert_eq!(printed("?zzqqzzqq"), "No section has all of these words. Try others.\n");
}

#[test]
fn people_can_read_it_while_the_skill_is_off() {
    let daemon = Daemon::start_with(json!({"skills": {"builtin": {"docs": false}}}));
    let session = daemon.session();

    assert_contains(load(&session, "cxagent-docs/skills"), "There are no skills.");

    assert_lacks(daemon.model.request(0).system().to_lowercase(), "skill");
    for (address, part) in
        [("", "#loading"), ("skills#loading", "## Loading"), ("exit codes", "cli#exit-codes")]
    {
        let printed = daemon.cxagent(&[vec!["docs"], address.split(' ').collect()].concat()).stdout;
        assert_contains(&printed, part);
        assert_eq!(session.command(&format!("/docs {address}"))["text"], printed.trim_end());
    }
    assert_contains(daemon.cxagent(&["docs", "nonsense"]).exits(2).stderr, "?nonsense");
}

#[test]
fn an_agents_own_command_may_read_it() {
    let daemon = Daemon::start();
    let command = format!("'{}' docs skills#limits", env!("CARGO_BIN_EXE_cxagent"));
    daemon.model.script([shell(&command), say("Done.")]);
    let settings = json!({"trust": true, "onAsk": "allow", "sandbox": {"mode": "off"}});

    daemon.session_with(settings).run("Read the manual.");

    assert_contains(daemon.model.last_request().last_text(), "## Limits");
}
