//! The names under which tools are offered: `<server>_<tool>`, made valid and unique.
//!
//! Permission rules go by these names. So a name never depends on which other servers are up, and
//! no server can take the name of a built-in tool or of another server's.

use std::collections::HashSet;

use cxagent_permission::COMPOUND_NAMES;
use sha2::{Digest, Sha256};

const MAX_NAME_BYTES: usize = 64;
const DIGEST_LENGTH: usize = 8;

/// Gives one name for each of a server's tools, in their order.
pub fn offered(server: &str, other_servers: &[String], tools: &[&str]) -> Vec<String> {
    let own = prefix(server);
    // A name that two servers could give belongs to the server with the longer prefix. If their
    // prefixes are equal, it belongs to the one whose name needed no replacement.
    let mut reserved = Vec::new();
    for other in other_servers {
        let other = prefix(other);
        if other.len() > own.len() || (other == own && !is_valid(server)) {
            reserved.push(other);
        }
    }
    let mut taken: HashSet<_> = tools.iter().map(|tool| format!("{own}{tool}")).collect();
    let mut names = Vec::new();
    for tool in tools {
        let plain = format!("{own}{}", valid(tool));
        let is_free = plain.len() <= MAX_NAME_BYTES
            && !COMPOUND_NAMES.contains(&plain.as_str())
            && !reserved.iter().any(|prefix| plain.starts_with(prefix))
            && (is_valid(tool) || taken.insert(plain.clone()));
        if is_free {
            names.push(plain);
        } else {
            names.push(with_digest(&plain, &format!("{server}\0{tool}")));
        }
    }
    names
}

pub fn prefix(server: &str) -> String {
    valid(server) + "_"
}

/// Ends a valid name with a digest of `original`, within the length that providers take.
pub fn with_digest(name: &str, original: &str) -> String {
    let room = MAX_NAME_BYTES - DIGEST_LENGTH - 1;
    let digest = format!("{:x}", Sha256::digest(original));
    format!("{name:.room$}_{digest:.DIGEST_LENGTH$}")
}

pub fn valid(name: &str) -> String {
    name.replace(|letter| !is_allowed(letter), "_")
}

fn is_valid(name: &str) -> bool {
    name.chars().all(is_allowed)
}

/// Whether every provider takes this as the name of a tool.
pub fn is_tool_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && is_valid(name)
}

fn is_allowed(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '-'
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, btree_set};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_is_plain_unless_something_stands_in_its_way() {
        type Names<'a> = &'a [&'a str];
        // A `#` stands for the digest.
        let cases: [(&str, Names, Names, Names); 7] = [
            ("git", &["github"], &["log", "hub_x"], &["git_log", "git_hub_x"]),
            ("my files", &[], &["read.text"], &["my_files_read_text"]),
            ("s", &[], &["a.b", "a_b"], &["s_a_b_#", "s_a_b"]),
            ("web", &[], &["fetch", "search"], &["web_fetch_#", "web_search"]),
            ("a", &["a_b"], &["b_c", "c"], &["a_b_c_#", "a_c"]),
            ("a_b", &["a", "a.b"], &["c"], &["a_b_c"]),
            ("a.b", &["a_b"], &["c"], &["a_b_c_#"]),
        ];
        for (server, other_servers, tools, expected) in cases {
            let other_servers: Vec<_> = other_servers.iter().map(ToString::to_string).collect();
            for (name, expected) in offered(server, &other_servers, tools).iter().zip(expected) {
                match expected.strip_suffix('#') {
                    Some(start) => assert_eq!(&name[..name.len() - DIGEST_LENGTH], start),
                    None => assert_eq!(name, expected),
                }
            }
        }
    }

    proptest! {
            #![proptest_config(ProptestConfig {
                rng_seed: proptest::test_runner::RngSeed::Fixed(1),
                failure_persistence: None,
                ..ProptestConfig::default()
            })]

            #[test]
            fn names_are_valid_and_unique_across_servers(
                servers in btree_map("[a_.é]{1,3}", btree_set("[a_.]{1,3}|a{62}[a.]{1,2}", 0..8), 1..6)
            ) {
                let mut seen = HashSet::new();
                for (server, tools) in &servers {
    let others: Vec<_> = servers.keys().filter(|name| *name != server).cloned().collect();
                    let tools: Vec<_> = tools.iter().map(String::as_str).collect();
                    for name in offered(server, &others, &tools) {
                        prop_assert!(is_valid(&name) && name.len() <= MAX_NAME_BYTES, "{name}");
                        prop_assert!(seen.insert(name));
                    }
                }
            }
        }
}
