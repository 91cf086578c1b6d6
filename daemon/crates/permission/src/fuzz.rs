//! What must hold for any input to this crate's parsers. The targets in `.fuzz/` call these.

use std::path::Path;

use cxagent_protocol::Variables;

use crate::command::{Script, here_text};
use crate::{CommandPattern, Domain, PathPattern, Rule};

/// A rule reads back as it is shown, and the rule made for a command or a path is about only that.
pub fn rule(text: &str) {
    for rule in Rule::parse_list(text).unwrap_or_default() {
        let again: Rule = rule.to_string().parse().expect("a shown rule is valid");
        assert_eq!((again.to_string(), again.flaw()), (rule.to_string(), rule.flaw()));
    }
    if let Ok(domain) = text.parse::<Domain>() {
        assert_eq!(domain.to_string().parse().ok(), Some(domain));
    }

    let mut words: Vec<_> = text.split(',').collect();
    let pattern: CommandPattern = CommandPattern::quote(&words).parse().expect("it is quoted");
    assert!(pattern.matches(&words) && pattern.matches_widely(&words));
    words.push("more");
    assert!(!pattern.matches(&words));

    let name = text.replace(['/', '\0'], "");
    let path = Path::new("/folder").join(format!("a{name}z"));
    let quoted = PathPattern::quote(&path).expect("it is text");
    if let Ok(pattern) = quoted.parse::<PathPattern>() {
        assert!(pattern.covers(&pattern.start, &path));
        assert!(!pattern.covers(&pattern.start, Path::new(&format!("/folder/a{name}zz"))));
    }
}

/// The gate sees quoted words, and a commit message in a here-document, as the text that they are.
/// No other shell is tried, since the shell's parser may crash, and runs in a helper for that reason.
pub fn command(text: &str) {
    let arguments_in = |line: &str| {
        let script = Script::parse(line, Path::new("/"), &Variables::new());
        let [part] = script.parts.as_slice() else { panic!("{script:?}") };
        part.argv[1..].to_vec()
    };
    let words: Vec<_> = text.split(',').collect();
    assert_eq!(arguments_in(&format!("cat {}", CommandPattern::quote(&words))), words);

    let line = format!("cat \"$(cat <<'END'\n{text}\nEND\n)\"");
    if here_text::inline(&line) != line && !text.contains("\nEND") {
        assert_eq!(arguments_in(&line), [text.trim_end_matches('\n')]);
    }
}

#[test]
fn the_checks_hold_for_usual_input() {
    for text in ["run_shell(git 'a b' *),read_file(**/*.{a,b})", "*.example.com:8080"] {
        rule(text);
    }
    command("Fix it's $(name)\n\nAnd a, b.\n");
}
