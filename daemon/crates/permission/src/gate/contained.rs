//! What the edit mode `contained` changes in the gate's decisions, and the terms of a sandbox.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use cxagent_os::Env;
use cxagent_protocol::Approver;
use cxagent_protocol::repository::is_repository;

use crate::access::Grant;
use crate::boundary::{Boundary, Place};
use crate::command::{Command, Step};
use crate::policy::Policy;
use crate::protection::{GitUse, Protection, Repository, is_git_dir};

/// Gives the terms of `contained` for a program of the project's, such as a hook, whatever it runs.
pub fn contained_grant(policy: Policy) -> io::Result<Grant> {
    let mut grant = Grant { is_contained: true, ..Grant::plain(Approver::Sandbox) };
    // Without the kernel's sandbox, the user has vouched for a container.
    if policy.has_sandbox {
        let boundary = Arc::new(Boundary::new(policy)?);
        grant.sandbox = Some(boundary.sandbox(false));
        grant.protection = Some(Protection {
            boundary,
            hides_secrets: true,
            named_secrets: Vec::new(),
            approved: Vec::new(),
            git: None,
            loads_code: true,
        });
    }
    Ok(grant)
}

/// Gives the terms on which the sandbox guards the project from this command.
pub fn protection(boundary: &Arc<Boundary>, command: &Command, by: Approver) -> Protection {
    let steps = || command.steps.iter().chain(&command.nested);
    let named = || steps().flat_map(Step::named);
    let is_approved = !boundary.policy.is_contained()
        && matches!(by, Approver::Rule | Approver::Hook | Approver::Person | Approver::Policy);
    let mut approved = Vec::new();
    if is_approved {
        let written = named().filter(|named| named.may_write()).map(|named| named.path.clone());
        approved.extend(
            written.filter(|path| matches!(boundary.place(path, true), Place::Protected(_))),
        );
    }
    let spellings = named().flat_map(|named| [&named.path, &named.written]);
    let mut git = None;
    if command.is_git_alone() {
        git = Some(GitUse {
            folders: command.git_folders(),
            writes: command.git_steps().any(|step| !step.only_reads),
            shows_hidden: steps().any(|step| step.secret.is_some() || step.exposes.is_some()),
        });
    } else if by == Approver::Boundary
        && command.unclear.is_none()
        && steps().all(|step| step.only_reads)
    {
        // The gate has seen to it that no step shows a hidden file.
        git = Some(GitUse { folders: command.git_folders(), writes: false, shows_hidden: false });
    }
    Protection {
        boundary: boundary.clone(),
        hides_secrets: !is_approved,
        named_secrets: spellings.filter(|path| boundary.is_secret(path)).cloned().collect(),
        approved,
        // Git may see a tracked secret file, and the project's code may not.
        git: git.filter(|_| !command.loads_code),
        loads_code: command.loads_code,
    }
}

/// Protects those of these paths that git would run or obey, so that a file tool can't plant what
/// a command can't.
pub async fn protect_git(boundary: &mut Boundary, paths: &[PathBuf], env: &Env) -> io::Result<()> {
    let project = boundary.project().to_owned();
    let env = &boundary.safe_env(env);
    for path in paths {
        for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(&project)) {
            let has_head = path.ends_with("HEAD") || folder.join("HEAD").is_file();
            let mut parts = ["HEAD", "commondir", "objects", "refs"].into_iter();
            if is_git_dir(folder)
                || (has_head && parts.any(|part| path.starts_with(folder.join(part))))
            {
                boundary.protect("what git takes for a repository", path)?;
            }
            if is_repository(folder) {
                let repository = Repository::at(folder, env).await.map_err(io::Error::other)?;
                for obeyed in repository.obeyed.iter().filter(|obeyed| !folder.starts_with(obeyed))
                {
                    boundary.protect("git's hooks and settings", obeyed)?;
                }
            }
        }
    }
    Ok(())
}
