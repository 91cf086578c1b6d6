//! Holds a sandboxed command to the gate's terms: before it runs, and after.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cxagent_permission::{Access, Grant, Inventory, project_root};
use cxagent_protocol::Level;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::context::AgentContext;
use super::planted::{Baseline, Planted};
use super::watches::Watch;
use crate::session::{Result, new_short_id};

/// Outside `contained`, a command waits no longer than this for the index of the project.
const INDEX_WAIT: Duration = Duration::from_secs(2);
const JOB_CHECK_INTERVAL: Duration = Duration::from_millis(500);
const UNCHECKED: &str = "After a command, only the top level of the project could be checked for \
    new repositories and protected folders.";

/// What is left to do when a call has run.
pub(super) enum FollowUp {
    Nothing,
    /// What the command planted is taken back. The jobs are those that ran before it.
    TakeBack {
        watch: Watch,
        jobs: Vec<u32>,
    },
    /// What the command made was approved, so running jobs are not blamed for it.
    Accept {
        _pause: Arc<PathBuf>,
    },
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
                watch.lock().allow(paths);
            }
            return Ok(FollowUp::Nothing);
        }
        let is_unreviewed = grant.is_unreviewed();
        let (Some(sandbox), Some(protection)) = (&mut grant.sandbox, &grant.protection) else {
            if grant.is_contained {
                let baseline = Baseline::new(&self.inventory(cancel).await, Vec::new());
                let watch = watches.start(&project, baseline);
                return Ok(FollowUp::TakeBack { watch, jobs: self.job_ids() });
            }
            if is_unreviewed {
                return Ok(FollowUp::Nothing);
            }
            return Ok(FollowUp::Accept { _pause: watches.pause(&project) });
        };
        // The gate has checked all that a read-only command shows, so that needs no index.
        let inventory = if grant.only_reads && !grant.is_contained {
            self.with_top_level(Inventory::default())
        } else {
            self.inventory(cancel).await
        };
        let applied = protection.apply(sandbox, &inventory, &self.env).await?;
        grant.git_access = applied.git_access;
        if sandbox.writable.is_empty() {
            return Ok(FollowUp::Nothing);
        }
        if !is_unreviewed {
            return Ok(FollowUp::Accept { _pause: watches.pause(&project) });
        }
        let watch = watches.start(&project, Baseline::new(&inventory, applied.obeyed));
        Ok(FollowUp::TakeBack { watch, jobs: self.job_ids() })
    }

    /// Gives the sentences that tell the model what was taken back.
    pub(super) async fn follow_up(self: &Arc<Self>, follow_up: FollowUp) -> Result<Vec<String>> {
        match follow_up {
            FollowUp::Nothing => Ok(Vec::new()),
            FollowUp::Accept { _pause } => {
                for watch in self.core.watches.of(&self.project()) {
                    let inventory = self.inventory(&CancellationToken::new()).await;
                    watch.lock().accept(&inventory);
                }
                Ok(Vec::new())
            }
            FollowUp::TakeBack { watch, jobs } => {
                let mut started = self.job_ids();
                started.retain(|id| !jobs.contains(id));
                let reports = self.take_back(&watch).await;
                if !started.is_empty() {
                    tokio::spawn(self.clone().watch_jobs(started, watch));
                }
                reports
            }
        }
    }

    async fn watch_jobs(self: Arc<Self>, jobs: Vec<u32>, watch: Watch) {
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

    async fn take_back_from_jobs(&self, watches: &[Watch]) -> Result<()> {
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
    async fn take_back(&self, watch: &Watch) -> Result<Vec<String>> {
        // What the baseline couldn't see must not look new.
        let is_whole = watch.lock().is_whole;
        // A cancel ends the command, but not the check of what it did.
        let cancel = CancellationToken::new();
        let inventory = if is_whole {
            self.inventory(&cancel).await
        } else {
            self.with_top_level(Inventory::default())
        };
        if is_whole && !inventory.is_whole {
            self.root().transaction()?.warn_once(UNCHECKED)?;
        }
        if watch.lock().planted(&inventory).is_empty() {
            return Ok(Vec::new());
        }
        let _moving = self.core.watches.moving.lock().await;
        let planted = watch.lock().planted(&inventory);
        let folder = self.core.paths.state_dir.join("taken-back").join(new_short_id());
        let mut reports = Vec::new();
        for planted in planted {
            let report = self.move_away(&planted, &folder).await;
            watch.lock().settle(&planted.path);
            reports.push(report);
        }
        for report in &reports {
            self.root().transaction()?.notice(Level::Warning, report)?;
        }
        Ok(reports)
    }

    async fn move_away(&self, planted: &Planted, folder: &Path) -> String {
        let name = planted.path.strip_prefix(self.project()).unwrap_or(&planted.path);
        let name = name.to_string_lossy();
        let destination = folder.join(name.trim_start_matches('/'));
        let cause = format!(
            "{name} appeared while a command ran. It is protected, since other programs may run or obey it"
        );
        match planted.move_to(&destination).await {
            Ok(()) => format!(
                "{cause}, so it was taken back and is now at {}. Making it needs the user's approval.",
                destination.display()
            ),
            Err(error) => format!(
                "{cause}, and it could not be taken back: {error:#}. Check it before you use this folder."
            ),
        }
    }

    /// Looks the project over. Without its index, only its top level is known.
    async fn inventory(&self, cancel: &CancellationToken) -> Inventory {
        let mut inventory = Inventory::default();
        let is_contained = self.policy().is_ok_and(|policy| policy.is_contained());
        let limit = if is_contained { Duration::MAX } else { INDEX_WAIT };
        if let Ok(Ok(survey)) = timeout(limit, self.survey(cancel)).await {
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
        }
        self.with_top_level(inventory)
    }

    fn with_top_level(&self, mut inventory: Inventory) -> Inventory {
        inventory.look_into(&self.project());
        inventory.look_into(&self.root().session.cwd());
        inventory
    }

    fn project(&self) -> PathBuf {
        project_root(&self.root().session.cwd()).to_owned()
    }

    fn job_ids(&self) -> Vec<u32> {
        self.root().session.jobs().list().iter().map(|job| job.id).collect()
    }
}
