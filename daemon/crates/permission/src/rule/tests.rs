//! How rules are read, and what their patterns match.

use proptest::prelude::*;

use super::words::CommandPattern;
use super::{Pattern, Rule};

#[test]
fn rules_print_as_they_are_meant() {
    for (typed, printed) in [
        ("run_shell(git status *)", "run_shell(git status *)"),
        (" write_file ( docs/** ) ", "write_file(docs/**)"),
        ("run_shell(echo '(a)')", "run_shell(echo '(a)')"),
        ("web_fetch(https://docs.rs)", "web_fetch(https://docs.rs)"),
        ("context7_query", "context7_query"),
    ] {
        assert_eq!(typed.parse::<Rule>().unwrap().to_string(), printed);
    }
}

#[test]
fn a_malformed_rule_names_its_fault_and_the_right_form() {
    for (typed, fault) in [
        ("", "tool's name"),
        ("git status", "tool's name"),
        ("run_shell(ls", "`)`"),
        ("run_shell()", "empty"),
        ("run_shell(echo 'a)", "quote"),
        ("run_shell(make && make test)", "one command"),
        ("Bash(ls *)", "`Bash` is not a tool"),
        ("read_file(a[)", "unclosed"),
        ("web_fetch(docs.rs)", "such as https://docs.rs"),
        ("web_fetch(localhost:8080)", "such as https://docs.rs"),
        ("web_fetch(https://*.rs)", "wildcard"),
        ("http_request(https://docs.rs/tokio)", "whole origin, https://docs.rs"),
    ] {
        let error = typed.parse::<Rule>().unwrap_err().to_string();
        assert!(error.contains(fault) && error.contains("TOOL(PATTERN)"), "{typed}: {error}");
    }
}

#[test]
fn a_star_names_a_servers_tools_and_no_built_in_one() {
    for (rule, tool, expected) in [
        ("docs_*", "docs_search", true),
        ("docs_*", "docsearch_find", false),
        ("web_*", "web_fetch", false),
        ("*_*", "docs_search", true),
        ("*_*", "run_shell", false),
        ("*_*", "grep", false),
    ] {
        assert_eq!(rule.parse::<Rule>().unwrap().covers(tool), expected, "{rule} on {tool}");
    }
}

#[test]
fn command_patterns_match_whole_words() {
    for (pattern, command, expected) in [
        ("ls *", "ls", true),
        ("ls *", "ls -l src", true),
        ("ls *", "lsof", false),
        ("ls", "ls -l", false),
        ("git status *", "git push", false),
        ("git * --force *", "git push origin --force", true),
        ("git * --force *", "git push --force-with-lease", false),
        ("npm run test:*", "npm run test:unit", true),
        ("npm run test:*", "npm run test:unit extra", false),
        ("echo '*'", "echo a", false),
        ("echo '*'", "echo *", true),
        ("a * a", "a", false),
        ("*", "anything at all", true),
    ] {
        let words: Vec<_> = command.split(' ').collect();
        let matched = pattern.parse::<CommandPattern>().unwrap().matches(&words);
        assert_eq!(matched, expected, "{pattern} on {command}");
    }
}

#[test]
fn a_deny_pattern_also_matches_as_other_agents_read_it() {
    let home = std::env::home_dir().unwrap().display().to_string();
    for (pattern, command, expected) in [
        ("git push:*", "git push", true),
        ("git push:*", "git push origin main", true),
        ("git push:*", "git pushd", false),
        ("git push:*", "git status", false),
        ("curl:*", "curl example.com", true),
        ("npm run test:*", "npm run test:unit", true),
        ("npm run test:*", "npm run test:unit -- -u", true),
        ("npm run test:*", "npm run tests", false),
        ("git push*", "git push origin", true),
        ("*--force*", "git push --force origin", true),
        ("git push", "git push origin", false),
        ("git push :*", "git push origin", false),
        ("ls *", "lsof -i", false),
        ("rm -rf ~", &format!("rm -rf {home}"), true),
        ("rm -rf $HOME/*", &format!("rm -rf {home}/a {home}/b"), true),
        ("rm -rf ~", "rm -rf target", false),
    ] {
        let words: Vec<_> = command.split(' ').collect();
        let matched = pattern.parse::<CommandPattern>().unwrap().matches_widely(&words);
        assert_eq!(matched, expected, "{pattern} on {command}");
    }
}

#[test]
fn a_glob_that_is_too_large_is_refused() {
    let error =
        format!("read_file({}{})", "{a,b".repeat(99), "c}".repeat(99)).parse::<Rule>().unwrap_err();
    assert!(error.to_string().contains("too large"));
}

#[test]
fn a_pattern_that_can_never_match_names_its_flaw() {
    let flaw_of = |rule: &str| rule.parse::<Rule>().unwrap().flaw();
    for (rule, hint) in [
        ("run_shell('git push *')", "quotes"),
        ("run_shell(^git push.*)", "regular expression"),
        ("run_shell(--force)", "program"),
        ("run_shell(git\u{a0}push *)", "no-break space"),
        ("run_shell(curl, wget)", "a rule for each"),
        ("read_file($HOME/.ssh)", "`~/`"),
        ("read_file(${HOME}/.ssh)", "`~/`"),
        ("read_file(~ada/.ssh)", "`~/`"),
        ("read_file(.env, *.pem)", "a rule for each"),
        ("read_file(.env:*)", "only for commands"),
        ("read_file(!src)", "glob"),
        ("write_file(*/../a)", "`..`"),
        (r"write_file(src\main.rs)", "backslash"),
    ] {
        assert!(flaw_of(rule).is_some_and(|flaw| flaw.contains(hint)), "{rule}");
    }
    for rule in [
        "run_shell(git push:*)",
        "run_shell('/opt/My App/run')",
        "run_shell(* --force *)",
        "read_file(../other/**/)",
        "read_file({.env,*.pem})",
        "read_file($id.tsx)",
        "read_file(~$*.docx)",
        r"write_file(src/\[id].ts)",
    ] {
        assert_eq!(flaw_of(rule), None, "{rule}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_quoted_command_matches_only_itself(words in prop::collection::vec("[a*'\" \\\\;)\n]{0,4}", 1..4)) {
        let rule: Rule = format!("run_shell({})", CommandPattern::quote(&words)).parse().unwrap();
        let Pattern::Command(pattern) = rule.pattern() else { panic!("{rule:?}") };
        prop_assert!(pattern.matches(&words));
        let other: Vec<_> = words.iter().map(|word| word.replace('*', "b")).collect();
        prop_assert_eq!(pattern.matches(&other), other == words);
    }
}
