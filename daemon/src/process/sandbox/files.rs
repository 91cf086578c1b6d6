//! The Landlock half of the sandbox.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};

use super::Sandbox;

const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

pub fn restrict(sandbox: &Sandbox, abi: ABI) -> anyhow::Result<()> {
    ensure!(abi != ABI::Unsupported, "this kernel doesn't have it");
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    let scopes = Scope::from_all(abi);
    if !scopes.is_empty() {
        ruleset = ruleset.scope(scopes)?;
    }

    let mut readable = without_hidden(Path::new("/"), &sandbox.hidden);
    readable.extend_from_slice(&sandbox.readable);
    let writable = sandbox.writable.iter().flat_map(|root| without_hidden(root, &sandbox.hidden));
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

/// The largest trees that cover `root` and leave out what is hidden, since Landlock can only grant.
fn without_hidden(root: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if hidden.iter().any(|path| path == root) {
        return Vec::new();
    }
    if !hidden.iter().any(|path| path.starts_with(root)) {
        return vec![root.to_owned()];
    }
    // What can't be listed is not granted. Nor is a link, whose rule would apply to its target.
    let entries = root.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .flat_map(|entry| without_hidden(&entry.path(), hidden))
        .collect()
}
