//! What `cxagent` makes of arguments that name no command: `-p`, a prompt, or a misspelt command.

use std::ffi::OsString;

use anyhow::Result;

use crate::exit::Exit;

/// Turns `-p` into the command `run`, so that every flag of that works with it.
pub fn with_print_as_run(
    mut arguments: Vec<OsString>,
    definition: fn() -> clap::Command,
) -> Vec<OsString> {
    let is_print =
        |word: &OsString| ["-p", "--print", "-cp", "-pc"].iter().any(|flag| word == *flag);
    let mut flags = arguments.iter().take_while(|word| *word != "--");
    let Some(place @ 1..) = flags.position(is_print) else { return arguments };
    let before = definition().ignore_errors(true).try_get_matches_from(&arguments[..place]);
    if before.is_ok_and(|before| before.subcommand().is_none()) {
        let flag = arguments.remove(place);
        if flag == "-cp" || flag == "-pc" {
            arguments.insert(1, "--continue".into());
        }
        arguments.insert(1, "run".into());
    }
    arguments
}

/// Refuses the words that would otherwise start a session by mistake.
pub fn require_prompt(words: &[String], definition: &clap::Command) -> Result<()> {
    let Some(first) = words.first() else { return Ok(()) };
    let names = definition.get_subcommands().filter(|command| !command.is_hide_set());
    let names = names.map(clap::Command::get_name).chain(["help"]);
    let problem = match nearest(first, names) {
        Some(name) => format!(
            "there is no command `{first}`; did you mean `cxagent {name}`? \
             To send that word as a prompt, put `--` before it"
        ),
        None if words.len() > 1 => format!(
            "there is no command `{first:.50}`; `cxagent --help` lists them. \
             To send a prompt, put it in quotes"
        ),
        None => return Ok(()),
    };
    Err(Exit::Usage.because(problem))
}

/// The command of which a word is the start, or from which it is a slip or two away.
fn nearest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    if word.contains(char::is_whitespace) || word.starts_with('/') || word.len() < 2 {
        return None;
    }
    let word = word.to_lowercase();
    let slips = if word.len() > 5 { 2 } else { 1 };
    let distances = names.map(|name| (strsim::osa_distance(&word, name), name));
    let near = distances.filter(|(distance, name)| *distance <= slips || name.starts_with(&word));
    near.min_by_key(|(distance, _)| *distance).map(|(_, name)| name)
}
