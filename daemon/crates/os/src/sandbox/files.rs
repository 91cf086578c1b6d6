//! The Landlock half of the sandbox.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};

use super::rules::{Namespaces, Sandbox};

const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];
/// All that can be read in `/dev`, which also has the user's terminals, keyboard and disks.
/// `/dev/tty` leads only to the command's own terminal, if it was given one.
const READABLE_DEVICES: [&str; 4] = ["/dev/random", "/dev/urandom", "/dev/tty", "/dev/shm"];
/// A command with mounts of its own has these to itself.
const OWN_DEVICES: [&str; 4] = ["/dev/shm", "/dev/pts", "/dev/ptmx", "/dev/tty"];

pub fn restrict(sandbox: &Sandbox, abi: ABI) -> anyhow::Result<()> {
    ensure!(abi != ABI::Unsupported, "this kernel doesn't have it");
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    let scopes = Scope::from_all(abi);
    if !scopes.is_empty() {
        ruleset = ruleset.scope(scopes)?;
    }

    let mut hidden: Vec<_> = sandbox.hidden.iter().map(PathBuf::as_path).collect();
    if !sandbox.writable.iter().any(|folder| folder == Path::new("/dev")) {
        hidden.push(Path::new("/dev"));
    }
    let mut readable = without_hidden(Path::new("/"), &hidden);
    readable.extend_from_slice(&sandbox.readable);
    readable.extend(sandbox.stand_ins.iter().map(|(_, stand_in)| stand_in.clone()));
    for device in READABLE_DEVICES {
        readable.extend(without_hidden(Path::new(device), &hidden));
    }
    let mut writable: Vec<_> =
        sandbox.writable.iter().flat_map(|root| without_hidden(root, &hidden)).collect();
    if sandbox.namespaces != Namespaces::Daemons {
        writable.extend(OWN_DEVICES.map(PathBuf::from));
    }
    if io::stdin().is_terminal() {
        // Programs open their own terminal again, as `/dev/tty` or `/dev/stderr`.
        writable.extend(["/proc/self/fd/0", "/dev/tty"].map(PathBuf::from));
    }
    // A device node would give a way to the disk behind the rules.
    let write = AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let status = ruleset
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(writable, write))?
        .add_rules(path_beneath_rules(SINKS, write))?
        .restrict_self()?;
    ensure!(status.ruleset == RulesetStatus::FullyEnforced, "the kernel took only some rules");
    Ok(())
}

/// Finds the largest trees that cover `root` and leave out what is hidden, since Landlock can only
/// grant.
fn without_hidden(root: &Path, hidden: &[&Path]) -> Vec<PathBuf> {
    let hidden: Vec<_> = hidden.iter().copied().filter(|path| path.starts_with(root)).collect();
    if hidden.contains(&root) {
        return Vec::new();
    }
    if hidden.is_empty() {
        return vec![root.to_owned()];
    }
    // What can't be listed is not granted. Nor is a link, whose rule would apply to its target.
    let Ok(entries) = root.read_dir() else { return Vec::new() };
    let mut trees = Vec::new();
    for entry in entries.flatten() {
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            trees.extend(without_hidden(&entry.path(), &hidden));
        }
    }
    trees
}
