//! What a project holds that a command must not read, change or add to.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

use super::build_output::{has_telling_name, is_build_output, is_in_cache};
use super::repository::is_git_dir;
use crate::boundary::PROTECTED;
use crate::path::real_path;

/// All paths are absolute.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// Whether the whole project was looked at. Otherwise only its top level is known.
    pub is_whole: bool,
    /// Denied paths and secret files.
    pub hidden: Vec<PathBuf>,
    /// Protected folders, and paths that a rule denies for writing.
    pub protected: Vec<PathBuf>,
    /// Every `.git`.
    pub repositories: Vec<PathBuf>,
    /// The files named `HEAD`, each of which may make its folder a bare repository.
    pub heads: Vec<PathBuf>,
    /// The files of which no copy is kept.
    pub uncopied: Vec<PathBuf>,
    /// The ignored folders that were there before the session.
    pub ignored: Vec<PathBuf>,
}

impl Inventory {
    /// Adds what lies directly in a folder that no index covers.
    pub fn look_into(&mut self, folder: &Path) {
        for name in PROTECTED.into_iter().chain(["HEAD"]) {
            let list = match name {
                ".git" => &mut self.repositories,
                "HEAD" => &mut self.heads,
                _ => &mut self.protected,
            };
            let path = folder.join(name);
            if path.symlink_metadata().is_ok() && !list.contains(&path) {
                list.push(path);
            }
        }
    }

    /// Adds an ignored folder, unless a build fills it. `is_own` says that the session made it,
    /// and `was_users` that it was an ordinary folder of the user's before it was ignored.
    pub fn add_ignored(&mut self, folder: PathBuf, is_own: bool, was_users: bool) {
        // A command could dress up any folder as a cache, and then add it to `.gitignore`.
        let is_made_again =
            if was_users { has_telling_name(&folder) } else { is_build_output(&folder) };
        if is_made_again {
            return;
        }
        self.look_into(&folder);
        if !is_own {
            self.ignored.push(folder);
        }
    }

    /// Opens what lies in a cache that ignores itself.
    pub fn leave_out_caches(&mut self, project: &Path) {
        self.ignored.retain(|folder| !is_in_cache(folder, project));
        self.uncopied.retain(|file| !is_in_cache(file, project));
    }

    /// Leaves out the paths that only a rule protects.
    pub fn leave_out_denied(&mut self) {
        self.protected.retain(|path| {
            let name = path.file_name().unwrap_or_default();
            PROTECTED.iter().any(|protected| name.eq_ignore_ascii_case(protected))
        });
    }

    /// Finds a folder that hides a guarded path from the daemon, and that a command could open.
    pub fn closed_folder(&self, project: &Path) -> Option<PathBuf> {
        // If the project itself is closed, nothing is listed.
        let top = [project.join(".git")];
        let guarded = [&top[..], &self.hidden, &self.protected, &self.repositories];
        let is_closed_off = |path: &&PathBuf| {
            path.metadata().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
        };
        let mut closed_off = guarded.into_iter().flatten().filter(is_closed_off);
        closed_off.find_map(|path| own_folder_above(&real_path(path).ok()?, project))
    }

    /// Lists the `HEAD` of each bare repository.
    pub fn bare_heads(&self) -> impl Iterator<Item = &PathBuf> {
        self.heads.iter().filter(|head| head.parent().is_some_and(is_git_dir))
    }
}

/// Gives the nearest folder above a path that can be seen, if it is the user's own in the project.
pub(super) fn own_folder_above(path: &Path, project: &Path) -> Option<PathBuf> {
    let mut above = path.ancestors().skip(1).take_while(|folder| folder.starts_with(project));
    let (folder, seen) =
        above.find_map(|folder| Some((folder, folder.symlink_metadata().ok()?)))?;
    (seen.uid() == geteuid().as_raw()).then(|| folder.to_owned())
}
