//! Acts on the verdict of the permission crate, which may call for the classifier or a person.

use cxagent_os::sandbox;
use cxagent_permission::{Access, Grant, Policy, Request, Rule, Verdict, judge};
use cxagent_protocol::{
    Approver, Ask, AskKind, Effect, Level, OnAsk, Refuser, Resolution, SandboxMode, SessionUpdated,
    Settings, ToolCall,
};

use super::abort::TurnAbort;
use super::classifier;
use super::classifier::Decision;
use super::runner::ToolRunner;
use crate::session::{Error, PrivateEntry, Proposal, Result};
use crate::tool::{ToolError, ToolResult};

pub(super) const DENIED: &str = "The user denied this. Don't try to get around it.";
const NO_CLASSIFIER: &str = "The classifier could not be used";
const NO_SANDBOX: &str = "This kernel can't enforce the sandbox, so commands that nobody approved \
    run without it. `cxagent doctor` says what is missing.";

/// Decides on one call.
pub struct Gate<'a> {
    pub runner: &'a ToolRunner,
    pub call: &'a ToolCall,
}

/// The terms on which a call may run, or its refusal.
pub(super) type Admission = Result<Grant, Refusal>;

pub(super) struct Refusal {
    by: Refuser,
    /// What the model reads.
    text: String,
}

/// What a person who is asked is shown of a change.
#[derive(Default)]
pub(super) struct Preview {
    pub diff: Option<String>,
    pub proposal: Option<Proposal>,
}

impl Refusal {
    pub fn new(by: Refuser, text: impl Into<String>) -> Self {
        Self { by, text: text.into() }
    }
}

impl From<Refusal> for ToolError {
    fn from(refusal: Refusal) -> Self {
        refusal.text.into()
    }
}

impl From<Refusal> for ToolResult {
    fn from(refusal: Refusal) -> Self {
        Self { refused_by: Some(refusal.by), ..Self::error(refusal.text) }
    }
}

impl Gate<'_> {
    /// Decides whether the call may have this access. `preview` is awaited only if a person is asked.
    pub(super) async fn admit(
        &self,
        access: &Access,
        summary: &str,
        preview: impl Future<Output = Preview>,
    ) -> Result<Admission> {
        self.act_on(self.judge(access).await?, access, summary, preview).await
    }

    /// Does the same for a call that has been judged.
    pub(super) async fn act_on(
        &self,
        mut verdict: Verdict,
        access: &Access,
        summary: &str,
        preview: impl Future<Output = Preview>,
    ) -> Result<Admission> {
        loop {
            verdict = match verdict {
                Verdict::Allowed(grant) => {
                    self.warn_of_no_sandbox(access, &grant)?;
                    return Ok(Ok(grant));
                }
                Verdict::Refused(reason) => return Ok(Err(Refusal::new(Refuser::Rule, reason))),
                Verdict::Unattended(reason) => {
                    self.runner.agent.report(&PrivateEntry::Denied { summary: summary.into() })?;
                    return Ok(Err(Refusal::new(Refuser::Policy, reason)));
                }
                Verdict::Ask(request) => {
                    // What is large and rare is boxed, or every call would have to copy it.
                    return Box::pin(self.ask(request, access, summary, preview.await)).await;
                }
                Verdict::Review { if_allowed, otherwise } => {
                    match self.review(summary, if_allowed, *otherwise).await? {
                        Ok(verdict) => verdict,
                        Err(refusal) => return Ok(Err(refusal)),
                    }
                }
            }
        }
    }

    /// Admits a command that the user wrote, on the terms that the agent's own would get once it
    /// was approved. Nobody is asked, but what the gate refuses stays refused.
    pub(super) async fn admit_for_user(&self, access: &Access) -> Result<Admission> {
        let mut policy = self.runner.agent.policy()?;
        let can_ask = policy.on_ask == OnAsk::Wait;
        policy.on_ask = OnAsk::Wait;
        let mut verdict = judge(policy, &self.call.name, access, &self.runner.workspace.env).await;
        loop {
            verdict = match verdict {
                Verdict::Allowed(mut grant)
                | Verdict::Ask(Request { mut grant, .. })
                | Verdict::Review { if_allowed: Some(mut grant), .. } => {
                    grant.can_ask_to_leave &= can_ask;
                    self.warn_of_no_sandbox(access, &grant)?;
                    return Ok(Ok(grant));
                }
                Verdict::Refused(reason) | Verdict::Unattended(reason) => {
                    return Ok(Err(Refusal::new(Refuser::Rule, reason)));
                }
                Verdict::Review { if_allowed: None, otherwise } => *otherwise,
            }
        }
    }

    /// Whether the access is that of a command which is known to only read.
    pub async fn is_read_only(&self, access: &Access) -> bool {
        if !matches!(access, Access::Command { .. }) {
            return false;
        }
        let Ok(policy) = self.runner.agent.policy() else { return false };
        let policy = Policy { read_only: true, ..policy };
        let verdict = judge(policy, &self.call.name, access, &self.runner.workspace.env).await;
        matches!(verdict, Verdict::Allowed(Grant { by: Approver::Boundary, .. }))
    }

    pub(super) async fn judge(&self, access: &Access) -> Result<Verdict> {
        let ToolRunner { agent, cancel, ruling, .. } = self.runner;
        let mut policy = agent.policy()?;
        // A hook's approval is like an allow rule of the config, which holds only with trust.
        policy.hook_allows = ruling.allows && policy.trusted;
        policy.must_ask.clone_from(&ruling.must_ask);
        // Without a record of its changes, a command could not be undone.
        if policy.is_contained()
            && matches!(access, Access::Command { .. })
            && let Err(unavailable) = agent.survey(cancel).await
        {
            policy.obstacle = Some(format!("Changes can't be recorded, because {unavailable}."));
            if let Some(why) = policy.why_not_contained()
                && !cancel.is_cancelled()
            {
                agent.root().transaction()?.warn_once(&why)?;
            }
        }
        Ok(judge(policy, &self.call.name, access, &self.runner.workspace.env).await)
    }

    /// Gives what stands against a call even if a hook allows it: a refusal, or the need for a person.
    pub(super) async fn judge_beyond_hooks(&self, access: &Access) -> Result<Verdict> {
        let policy = Policy { hook_allows: true, ..self.runner.agent.policy()? };
        Ok(judge(policy, &self.call.name, access, &self.runner.workspace.env).await)
    }

    /// Asks the classifier. If it neither allows nor denies the call, `otherwise` stands.
    pub(super) async fn review(
        &self,
        summary: &str,
        if_allowed: Option<Grant>,
        mut otherwise: Verdict,
    ) -> Result<Result<Verdict, Refusal>> {
        let refused = |text: &str| Ok(Err(Refusal::new(Refuser::Classifier, text)));
        let ToolRunner { agent, cancel, .. } = self.runner;
        let opinion = match Box::pin(classifier::review(agent, self.call, summary, cancel)).await {
            Ok(opinion) => opinion,
            Err(TurnAbort::Stopped) => return refused("The turn was stopped."),
            Err(abort) => {
                self.warn_of_no_classifier(&abort.into_message())?;
                return Ok(Ok(otherwise));
            }
        };
        let note = match (opinion.decision, if_allowed) {
            (Decision::Allow, Some(grant)) => return Ok(Ok(Verdict::Allowed(grant))),
            (Decision::Deny, _) => {
                let refusal = opinion.with_reason("The classifier refused this");
                return refused(&format!("{refusal} Don't try to get around it."));
            }
            (Decision::Allow, None) => "The classifier finds it routine, but may not approve it",
            (Decision::Ask, _) => "The classifier leaves it to a person",
        };
        if let Verdict::Ask(Request { reason, .. }) | Verdict::Unattended(reason) = &mut otherwise {
            *reason = format!("{reason} {}", opinion.with_reason(note));
        }
        Ok(Ok(otherwise))
    }

    /// Warns once in a turn, even if later failures have other causes.
    fn warn_of_no_classifier(&self, cause: &str) -> Result<()> {
        let mut transaction = self.runner.agent.root().transaction()?;
        if let Some(turn) = &transaction.turns.running
            && turn.notices.iter().any(|text| text.starts_with(NO_CLASSIFIER))
        {
            return Ok(());
        }
        let cause = cause.trim_end_matches('.');
        transaction.notice(Level::Warning, format!("{NO_CLASSIFIER}: {cause}."))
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

    fn without_secrets(&self, request: &Request, mut preview: Preview) -> Preview {
        // An ask is stored even if it is denied, and a diff has the lines around the change.
        if request.paths.iter().any(|path| (request.grant.withholds)(path)) {
            return Preview::default();
        }
        let mut texts = Vec::from_iter(&mut preview.diff);
        if let Some(proposal) = &mut preview.proposal {
            texts.extend(&mut proposal.before);
            texts.push(&mut proposal.after);
        }
        for text in texts {
            self.runner.workspace.keys.hide(text);
        }
        preview
    }

    fn describe(&self, request: &Request, summary: &str, diff: Option<String>) -> Ask {
        let Request { reason, paths, rules, .. } = request;
        let reason = match self.runner.callers.last() {
            // A caller that is no plugin has its kind in its name, as in `workflow release`.
            Some(caller) if caller.contains(' ') => {
                format!("The {caller} makes this call. {reason}")
            }
            Some(plugin) => format!("The plugin {plugin} makes this call. {reason}"),
            None => reason.clone(),
        };
        let rule_texts: Vec<_> = rules.iter().map(Rule::to_string).collect();
        Ask {
            kind: AskKind::Permission,
            summary: summary.into(),
            call_id: Some(self.call.call_id.clone()),
            tool: Some(self.call.name.clone()),
            arguments: Some(self.call.arguments.clone()),
            // JSON has no form for a path that is not UTF-8.
            paths: Some(paths.iter().map(|path| path.display().to_string().into()).collect()),
            reason: Some(reason),
            rule: if rules.is_empty() { None } else { Some(rule_texts.join(", ")) },
            diff,
            ..Ask::default()
        }
    }

    pub(super) async fn ask(
        &self,
        request: Request,
        access: &Access,
        summary: &str,
        preview: Preview,
    ) -> Result<Admission> {
        let Preview { diff, proposal } = self.without_secrets(&request, preview);
        let ask = self.describe(&request, summary, diff);
        let Request { rules, mut grant, .. } = request;
        let allowed_by_rule = async { grant = self.wait_for_rule(access).await };
        let closed = self.runner.ask_until(ask, proposal, allowed_by_rule).await?;
        let denied = |text: &str| Ok(Err(Refusal::new(Refuser::Person, text)));
        match (closed.decision, closed.reason) {
            (Resolution::Allow, _) => Ok(Ok(grant)),
            (Resolution::Always, _) => {
                match closed.rule {
                    Some(edited) => self.remember_edited(&edited, access).await?,
                    None => self.remember(&rules)?,
                }
                self.runner.agent.core.rules_changed();
                Ok(Ok(grant))
            }
            (_, Some(reason)) => denied(&format!("The user denied this: {reason}")),
            (_, None) => denied(DENIED),
        }
    }

    /// Waits until a rule that was added meanwhile allows the call.
    async fn wait_for_rule(&self, access: &Access) -> Grant {
        let mut changes = self.runner.agent.core.rule_changes.subscribe();
        // A rule may have come between the verdict and the ask.
        changes.mark_changed();
        while changes.changed().await.is_ok() {
            // If the rules can't be read just now, the person can still answer.
            if let Ok(Verdict::Allowed(grant)) = self.judge(access).await
                && grant.by == Approver::Rule
            {
                return grant;
            }
        }
        std::future::pending().await
    }

    async fn remember_edited(&self, edited: &str, access: &Access) -> Result<()> {
        self.remember(&Rule::parse_list(edited).map_err(Error::internal)?)?;
        if !matches!(self.judge(access).await?, Verdict::Allowed(_)) {
            let text =
                format!("{edited} is stored, but doesn't cover this call, which will ask again.");
            self.runner.agent.root().transaction()?.notice(Level::Warning, text)?;
        }
        Ok(())
    }

    /// Stores the rules of an "always". In an untrusted folder, they last only for the session.
    fn remember(&self, rules: &[Rule]) -> Result<()> {
        let root = self.runner.agent.root();
        if root.folder()?.trusted == Some(true) {
            let cwd = root.session.cwd();
            let stored =
                rules.iter().try_for_each(|rule| root.core.folders.add(&cwd, Effect::Allow, rule));
            let Err(error) = stored else { return Ok(()) };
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
