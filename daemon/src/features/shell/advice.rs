//! Tells the model about the sandbox, when a failure looks like its doing.

use cxagent_os::sandbox::containment;
use cxagent_permission::Grant;

/// A way in which the sandbox makes a command fail.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    Write,
    Rename,
    Signal,
    Access,
    Lookup,
    Connection,
    Processes,
}

/// What programs print for each cause, in lower case. The more telling ones come first.
#[rustfmt::skip]
const SYMPTOMS: [(Cause, &[&str]); 7] = [
    (Cause::Write, &["read-only file system", "erofs", "readonly database", "not writable"]),
    (Cause::Rename, &["resource busy", "ebusy", "cross-device link", "exdev"]),
    (Cause::Signal, &["- operation not permitted", "pkill: killing pid", "kill eperm"]),
    (Cause::Access, &[
        "permission denied", "operation not permitted", "unable to open database", "eacces",
        "eperm", "errno 13", "os error 13", "accessdenied", "out of pty", "no new privileges",
    ]),
    (Cause::Lookup, &[
        "resolve host", "resolve proxy", "resolve address", "dns error", "name resolution",
        "name or service not known", "unknownhost", "eai_again", "enotfound",
        "network is unreachable", "enetunreach",
    ]),
    (Cause::Connection, &[
        "not connect", "cannot connect", "can't connect", "couldn't connect",
        "failed to connect", "unable to connect",
        "connection refused", "econnrefused",
    ]),
    (Cause::Processes, &["fork: retry", "cannot fork", "can't start new thread"]),
];

/// Gives the note for a sandboxed command with this output, if the sandbox may have got in its way.
pub fn sandbox_note(output: &str, has_failed: bool, grant: &Grant) -> Option<String> {
    let sandbox = grant.sandbox.as_ref()?;
    let cause = find_cause(output, has_failed)?;
    let has_own_network = sandbox.loopback && !sandbox.network && containment().is_ok();
    let explanation = match cause {
        Cause::Write | Cause::Access if sandbox.writable.is_empty() => {
            include_str!("prompts/sandbox_read_only.md")
        }
        Cause::Write => include_str!("prompts/sandbox_write.md"),
        Cause::Rename => include_str!("prompts/sandbox_rename.md"),
        Cause::Signal => include_str!("prompts/sandbox_signal.md"),
        Cause::Access => include_str!("prompts/sandbox_access.md"),
        Cause::Lookup | Cause::Connection if sandbox.network => return None,
        Cause::Lookup if has_own_network && grant.is_contained => {
            include_str!("prompts/sandbox_proxy.md")
        }
        Cause::Lookup | Cause::Connection if has_own_network => {
            include_str!("prompts/sandbox_loopback.md")
        }
        Cause::Lookup | Cause::Connection => "It ran in a sandbox, which has no network.",
        Cause::Processes => "It ran in a sandbox, which limits processes (sandbox.maxProcesses).",
    };
    let remedy = if grant.can_ask_to_leave {
        "you can ask again with outside_sandbox set to true"
    } else {
        "say so in your answer: outside_sandbox can't be approved here"
    };
    Some(format!(
        "[{} If that is why it failed and there is no other way, {remedy}.]",
        explanation.trim()
    ))
}

fn find_cause(output: &str, has_failed: bool) -> Option<Cause> {
    // A pipe into `tail` hides a failure. The kernel's own words at the end of a line show it.
    if !has_failed {
        let was_refused = output.lines().any(|line| line.ends_with(": Read-only file system"));
        return was_refused.then_some(Cause::Write);
    }
    let output = output.to_ascii_lowercase();
    let (cause, _) =
        SYMPTOMS.iter().find(|(_, symptoms)| symptoms.iter().any(|it| has_words(&output, it)))?;
    Some(*cause)
}

/// Python's `ModuleNotFoundError` has `enotfound` in it, so a symptom must start a word.
fn has_words(output: &str, symptom: &str) -> bool {
    let starts_word = |at: usize| !output[..at].ends_with(char::is_alphabetic);
    output.match_indices(symptom).any(|(at, _)| starts_word(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_that_the_sandbox_can_cause_gets_a_note() {
        for (output, cause) in [
            ("", None),
            ("cat: a: No such file or directory", None),
            ("test result: FAILED. 1 passed; 1 failed", None),
            ("error[E0433]: failed to resolve: use of undeclared type", None),
            ("ModuleNotFoundError: No module named 'a'", None),
            ("touch: cannot touch '../a': Read-only file system", Some(Cause::Write)),
            ("mv: cannot move 'a' to 'b': Device or resource busy", Some(Cause::Rename)),
            ("bash: kill: (7358) - Operation not permitted", Some(Cause::Signal)),
            ("cat: .env: Permission denied", Some(Cause::Access)),
            ("curl: (6) Could not resolve host: example.com", Some(Cause::Lookup)),
            ("npm error code EAI_AGAIN", Some(Cause::Lookup)),
            ("curl: (7) Failed to connect to 127.0.0.1 port 80", Some(Cause::Connection)),
        ] {
            assert_eq!(find_cause(output, true), cause, "{output}");
            assert_eq!(find_cause(output, false), cause.filter(|it| *it == Cause::Write));
        }
    }
}
