//! The command line, as `-h` shows it.

use std::collections::{BTreeMap, BTreeSet};

use super::Daemon;

/// The words of each subcommand, with its long flags. No words stand for the bare program.
pub fn subcommands(daemon: &Daemon) -> BTreeMap<Vec<String>, BTreeSet<String>> {
    let (mut unseen, mut seen) = (vec![Vec::<String>::new()], BTreeMap::new());
    while let Some(command) = unseen.pop() {
        let arguments: Vec<_> = command.iter().map(String::as_str).chain(["-h"]).collect();
        let help = daemon.cxagent(&arguments).exits(0).stdout;
        unseen.extend(subcommands_in(&help).map(|name| [&command[..], &[name.into()]].concat()));
        seen.insert(command, flags_in(&help));
    }
    assert!(seen.len() > 20, "only {} commands were found in the help", seen.len());
    seen
}

fn subcommands_in(help: &str) -> impl Iterator<Item = &str> {
    let rows = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = rows.map_while(|row| row.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name))
}

fn flags_in(help: &str) -> BTreeSet<String> {
    let rows = help.lines().map(str::trim_start).filter(|row| row.starts_with('-'));
    let flags =
        rows.filter_map(|row| row.split([' ', '[', '=']).take(2).find(|it| it.starts_with("--")));
    flags.map(String::from).collect()
}
