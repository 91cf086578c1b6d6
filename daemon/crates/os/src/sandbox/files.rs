//! The Landlock half of the sandbox.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::fs::{Mode, OFlags, openat};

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
    let mut rules = Rules { ruleset: ruleset.create()?, abi };
    rules.grant(["/"], AccessFs::ReadDir.into())?;

    let read = AccessFs::from_read(abi);
    for root in ["/"].into_iter().chain(READABLE_DEVICES) {
        rules.grant_around(Path::new(root), &hidden, read)?;
    }
    rules.grant(&sandbox.readable, read)?;
    rules.grant(sandbox.stand_ins.iter().map(|(_, stand_in)| stand_in), read)?;

    // A device node would give a way to the disk behind the rules.
    let write = AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    for root in &sandbox.writable {
        rules.grant_around(root, &hidden, write)?;
    }
    rules.grant(SINKS, write)?;
    if sandbox.namespaces != Namespaces::Daemons {
        rules.grant(OWN_DEVICES, write)?;
    }
    if io::stdin().is_terminal() {
        // Programs open their own terminal again, as `/dev/tty` or `/dev/stderr`.
        rules.grant(["/proc/self/fd/0", "/dev/tty"], write)?;
    }
    let status = rules.ruleset.restrict_self()?;
    ensure!(status.ruleset == RulesetStatus::FullyEnforced, "the kernel took only some rules");
    Ok(())
}

struct Rules {
    ruleset: RulesetCreated,
    abi: ABI,
}

impl Rules {
    /// Grants whole trees. One that can't be opened is skipped.
    fn grant(
        &mut self,
        trees: impl IntoIterator<Item: AsRef<Path>>,
        access: BitFlags<AccessFs>,
    ) -> Result<(), RulesetError> {
        (&mut self.ruleset).add_rules(path_beneath_rules(trees, access))?;
        Ok(())
    }

    /// Grants the largest trees that cover `root` and leave out what is hidden, since Landlock can
    /// only grant. There are often hundreds, so each is opened from its folder.
    fn grant_around(
        &mut self,
        root: &Path,
        hidden: &[&Path],
        access: BitFlags<AccessFs>,
    ) -> Result<(), RulesetError> {
        let hidden: Vec<_> = hidden.iter().copied().filter(|path| path.starts_with(root)).collect();
        if hidden.contains(&root) {
            return Ok(());
        }
        if hidden.is_empty() {
            return self.grant([root], access);
        }
        let depth = root.iter().count();
        let on_the_way: Vec<_> = hidden.iter().filter_map(|path| path.iter().nth(depth)).collect();
        // What can't be listed is not granted.
        let Ok(entries) = root.read_dir() else { return Ok(()) };
        let Ok(folder) = File::open(root) else { return Ok(()) };
        for entry in entries.flatten() {
            let name = entry.file_name();
            let (flags, access) = match entry.file_type() {
                // A link is not granted, since it may lead to what is hidden.
                Ok(kind) if kind.is_symlink() => continue,
                Ok(_) if on_the_way.contains(&name.as_os_str()) => {
                    self.grant_around(&entry.path(), &hidden, access)?;
                    continue;
                }
                Ok(kind) if kind.is_dir() => (OFlags::DIRECTORY, access),
                Ok(_) => (OFlags::empty(), access & AccessFs::from_file(self.abi)),
                Err(_) => continue,
            };
            let flags = flags | OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            if let Ok(tree) = openat(&folder, &name, flags, Mode::empty()) {
                (&mut self.ruleset).add_rule(PathBeneath::new(tree, access))?;
            }
        }
        Ok(())
    }
}
