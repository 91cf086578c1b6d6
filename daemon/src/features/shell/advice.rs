//! Tells the model about the sandbox, when a failure looks like its doing.

/// What programs print, in lower case, when the sandbox refuses them a file or a socket.
const SYMPTOMS: &[&str] = &[
    "permission denied",
    "operation not permitted",
    "read-only file system",
    "readonly database",
    "unable to open database",
    "cross-device link",
    "eacces",
    "eperm",
    "errno 13",
    "os error 13",
    "accessdenied",
    "not writable",
    "out of pty",
    // A name lookup needs a socket too.
    "resolve host",
    "resolve proxy",
    "resolve address",
    "dns error",
    "name resolution",
    "name or service not known",
    "unknownhost",
    "eai_again",
    "enotfound",
    "not connect",
    "n't connect",
    "failed to connect",
    "unable to connect",
    "network is unreachable",
    "connection refused",
    "econnrefused",
];

/// Gives the note for a sandboxed command that failed with this output, if the sandbox may be why.
pub fn sandbox_note(output: &str, can_ask_to_leave: bool) -> Option<String> {
    let output = output.to_ascii_lowercase();
    if !SYMPTOMS.iter().any(|symptom| output.contains(symptom)) {
        return None;
    }
    let remedy = if can_ask_to_leave {
        "you can ask again with outside_sandbox set to true"
    } else {
        "say so in your answer: outside_sandbox can't be approved here"
    };
    Some(format!(
        "[It ran in a sandbox, which limits writes and the network and hides credentials. \
         If that is why it failed, {remedy}.]"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_that_the_sandbox_can_cause_gets_the_note() {
        for (output, fits) in [
            ("", false),
            ("cat: a: No such file or directory", false),
            ("test result: FAILED. 1 passed; 1 failed", false),
            ("error[E0433]: failed to resolve: use of undeclared type", false),
            ("touch: cannot touch '../a': Permission denied", true),
            ("curl: (6) Could not resolve host: example.com", true),
            ("curl: (7) Failed to connect to 127.0.0.1 port 80", true),
            ("npm error code EAI_AGAIN", true),
        ] {
            assert_eq!(sandbox_note(output, true).is_some(), fits, "{output}");
        }
    }
}
