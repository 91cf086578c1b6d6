//! Finds what a command has planted for other programs to run, and moves it out of the project.
//!
//! A path that doesn't exist can't be made read-only, so this is found only afterwards.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cxagent_os::{Capture, Env, capture, make_private_dir};
use cxagent_permission::Inventory;
use serde::{Deserialize, Serialize};

/// The paths in a project that other programs obey, as they were before a command.
pub struct Baseline {
    /// Whether the whole project was known then, and not only its top level.
    pub is_whole: bool,
    /// Each has its target if it is a link.
    known: BTreeMap<PathBuf, Option<PathBuf>>,
    /// The paths that git's config names. They count once they exist.
    obeyed: Vec<PathBuf>,
    /// These folders are read-only, so what comes to light in them is old.
    ignored: Vec<PathBuf>,
    /// The files that a file tool was allowed to write since.
    allowed: Vec<PathBuf>,
}

/// A baseline on the disk. JSON can't hold every path as text.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredBaseline {
    is_whole: bool,
    known: Vec<(OsString, Option<OsString>)>,
    obeyed: Vec<OsString>,
    ignored: Vec<OsString>,
    allowed: Vec<OsString>,
}

pub struct Planted {
    pub path: PathBuf,
    /// The target of the link that it replaced.
    replaced: Option<PathBuf>,
}

impl Baseline {
    pub fn new(inventory: &Inventory, obeyed: Vec<PathBuf>) -> Self {
        let ignored = inventory.ignored.clone();
        let is_whole = inventory.is_whole;
        let mut baseline =
            Self { is_whole, known: BTreeMap::new(), obeyed, ignored, allowed: Vec::new() };
        baseline.accept(inventory);
        baseline
    }

    pub fn store(&self) -> StoredBaseline {
        let name = |path: &PathBuf| path.as_os_str().to_owned();
        let known = self.known.iter().map(|(path, target)| (name(path), target.as_ref().map(name)));
        StoredBaseline {
            is_whole: self.is_whole,
            known: known.collect(),
            obeyed: self.obeyed.iter().map(name).collect(),
            ignored: self.ignored.iter().map(name).collect(),
            allowed: self.allowed.iter().map(name).collect(),
        }
    }

    pub fn restore(stored: StoredBaseline) -> Self {
        let paths = |names: Vec<OsString>| names.into_iter().map(PathBuf::from).collect::<Vec<_>>();
        let mut known = BTreeMap::new();
        let ignored = paths(stored.ignored);
        for (path, target) in stored.known {
            known.insert(PathBuf::from(path), target.map(PathBuf::from));
        }
        let (obeyed, allowed) = (paths(stored.obeyed), paths(stored.allowed));
        Self { is_whole: stored.is_whole, known, obeyed, ignored, allowed }
    }

    /// A folder that a rule protected was known as a whole, and after a crash that rule may be gone.
    pub fn for_other_rules(mut self) -> Self {
        for (path, target) in &self.known {
            if target.is_none() {
                self.ignored.push(path.clone());
            }
        }
        self
    }

    pub fn knows(&self, path: &Path) -> bool {
        self.known.contains_key(path)
    }

    /// Takes all that is there now as known.
    pub fn accept(&mut self, inventory: &Inventory) {
        self.known = self.present(inventory);
    }

    pub fn allow(&mut self, files: &[PathBuf]) {
        self.allowed.extend_from_slice(files);
    }

    /// Takes this path as known if it stays, so that it is reported at most once.
    pub fn settle(&mut self, path: &Path) {
        if path.symlink_metadata().is_ok() {
            self.known.insert(path.to_owned(), path.read_link().ok());
        }
    }

    pub fn planted(&self, inventory: &Inventory) -> Vec<Planted> {
        let mut planted: Vec<Planted> = Vec::new();
        for (path, target) in self.present(inventory) {
            let known = self.known.get(&path);
            let is_innocent = known == Some(&target)
                || self.ignored.iter().any(|folder| path.starts_with(folder))
                || self.allowed.iter().any(|file| file.starts_with(&path));
            let goes_with_parent = planted.iter().any(|parent| path.starts_with(&parent.path));
            if !is_innocent && !goes_with_parent {
                planted.push(Planted { replaced: known.cloned().flatten(), path });
            }
        }
        planted
    }

    fn present(&self, inventory: &Inventory) -> BTreeMap<PathBuf, Option<PathBuf>> {
        let listed = inventory.protected.iter().chain(&inventory.repositories);
        let mut present = BTreeMap::new();
        for path in listed.chain(inventory.bare_heads()) {
            if path.symlink_metadata().is_ok() {
                present.insert(path.clone(), path.read_link().ok());
            }
        }
        for path in &self.obeyed {
            // A new link on the way to such a path brings it about too.
            for step in path.ancestors().filter(|step| step.is_symlink()) {
                present.insert(step.to_owned(), step.read_link().ok());
            }
            if let Ok(real) = path.canonicalize()
                && real == *path
            {
                present.insert(real, None);
            }
        }
        present
    }
}

impl Planted {
    /// Moves it to `destination`, and puts back the link that it replaced.
    pub async fn move_to(&self, destination: &Path) -> Result<()> {
        let (parent, name) =
            self.path.parent().zip(self.path.file_name()).context("no such path")?;
        // A job may still run, and could swap the parent for a link to the user's own settings.
        let folder = File::open(parent)?;
        let held = PathBuf::from(format!("/proc/{}/fd/{}", std::process::id(), folder.as_raw_fd()));
        ensure!(held.read_link()? == parent, "its folder has moved");
        let source = held.join(name);
        // The command may have taken away the rights that a move needs.
        let mode = folder.metadata()?.permissions();
        let is_locked = mode.mode() & 0o300 != 0o300;
        if is_locked {
            folder.set_permissions(fs::Permissions::from_mode(mode.mode() | 0o300))?;
        }
        make_private_dir(destination.parent().context("no such path")?)?;
        let moved = move_across_disks(&source, destination).await;
        if moved.is_ok()
            && let Some(target) = &self.replaced
        {
            symlink(target, &source)?;
        }
        if is_locked {
            folder.set_permissions(mode)?;
        }
        moved
    }
}

/// Gives a closed folder its owner's rights back, and says whether it lacked any.
pub fn reopen(folder: &Path) -> bool {
    let Ok(metadata) = folder.symlink_metadata() else { return false };
    let mode = metadata.permissions().mode();
    mode & 0o700 != 0o700
        && fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700)).is_ok()
}

async fn move_across_disks(source: &Path, destination: &Path) -> Result<()> {
    // A folder that moves must be writable itself. `chmod -R` follows no link below the top.
    let script = r#"[ -L "$1" ] || chmod -R u+rwX -- "$1"; exec mv -- "$1" "$2""#;
    let paths = [source, destination].map(|path| path.to_string_lossy().into_owned());
    let argv = [&["/bin/sh", "-c", script, "sh"].map(String::from)[..], &paths].concat();
    // The daemon's own `PATH` may start in a project, if it was started from there.
    let path = format!("/usr/bin:/bin:{}", std::env::var("PATH").unwrap_or_default());
    let ran = capture(&argv, Capture::new(Env::of_daemon().with("PATH", &path))).await?;
    ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr).trim());
    Ok(())
}
