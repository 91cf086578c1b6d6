//! Programs whose arguments are a small language. Only its plainest uses count as reading.

use super::reading::Reading;

const FIND_SWITCHES: &str = "! ( ) -a -and -depth -empty -executable -ls -not -o -or -print -print0 \
                             -prune -quit -readable -writable -xdev";
const FIND_TESTS: &str = "-group -iname -ipath -iregex -links -maxdepth -mindepth -mmin -mtime -name \
                          -newermt -path -perm -printf -regex -regextype -size -type -user -wholename";

/// Splits the arguments of `find` into its roots and its expression.
pub fn find_roots<'a, 'b>(words: &'a [&'b str]) -> (&'a [&'b str], &'a [&'b str]) {
    let is_root = |word: &&&str| !word.starts_with('-') && !matches!(**word, "!" | "(");
    words.split_at(words.iter().take_while(is_root).count())
}

/// Whether this word of an expression takes the next as its value.
pub fn is_find_test(word: &str) -> bool {
    word == "-newer" || FIND_TESTS.split(' ').any(|known| known == word)
}

pub fn find(words: &[&str]) -> Option<Reading> {
    let (roots, expression) = find_roots(words);
    let mut reading = Reading::of(roots);
    let mut expression = expression.iter();
    while let Some(&word) = expression.next() {
        let is_in = |list: &str| list.split(' ').any(|known| known == word);
        if word == "-newer" {
            reading.paths.push(expression.next()?.to_string());
        } else if is_in(FIND_TESTS) {
            expression.next()?;
        } else if !is_in(FIND_SWITCHES) {
            return None;
        }
    }
    Some(reading)
}

pub fn awk(words: &[&str]) -> Option<Reading> {
    match words {
        ["-F" | "-v", _, rest @ ..] => awk(rest),
        [separator, rest @ ..] if separator.starts_with("-F") => awk(rest),
        [program, files @ ..] if !program.starts_with('-') => {
            let reaches_out = ["system", "getline", "ARGV", "ENVIRON", "SYMTAB", "@", "\\\n"];
            // Before any `print`, these signs can only compare.
            let redirects =
                program.split_once("print").is_some_and(|(_, rest)| rest.contains(['>', '|']));
            let is_plain = !redirects && !reaches_out.iter().any(|word| program.contains(word));
            if is_plain { Some(Reading::of(files)) } else { None }
        }
        _ => None,
    }
}

/// Bash's `printf` sets a variable for `-v` and for `%n`.
pub fn is_plain_format(format: &str) -> bool {
    let is_modifier = |letter: char| !letter.is_ascii_alphabetic() || "hjlLtz".contains(letter);
    let sets = |directive: &str| directive.trim_start_matches(is_modifier).starts_with('n');
    let escapes_removed = format.replace("\\n", "N");
    !format.starts_with('-') && !escapes_removed.split('%').skip(1).any(sets)
}

pub fn is_plain_jq(filter: &str) -> bool {
    !["env", "ENV", "import", "include", "modulemeta"].iter().any(|word| filter.contains(word))
}

/// Whether a script only prints, deletes and substitutes.
pub fn is_plain_sed(script: &str) -> bool {
    // A bracket can hide a delimiter, and with it the end of a command.
    let is_ambiguous = script.contains('\n') || (script.contains('[') && script.contains(';'));
    !is_ambiguous && script.split(';').all(|command| is_plain_sed_command(command.trim()))
}

fn is_plain_sed_command(command: &str) -> bool {
    let is_line_address = |letter: char| letter.is_ascii_digit() || "$,+! ".contains(letter);
    let mut rest = command.trim_start_matches(is_line_address);
    if let Some(substitution) = rest.strip_prefix('s') {
        let Some(flags) = substitution_flags(substitution) else { return false };
        return flags.chars().all(|flag| flag.is_ascii_digit() || "gIip".contains(flag));
    }
    while let Some(pattern) = rest.strip_prefix('/') {
        let Some(after) = after_field(pattern, '/') else { return false };
        rest = after.trim_start_matches(is_line_address);
    }
    matches!(rest, "" | "p" | "d" | "q" | "=")
}

/// Gives the `g` of `/pattern/replacement/g`.
fn substitution_flags(substitution: &str) -> Option<&str> {
    let delimiter = substitution.chars().next()?;
    if !"/|#,:@".contains(delimiter) {
        return None;
    }
    let after_pattern = after_field(&substitution[1..], delimiter)?;
    after_field(after_pattern, delimiter)
}

/// Gives what follows the first delimiter that has no backslash before it.
fn after_field(text: &str, delimiter: char) -> Option<&str> {
    let mut letters = text.chars();
    loop {
        match letters.next()? {
            '\\' => {
                letters.next();
            }
            letter if letter == delimiter => return Some(letters.as_str()),
            _ => {}
        }
    }
}
