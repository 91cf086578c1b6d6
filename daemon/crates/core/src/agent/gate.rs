//! The gate as a turn uses it: acting on the verdict, with the classifier and the person.

use cxagent_os::sandbox;
use cxagent_permission::{Access, Grant, Request, Rule, Verdict, judge};
use cxagent_protocol::{
    Approver, Ask, AskKind, Effect, Level, Resolution, SandboxMode, SessionUpdated, Settings,
    ToolCall,
};

use super::abort::TurnAbort;
use super::classifier;
use super::classifier::Decision;
use super::runner::ToolRunner;
use crate::session::{PrivateEntry, Result};
use crate::tool::ToolError;

const NO_CLASSIFIER: &str = "The classifier could not be used";
const NO_SANDBOX: &str = "This kernel can't enforce the sandbox, so commands that nobody approved \
    run without it. `cxagent doctor` says what is missing.";

/// Decides on one call.
pub struct Gate<'a> {
    pub runner: &'a ToolRunner,
    pub call: &'a ToolCall,
}

/// The terms of a call, or its refusal for the model.
type Admission = Result<Grant, ToolError>;

impl Gate<'_> {
    /// `preview` gives the diff, and is awaited only if a person is asked.
    pub async fn admit(
        &self,
        access: &Access,
        summary: &str,
        preview: impl Future<Output = Option<String>>,
    ) -> Result<Admission> {
        let mut verdict = self.judge(access).await?;
        loop {
            verdict = match verdict {
                Verdict::Allowed(grant) => {
                    self.warn_of_no_sandbox(access, &grant)?;
                    return Ok(Ok(grant));
                }
                Verdict::Refused(reason) => return Ok(Err(reason.into())),
                Verdict::Unattended(reason) => {
                    self.runner.agent.report(&PrivateEntry::Denied { summary: summary.into() })?;
                    return Ok(Err(reason.into()));
                }
                Verdict::Ask(request) => return self.ask(request, summary, preview.await).await,
                Verdict::Review { if_allowed, otherwise } => {
                    self.review(summary, if_allowed, *otherwise).await?
                }
            }
        }
    }

    /// Whether it is a command that passes as read-only.
    pub async fn is_read_only(&self, access: &Access) -> bool {
        matches!(access, Access::Command { .. })
            && matches!(
                self.judge(access).await,
                Ok(Verdict::Allowed(Grant { by: Approver::Boundary, .. }))
            )
    }

    async fn judge(&self, access: &Access) -> Result<Verdict> {
        Ok(judge(self.runner.agent.policy()?, &self.call.name, access, &self.runner.workspace.env)
            .await)
    }

    async fn review(
        &self,
        summary: &str,
        if_allowed: Option<Grant>,
        mut otherwise: Verdict,
    ) -> Result<Verdict> {
        let ToolRunner { agent, cancel, .. } = self.runner;
        let opinion = match classifier::review(agent, self.call, summary, cancel).await {
            Ok(opinion) => opinion,
            Err(TurnAbort::Stopped) => return Ok(Verdict::Refused("The turn was stopped.".into())),
            Err(TurnAbort::Failed(error)) => {
                return self.warn_of_no_classifier(&error.message).map(|()| otherwise);
            }
        };
        let note = match (opinion.decision, if_allowed) {
            (Decision::Allow, Some(grant)) => return Ok(Verdict::Allowed(grant)),
            (Decision::Deny, _) => {
                let refusal = opinion.with_reason("The classifier refused this");
                return Ok(Verdict::Refused(format!("{refusal} Don't try to get around it.")));
            }
            (Decision::Allow, None) => "The classifier finds it routine, but may not approve it",
            (Decision::Ask, _) => "The classifier leaves it to a person",
        };
        if let Verdict::Ask(Request { reason, .. }) | Verdict::Unattended(reason) = &mut otherwise {
            *reason = format!("{reason} {}", opinion.with_reason(note));
        }
        Ok(otherwise)
    }

    /// Once in a turn, whatever the causes.
    fn warn_of_no_classifier(&self, cause: &str) -> Result<()> {
        let mut transaction = self.runner.agent.root().transaction()?;
        let mut given = transaction.turns.running.iter().flat_map(|turn| &turn.notices);
        if given.any(|text| text.starts_with(NO_CLASSIFIER)) {
            return Ok(());
        }
        transaction
            .notice(Level::Warning, format!("{NO_CLASSIFIER}: {}.", cause.trim_end_matches('.')))
    }

    fn warn_of_no_sandbox(&self, access: &Access, grant: &Grant) -> Result<()> {
        if matches!(access, Access::Command { .. })
            && matches!(grant.by, Approver::Boundary | Approver::Classifier)
            && !sandbox::support().is_enforced()
            && self.runner.agent.policy()?.sandbox_mode != SandboxMode::Off
        {
            self.runner.agent.root().transaction()?.warn_once(NO_SANDBOX)?;
        }
        Ok(())
    }

    async fn ask(
        &self,
        request: Request,
        summary: &str,
        diff: Option<String>,
    ) -> Result<Admission> {
        let Request { reason, paths, rules, grant } = request;
        // An ask is stored even if it is denied, and a diff has the lines around the change.
        let diff = diff.filter(|_| !paths.iter().any(|path| (grant.withholds)(path)));
        let reason = match self.runner.callers.last() {
            Some(plugin) => format!("The plugin {plugin} makes this call. {reason}"),
            None => reason,
        };
        let rule_texts: Vec<_> = rules.iter().map(Rule::to_string).collect();
        let ask = Ask {
            kind: AskKind::Permission,
            summary: summary.into(),
            call_id: Some(self.call.call_id.clone()),
            tool: Some(self.call.name.clone()),
            arguments: Some(self.call.arguments.clone()),
            // JSON has no form for a path that is not UTF-8.
            paths: Some(paths.iter().map(|path| path.display().to_string().into()).collect()),
            reason: Some(reason),
            rule: (!rules.is_empty()).then(|| rule_texts.join(", ")),
            diff,
            ask_id: String::new(),
            child_id: None,
            questions: None,
            plugin: None,
        };
        let closed = self.runner.ask(ask).await?;
        match (closed.decision, closed.reason) {
            (Resolution::Allow, _) => Ok(Ok(grant)),
            (Resolution::Always, _) => self.remember(&rules).map(|()| Ok(grant)),
            (_, Some(reason)) => Ok(Err(format!("The user denied this: {reason}").into())),
            (_, None) => Ok(Err("The user denied this. Don't try to get around it.".into())),
        }
    }

    /// In an untrusted folder, "always" lasts only for the session.
    fn remember(&self, rules: &[Rule]) -> Result<()> {
        let root = self.runner.agent.root();
        if root.folder()?.trusted == Some(true) {
            let store = |rule| root.core.folders.add(&root.session.cwd(), Effect::Allow, rule);
            let Err(error) = rules.iter().try_for_each(store) else { return Ok(()) };
            root.transaction()?.notice(
                Level::Warning,
                format!("The rule holds for this session only: {error:#}"),
            )?;
        }
        let mut transaction = root.transaction()?;
        let mut allow = transaction.settings.allow.clone().unwrap_or_default();
        allow.extend(rules.iter().map(Rule::to_string));
        transaction.emit(SessionUpdated {
            settings: Settings { allow: Some(allow), ..Default::default() },
            ..Default::default()
        })?;
        Ok(())
    }
}
