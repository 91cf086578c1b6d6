//! Tells whether a text seems to hold a secret. In doubt it does.

use std::path::Path;

use cxagent_os::names_a_credential;
use serde_json::Value;

const TOKEN_STARTS: [&str; 12] = [
    "sk-",
    "sk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
    "eyJ",
];
const MIN_TOKEN_CHARS: usize = 20;
const MIN_RANDOM_CHARS: usize = 16;
/// A name that ends so says something about a credential, and holds none.
const HARMLESS_ENDINGS: [&str; 7] = ["MODE", "TYPE", "METHOD", "FILE", "PATH", "DIR", "HEADER"];
const HARMLESS_VALUES: [&str; 8] = ["", "0", "1", "true", "false", "none", "bearer", "basic"];

/// Judges the value of a variable, a header or a flag.
pub fn is_secret(name: &str, value: &str) -> bool {
    (names_a_secret(name) && is_written_out(value)) || occur_in(value)
}

/// Judges a command line, a rule or an address.
pub fn occur_in(text: &str) -> bool {
    has_known_token(text) || has_login(text) || has_random_word(text) || has_named_secret(text)
}

pub fn occur_in_value(value: &Value) -> bool {
    match value {
        Value::String(text) => occur_in(text),
        Value::Array(items) => {
            // A flag and its value may be two items.
            let words: Vec<_> = items.iter().filter_map(Value::as_str).collect();
            occur_in(&words.join(" ")) || items.iter().any(occur_in_value)
        }
        Value::Object(fields) => fields.values().any(occur_in_value),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// This alone suits prose, which is full of examples such as `API_KEY=yours`.
pub fn has_known_token(text: &str) -> bool {
    words(text).any(|word| {
        word.len() >= MIN_TOKEN_CHARS
            && TOKEN_STARTS.iter().any(|start| word.starts_with(start))
            && word.contains(|letter: char| letter.is_ascii_digit())
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_".contains(letter))
}

fn names_a_secret(name: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    names_a_credential(name) && !HARMLESS_ENDINGS.iter().any(|ending| upper.ends_with(ending))
}

/// Whether a value is more than a reference to a variable, a file or a switch.
fn is_written_out(value: &str) -> bool {
    let is_file = value.starts_with("~/")
        || value.starts_with("./")
        || (value.starts_with('/') && (value.contains('.') || Path::new(value).exists()));
    let is_harmless = |word: &str| {
        let is_variable = match word.strip_prefix('$') {
            Some(rest) if rest.starts_with('{') => {
                rest.ends_with(":-}") || (rest.ends_with('}') && !rest.contains(":-"))
            }
            Some(rest) => rest.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_'),
            None => false,
        };
        is_variable || word == "*" || HARMLESS_VALUES.contains(&word.to_lowercase().as_str())
    };
    !is_file && !value.split_whitespace().all(is_harmless)
}

/// Finds the password in `postgres://me:word@host`.
fn has_login(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let address = rest.split_whitespace().next().unwrap_or_default();
        let login = address.rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
        login.is_some_and(|(user, password)| !user.contains('/') && is_written_out(password))
    })
}

/// Finds a long run of letters and digits, or a UUID. A hash that pins a version is no secret.
fn has_random_word(text: &str) -> bool {
    let is_pin =
        |word: &str| ["@", "sha256:"].iter().any(|start| text.contains(&format!("{start}{word}")));
    let is_random = |part: &str| {
        let digits = part.chars().filter(char::is_ascii_digit).count();
        part.len() >= MIN_RANDOM_CHARS && (2..part.len()).contains(&digits)
    };
    let is_uuid = |word: &str| word.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    words(text)
        .any(|word| (word.split(['-', '_']).any(is_random) || is_uuid(word)) && !is_pin(word))
}

/// Finds `TOKEN=a`, `"password": "a"`, `--api-key a`, `Authorization: Bearer a` and `-u me:a`.
fn has_named_secret(text: &str) -> bool {
    let spaced = text.replace(":-", "\0").replace('=', "= ").replace(':', ": ").replace('\0', ":-");
    let parts = spaced.split(|letter: char| letter.is_whitespace() || "\"'()&?,;".contains(letter));
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    parts.iter().enumerate().any(|(index, part)| {
        let value = match (*part, &parts[index + 1..]) {
            ("Bearer", [value, ..]) | ("Authorization:", ["Basic", value, ..]) => value,
            ("-u" | "--user", [user, value, ..]) if user.ends_with(':') => value,
            (_, [":", value, ..]) if names_a_secret(part) => value,
            (_, [value, ..])
                if is_label(part) && names_a_secret(part.trim_end_matches(['=', ':'])) =>
            {
                value
            }
            _ => return false,
        };
        // A hook may search for secrets with a pattern, or take one from a shell's variable.
        let is_code = value.contains(['|', '\\', '['])
            || (value.starts_with(['-', '$']) && !value.starts_with("${"));
        !is_code && is_written_out(value)
    })
}

/// Whether a value follows this word.
fn is_label(word: &str) -> bool {
    word.starts_with('-') || word.ends_with(['=', ':'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_in_a_line() {
        for line in [
            "run_shell(PGPASSWORD=plain psql *)",
            "curl -H 'Authorization: Bearer plain' a.example",
            "curl -u me:plain a.example",
            r#"curl -d '{"password": "plain"}'"#,
            "tool --api-key plain",
            "postgres://me:plain@db/app",
            "https://a.example/mcp?apiKey=plain",
            "https://a.example/hook/T0A1/x7Kq2Lm9Zp4Rt8Vw1Yb3",
            "TOKEN=${UNSET:-plain} tool",
        ] {
            assert!(occur_in(line), "{line}");
        }
    }

    #[test]
    fn a_reference_or_a_name_is_no_secret() {
        for line in [
            "run_shell(gh auth:*)",
            "run_shell(gh auth token *)",
            "read_file(**/*.key)",
            "grep -E 'password=|secret' && TOKEN=$(pass show a) tool",
            "read_file(~/.aws/credentials)",
            "curl -H \"Authorization: Bearer $API_TOKEN\" a.example",
            "postgres://me:${PASSWORD}@db/app",
            "tool --token-file token.txt --key ~/.ssh/id",
            "git+https://a.example/b@0123456789abcdef0123456789abcdef01234567",
        ] {
            assert!(!occur_in(line), "{line}");
        }
    }
}
