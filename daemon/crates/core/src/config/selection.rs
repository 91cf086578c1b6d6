//! Tool selections: lists of terms that narrow the tools on offer.
//!
//! A selection is judged for one name at a time, so it needs no list of the tools that exist.

use cxagent_permission::is_same_tool;

use super::section::Section;
use super::value;
use super::value::Checked;

const MAX_NAME_BYTES: usize = 64;

/// Whether a selection offers a tool, given whether the level outside it does.
pub fn offers(terms: &[String], tool: &str, outer_offers: bool) -> bool {
    // A selection of only `+name` and `-name` starts from what the outer level offers.
    let only_adjusts = !terms.is_empty() && terms.iter().all(|term| term.starts_with(['+', '-']));
    let mut is_offered = only_adjusts && outer_offers;
    let mut has_inherited = false;
    for term in terms {
        match term.as_str() {
            "all" => is_offered = true,
            "inherited" if has_inherited => {}
            "inherited" => {
                is_offered |= outer_offers;
                has_inherited = true;
            }
            term if !is_same_tool(term.strip_prefix(['+', '-']).unwrap_or(term), tool) => {}
            term if term.starts_with('+') => is_offered = true,
            term if term.starts_with('-') => is_offered = false,
            _ => is_offered |= outer_offers,
        }
    }
    is_offered
}

/// The error finishes a sentence about the selection.
pub fn check_term(term: &str) -> Checked<()> {
    let is_valid = match term.strip_prefix(['+', '-']) {
        Some("all" | "inherited") => false,
        Some(name) => is_name(name),
        None => is_name(term),
    };
    if is_valid {
        return Ok(());
    }
    let term = format!("{term:.80}");
    Err(format!("has the malformed term {term:?}; a term is name, -name, +name, inherited or all"))
}

/// Reads the key `tools`, without its malformed terms.
pub(super) fn read(section: &mut Section) -> Option<Vec<String>> {
    let mut terms = Vec::new();
    for item in section.get("tools", value::list)? {
        let Some(term) = item.as_str().map(str::trim) else {
            section.warn("tools", "has a term that is not a string. It is left out");
            continue;
        };
        match check_term(term) {
            Ok(()) => terms.push(term.to_owned()),
            Err(problem) => section.warn("tools", format!("{problem}. It is left out")),
        }
    }
    Some(terms)
}

/// Whether every provider takes this text as a tool's name.
pub fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&text.len())
        && !text.starts_with('-')
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is left of the tools a, b and ab after each level, the outermost first.
    fn offered(levels: &[&str]) -> String {
        let passes = |tool: &&str| {
            levels.iter().fold(true, |outer, level| {
                offers(&level.split_whitespace().map(String::from).collect::<Vec<_>>(), tool, outer)
            })
        };
        let names: Vec<_> = ["a", "b", "ab"].into_iter().filter(passes).collect();
        names.join(" ")
    }

    #[test]
    fn each_level_works_on_the_one_before() {
        for (levels, expected) in [
            (&[][..], "a b ab"),
            (&[""], ""),
            (&["b"], "b"),
            (&["ab a unknown"], "a ab"),
            (&["-b"], "a ab"),
            (&["-b +b"], "a b ab"),
            (&["+b -b"], "a ab"),
            (&["a -b"], "a"),
            (&["a -a"], ""),
            (&["-a a"], "a"),
            (&["inherited -a"], "b ab"),
            (&["-a inherited"], "a b ab"),
            (&["inherited -a inherited"], "b ab"),
            (&["all -a all"], "a b ab"),
            (&["a", "a b"], "a"),
            (&["a", "+b"], "a b"),
            (&["a", "ab +b"], "b"),
            (&["a", "inherited"], "a"),
            (&["a", "+b inherited"], "a b"),
            (&["a", "all -ab"], "a b"),
            (&["a", "all b"], "a b ab"),
            (&["", "inherited"], ""),
            (&["", "+b"], "b"),
            (&["-a", "-b", "+a", "inherited -ab"], "a"),
            (&["-a", "", "all", "a"], "a"),
        ] {
            assert_eq!(offered(levels), expected, "{levels:?}");
        }
    }

    #[test]
    fn a_term_is_a_name_with_at_most_one_sign() {
        for term in ["grep", "-grep", "+my-plugin_2", "all", "inherited"] {
            assert_eq!(check_term(term), Ok(()));
        }
        for term in ["", "-", "*grep", "--grep", "+-grep", "- grep", "a,b", "-all", "+inherited"] {
            assert!(check_term(term).is_err(), "{term:?}");
        }
    }
}
