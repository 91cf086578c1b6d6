//! What needs no daemon: help, generated files, and mistakes in the arguments.

use super::*;

#[test]
fn bad_usage_names_its_cause_and_starts_nothing() {
    let daemon = Daemon::prepare();
    daemon.write("broken.json", "{");
    for (line, cause) in [
        ("cxagent run ' '", "the prompt is empty"),
        ("cxagent run < /dev/null", "the prompt is empty"),
        ("cxagent run < /dev/zero", "32 MiB"),
        ("cxagent run < /bin/sh", "stdin is binary"),
        ("cxagent run --file -", "only once"),
        ("cxagent run --file gone.txt hi", "can't read gone.txt"),
        ("cxagent run --file . hi", "Is a directory"),
        ("cxagent run --output-schema broken.json hi", "broken.json as JSON"),
        ("cxagent run --timeout 0 hi", "above zero"),
        ("cxagent run --edits sometimes hi", "always-ask, accept-edits, auto"),
        ("cxagent run --steer hi", "--session"),
        ("cxagent run --session a --resume b hi", "cannot be used with"),
        ("cxagent run --yes --on-ask deny hi", "cannot be used with"),
        ("cxagent rm \"$unset\"", "it is empty"),
        ("cxagent rpc session/list '[1]'", "must be an object"),
    ] {
        let refused = shell(&daemon, line).exits(2);
        assert_contains(refused.stderr, cause);
        assert_eq!((refused.stdout.as_str(), daemon.pid()), ("", None), "{line}");
    }
}

#[test]
fn help_completions_and_pages_describe_the_commands() {
    let daemon = Daemon::prepare();
    let help = daemon.cxagent(&["run", "--help"]).exits(0).stdout;
    assert!(help.starts_with("Run one turn"), "{help}");
    assert_contains(help, "Examples:");

    let complete = "source <(cxagent completions bash); COMP_WORDS=(cxagent run --on-ask d); \
        COMP_CWORD=3; _cxagent cxagent d --on-ask; echo \"${COMPREPLY[@]}\"";
    assert_eq!(shell(&daemon, complete).exits(0).stdout, "deny\n");

    assert_contains(daemon.cxagent(&["man"]).exits(0).stdout, ".TH cxagent 1");
    daemon.cxagent(&["man", "--dir", "man1"]).exits(0);
    assert_contains(daemon.read("man1/cxagent-daemon-stop.1"), "idle");
    assert_contains(daemon.read("man1/cxagent-run.1"), ".nf\nExamples:");
    assert_eq!(daemon.pid(), None);
}
