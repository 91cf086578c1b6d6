//! Holds a sandboxed command to the gate's terms: before it runs, and after.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use cxagent_permission::{Access, Grant, Inventory, is_blank_repository, project_root};
use cxagent_protocol::Level;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::context::AgentContext;
use super::planted::{Baseline, Planted, reopen};
use super::watches::{Outlook, Watch};
use crate::session::{Result, new_short_id};

/// Outside `contained`, a command waits no longer than this for the index of the project.
const INDEX_WAIT: Duration = Duration::from_secs(2);
const JOB_CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// A job could close a folder again and again.
const MAX_REOPENED: usize = 100;
const NEW_REPOSITORY: &str = "In a project with no repository, `git init` on its own works at the \
    top, while no job runs. Elsewhere, do without one, as `cargo new --vcs none` does.";
const UNCHECKED: &str = "After a command, only the top level of the project could be checked for \
    new repositories and protected folders.";

/// What is left to do when a call has run.
pub(super) enum FollowUp {
    Nothing,
    /// What the command planted is taken back. The jobs are those that ran before it.
    TakeBack {
        watch: Arc<Watch>,
        jobs: Vec<u32>,
    },
    /// What the command made was approved, so running jobs are not blamed for it.
    Accept {
        _pause: Arc<PathBuf>,
    },
}

impl FollowUp {
    pub fn watch(&self) -> Option<Weak<Watch>> {
        match self {
            Self::TakeBack { watch, .. } => Some(Arc::downgrade(watch)),
            Self::Nothing | Self::Accept { .. } => None,
        }
    }
}

impl AgentContext {
    /// Completes the sandbox of a call that the gate has allowed.
    pub(super) async fn contain(
        &self,
        access: &Access,
        grant: &mut Grant,
        cancel: &CancellationToken,
    ) -> anyhow::Result<FollowUp> {
        if !matches!(access, Access::Write { .. } | Access::Command { .. }) {
            return Ok(FollowUp::Nothing);
        }
        let project = self.project();
        let watches = &self.core.watches;
        // What a job has planted must not pass for something that was there.
        self.take_back_from_jobs(&watches.of(&project)).await?;
        if let Access::Write { paths, .. } = access {
            for watch in watches.of(&project) {
                watch.change(|baseline| baseline.allow(paths));
            }
            return Ok(FollowUp::Nothing);
        }
        let is_unreviewed = grant.is_unreviewed();
        let (Some(sandbox), Some(protection)) = (&mut grant.sandbox, &grant.protection) else {
            if grant.is_contained {
                let outlook = self.outlook();
                let baseline = Baseline::new(&self.inventory(&outlook, cancel).await, Vec::new());
                let watch = watches.start(outlook, baseline);
                return Ok(FollowUp::TakeBack { watch, jobs: self.job_ids() });
            }
            if is_unreviewed {
                return Ok(FollowUp::Nothing);
            }
            return Ok(FollowUp::Accept { _pause: watches.pause(&project) });
        };
        let outlook = self.outlook();
        // The gate has checked all that a read-only command shows, so that needs no index.
        let inventory = if grant.only_reads && !grant.is_contained && !protection.loads_code {
            with_top_level(&outlook, Inventory::default())
        } else {
            self.inventory(&outlook, cancel).await
        };
        let applied = protection.apply(sandbox, &inventory, &self.env).await?;
        grant.git_access = applied.git_access;
        if sandbox.writable.is_empty() {
            return Ok(FollowUp::Nothing);
        }
        if !is_unreviewed {
            return Ok(FollowUp::Accept { _pause: watches.pause(&project) });
        }
        let watch = watches.start(outlook, Baseline::new(&inventory, applied.obeyed));
        Ok(FollowUp::TakeBack { watch, jobs: self.job_ids() })
    }

    /// Gives the sentences that tell the model what was taken back.
    pub(super) async fn follow_up(self: &Arc<Self>, follow_up: FollowUp) -> Result<Vec<String>> {
        match follow_up {
            FollowUp::Nothing => Ok(Vec::new()),
            FollowUp::Accept { _pause } => {
                for watch in self.core.watches.of(&self.project()) {
                    let inventory = self.inventory(&watch.outlook, &CancellationToken::new()).await;
                    watch.change(|baseline| baseline.accept(&inventory));
                }
                Ok(Vec::new())
            }
            FollowUp::TakeBack { watch, jobs } => {
                let mut started = self.job_ids();
                started.retain(|id| !jobs.contains(id));
                if started.is_empty() {
                    self.keep_blank_repository(&watch).await;
                }
                let reports = self.take_back(&watch).await;
                if !started.is_empty() {
                    tokio::spawn(self.clone().watch_jobs(started, watch));
                }
                reports
            }
        }
    }

    /// Lets `git init` work. A command that still runs could write in the new `.git`, so there must
    /// be none.
    async fn keep_blank_repository(&self, watch: &Watch) {
        let project = &watch.outlook.project;
        let git_dir = project.join(".git");
        let is_new = !watch.baseline().knows(&git_dir);
        if is_new
            && self.core.watches.of(project).len() == 1
            && is_blank_repository(project, &self.env).await
        {
            watch.change(|baseline| baseline.settle(&git_dir));
        }
    }

    pub(super) async fn watch_jobs(self: Arc<Self>, jobs: Vec<u32>, watch: Arc<Watch>) {
        let mut is_over = false;
        while !is_over {
            sleep(JOB_CHECK_INTERVAL).await;
            is_over = !self.job_ids().iter().any(|id| jobs.contains(id))
                && !self.core.watches.is_paused(&self.project());
            if let Err(error) = self.take_back_from_jobs(std::slice::from_ref(&watch)).await {
                tracing::warn!("cannot report what a job planted: {error}");
            }
        }
    }

    async fn take_back_from_jobs(&self, watches: &[Arc<Watch>]) -> Result<()> {
        for watch in watches {
            if !self.core.watches.is_paused(&self.project()) {
                for report in self.take_back(watch).await? {
                    self.root().session.jobs().add_note(report);
                }
            }
        }
        Ok(())
    }

    /// Moves away what was planted, tells the user, and gives the same words for the model.
    pub(super) async fn take_back(&self, watch: &Watch) -> Result<Vec<String>> {
        let project = &watch.outlook.project;
        let mut reports = Vec::new();
        let mut inventory = self.look_again(watch).await;
        while reports.len() < MAX_REOPENED
            && let Some(folder) = inventory.closed_folder(project)
            && reopen(&folder)
        {
            reports.push(format!(
                "The folder {} was closed while a command ran. It holds a protected or secret \
                 path, so its owner has been given the rights back.",
                folder.display()
            ));
            inventory = self.look_again(watch).await;
        }
        if watch.baseline().is_whole && !inventory.is_whole {
            self.root().transaction()?.warn_once(UNCHECKED)?;
        }
        if !watch.planted(&inventory).is_empty() {
            let _moving = self.core.watches.moving.lock().await;
            let folder = self.core.paths.state_dir.join("taken-back").join(new_short_id());
            for planted in watch.planted(&inventory) {
                reports.push(move_away(&planted, project, &folder).await);
                watch.change(|baseline| baseline.settle(&planted.path));
            }
        }
        for report in &reports {
            self.root().transaction()?.notice(Level::Warning, report)?;
        }
        Ok(reports)
    }

    async fn look_again(&self, watch: &Watch) -> Inventory {
        // What the baseline couldn't see must not look new.
        let is_whole = watch.baseline().is_whole;
        if !is_whole {
            return with_top_level(&watch.outlook, Inventory::default());
        }
        // A cancel ends the command, but not the check of what it did.
        let mut inventory = self.inventory(&watch.outlook, &CancellationToken::new()).await;
        // After a crash, the rules may not be those of the baseline.
        if watch.ended_by.is_some() {
            inventory.leave_out_denied();
        }
        inventory
    }

    /// Looks the project over. Without its index, only its top level is known.
    async fn inventory(&self, outlook: &Outlook, cancel: &CancellationToken) -> Inventory {
        let mut inventory = Inventory::default();
        let is_contained = self.policy().is_ok_and(|policy| policy.is_contained());
        let limit = if is_contained { Duration::MAX } else { INDEX_WAIT };
        if let Some(view) = outlook.view.clone()
            && let Ok(Ok(survey)) = timeout(limit, self.survey_as(view, cancel)).await
        {
            inventory = Inventory {
                is_whole: true,
                hidden: survey.hidden,
                protected: survey.protected,
                repositories: survey.repositories,
                heads: survey.heads,
                uncopied: survey.uncopied,
                ignored: Vec::new(),
            };
            for folder in survey.ignored {
                inventory.add_ignored(folder.path, folder.is_own, folder.was_users);
            }
            inventory.leave_out_caches(&outlook.project);
        }
        with_top_level(outlook, inventory)
    }

    pub(super) fn outlook(&self) -> Outlook {
        let session = &self.root().session;
        Outlook {
            session: session.id.to_string(),
            project: self.project(),
            cwd: session.cwd(),
            view: self.view_of_project().ok(),
        }
    }

    fn project(&self) -> PathBuf {
        project_root(&self.root().session.cwd()).to_owned()
    }

    fn job_ids(&self) -> Vec<u32> {
        self.root().session.jobs().list().iter().map(|job| job.id).collect()
    }
}

fn with_top_level(outlook: &Outlook, mut inventory: Inventory) -> Inventory {
    inventory.look_into(&outlook.project);
    inventory.look_into(&outlook.cwd);
    inventory
}

async fn move_away(planted: &Planted, project: &Path, folder: &Path) -> String {
    let name = planted.path.strip_prefix(project).unwrap_or(&planted.path).to_string_lossy();
    let destination = folder.join(name.trim_start_matches('/'));
    let cause = format!(
        "{name} appeared while a command ran. It is protected, since other programs may run or obey it"
    );
    let advice = if planted.path.ends_with(".git") {
        NEW_REPOSITORY
    } else {
        "Making it needs the user's approval."
    };
    match planted.move_to(&destination).await {
        Ok(()) => {
            format!(
                "{cause}, so it was taken back and is now at {}. {advice}",
                destination.display()
            )
        }
        Err(error) => format!(
            "{cause}, and it could not be taken back: {error:#}. Check it before you use this folder."
        ),
    }
}
