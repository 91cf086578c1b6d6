//! What a sandboxed command may neither read nor change, also inside the project.

mod blank;
mod build_output;
mod git_access;
mod inventory;
mod nearby;
mod repository;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use cxagent_os::Env;
use cxagent_os::sandbox::Sandbox;
use tokio::task::spawn_blocking;

pub use self::blank::is_blank_repository;
pub use self::git_access::{GitAccess, GitUse};
pub use self::inventory::Inventory;
use self::inventory::own_folder_above;
pub use self::repository::{Repository, is_git_dir};
use crate::boundary::Boundary;
use crate::path::real_path_and_links;
use crate::rule::{READ_FILE, WRITE_FILE};

/// The gate's terms for one command, which become paths once the project has been looked at.
#[derive(Clone)]
pub struct Protection {
    pub(crate) boundary: Arc<Boundary>,
    /// An approval for a command covers the secret files too, but only outside `contained`.
    pub(crate) hides_secrets: bool,
    /// The secret files that the command names.
    pub(crate) named_secrets: Vec<PathBuf>,
    /// The protected paths that the command was approved to write.
    pub(crate) approved: Vec<PathBuf>,
    pub(crate) git: Option<GitUse>,
    /// Whether a command that only reads may still run the project's code.
    pub loads_code: bool,
}

/// What the runner of a command needs to know besides its sandbox.
#[derive(Default)]
pub struct Applied {
    /// The paths that git would run or obey, whether they exist or not.
    pub obeyed: Vec<PathBuf>,
    pub git_access: Option<GitAccess>,
}

impl Protection {
    /// Adds the read-only, masked and pinned paths to a sandbox.
    pub async fn apply(
        &self,
        sandbox: &mut Sandbox,
        inventory: &Inventory,
        env: &Env,
    ) -> Result<Applied> {
        if let Some(folder) = inventory.closed_folder(self.boundary.project()) {
            bail!(
                "the folder {} is closed, so what is in it can't be guarded. The user must give \
                 it its rights back, with `chmod u+rwx`",
                folder.display()
            );
        }
        let env = &self.boundary.safe_env(env);
        let mut repositories = Vec::new();
        for root in inventory.repositories.iter().filter_map(|entry| entry.parent()) {
            repositories.push(Repository::at(root, env).await?);
        }
        let ordinary = spawn_blocking({
            let (this, inventory, mut sandbox) = (self.clone(), inventory.clone(), sandbox.clone());
            let repositories = repositories.clone();
            move || -> Result<Sandbox> {
                let (mut masked, mut links) = this.masked(&inventory, &repositories)?;
                links.retain(|link| is_below_writable(&sandbox, link));
                sandbox.read_only.extend(links);
                // A credential store is hidden already, and may get a stand-in without its logins.
                masked.retain(|path| !sandbox.hidden.iter().any(|hidden| path.starts_with(hidden)));
                sandbox.masked.extend(masked);
                sandbox.read_only.extend(this.read_only(&inventory, &repositories, &sandbox));
                pin(&mut sandbox);
                Ok(sandbox)
            }
        });
        *sandbox = ordinary.await??;
        let mut git_access = None;
        if let Some(git) = &self.git {
            git_access = git.open(sandbox, &repositories, env).await?;
        }
        let obeyed = repositories.into_iter().flat_map(|repository| repository.obeyed);
        let obeyed = obeyed.filter(|path| is_below_writable(sandbox, path)).collect();
        Ok(Applied { obeyed, git_access })
    }

    /// Gives the paths to mask, and the links that lead to them.
    fn masked(
        &self,
        inventory: &Inventory,
        repositories: &[Repository],
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let boundary = &self.boundary;
        let mut found = inventory.hidden.clone();
        found.extend_from_slice(&self.named_secrets);
        found.extend(boundary.denied_starts(READ_FILE));
        for root in self.unindexed_folders(inventory, repositories) {
            found.extend(nearby::search(&root, boundary));
        }
        let (mut masked, mut links) = (Vec::new(), Vec::new());
        for (position, path) in found.into_iter().enumerate() {
            // A link's name may be what makes it denied or secret, and its target is what is read.
            let Ok((real, on_the_way)) = real_path_and_links(&path) else { continue };
            let is_indexed = position < inventory.hidden.len();
            ensure!(
                !is_indexed || is_resolved(&real, boundary.project()),
                "a job keeps changing the way to {}",
                path.display()
            );
            let is_denied = boundary.path_denial(READ_FILE, &path).is_some();
            let is_withheld = self.hides_secrets
                && boundary.withholds(READ_FILE, &path)
                && !boundary.allows(READ_FILE, &real)
                && !boundary.is_opened(&real);
            if (is_denied || is_withheld)
                && may_exist(&real)
                && !boundary.project().starts_with(&real)
            {
                masked.push(real);
                links.extend(on_the_way);
            }
        }
        links.sort();
        links.dedup();
        Ok((topmost(masked), links))
    }

    /// Lists the folders beside the index in which a denied or secret file is likely.
    fn unindexed_folders(
        &self,
        inventory: &Inventory,
        repositories: &[Repository],
    ) -> Vec<PathBuf> {
        let project = self.boundary.project();
        let mut folders = self.boundary.denied_starts(READ_FILE);
        folders.retain(|start| !start.starts_with(project));
        folders.extend(std::env::home_dir());
        folders.extend(project.parent().filter(|parent| parent.parent().is_some()).map(Into::into));
        // The main checkout of a worktree has the secret files that the worktree lacks.
        let own = repositories.iter().find(|repository| repository.root == project);
        let shared = own.and_then(|repository| repository.git_dirs.get(1));
        folders.extend(shared.and_then(|git_dir| git_dir.parent()).map(Into::into));
        folders.extend_from_slice(&inventory.ignored);
        if !inventory.is_whole {
            folders.push(project.into());
        }
        folders.sort();
        folders.dedup();
        folders
    }

    fn read_only(
        &self,
        inventory: &Inventory,
        repositories: &[Repository],
        sandbox: &Sandbox,
    ) -> Vec<PathBuf> {
        let boundary = &self.boundary;
        let mut named = [&inventory.uncopied[..], &inventory.ignored].concat();
        named.retain(|path| !boundary.is_opened(path));
        named.extend_from_slice(&inventory.protected);
        named.extend_from_slice(&inventory.repositories);
        named.extend(inventory.bare_heads().filter_map(|head| head.parent()).map(Into::into));
        for repository in repositories {
            named.extend_from_slice(&repository.git_dirs);
            named.extend_from_slice(&repository.obeyed);
        }
        named.retain(|path| !self.approved.iter().any(|approved| approved.starts_with(path)));
        let mut denied = boundary.denied_starts(WRITE_FILE);
        denied.retain(|start| boundary.path_denial(WRITE_FILE, start).is_some());
        named.extend(denied);

        let mut paths = Vec::new();
        for path in named {
            let Ok((real, links)) = real_path_and_links(&path) else { continue };
            paths.extend(links);
            paths.push(real);
        }
        paths.retain(|path| is_below_writable(sandbox, path) && may_exist(path));
        paths.sort();
        paths.dedup();
        paths
    }
}

/// A command could otherwise move a guarded path, with its parent, to where nobody looks.
fn pin(sandbox: &mut Sandbox) {
    let guarded = sandbox.read_only.iter().chain(&sandbox.masked);
    let parents = guarded.flat_map(|path| path.ancestors().skip(1));
    let is_movable = |folder: &&Path| {
        is_below_writable(sandbox, folder) && !sandbox.writable.iter().any(|root| root == folder)
    };
    let mut pinned: Vec<_> = parents.filter(is_movable).map(Path::to_owned).collect();
    pinned.sort();
    pinned.dedup();
    sandbox.pinned.extend(pinned);
}

/// Whether a command could write at this path, which is not the project itself.
fn is_below_writable(sandbox: &Sandbox, path: &Path) -> bool {
    sandbox.writable.first().is_some_and(|project| !project.starts_with(path))
        && sandbox.writable.iter().any(|root| path.starts_with(root))
}

/// A path in a folder that is closed now must be guarded too, since a command can open that.
fn may_exist(path: &Path) -> bool {
    path.symlink_metadata().err().is_none_or(|error| error.kind() == ErrorKind::PermissionDenied)
}

/// A link in a folder that was closed just then has not been followed.
fn is_resolved(real: &Path, project: &Path) -> bool {
    match real.symlink_metadata() {
        Ok(metadata) => !metadata.is_symlink(),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            own_folder_above(real, project).is_none()
        }
        Err(_) => true,
    }
}

/// Leaves out each path that lies under another.
fn topmost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}
