//! The gate as a turn uses it: gathering the policy, and acting on the verdict.

use std::sync::Arc;

use cxagent_protocol::{
    Approver, Ask, AskKind, Effect, Level, Resolution, SessionUpdated, Settings, ToolCall, build,
};
use tokio_util::sync::CancellationToken;

use super::Scope;
use crate::permission::{Access, Grant, Policy, Request, Rule, Verdict, judge};
use crate::process::{Env, sandbox};
use crate::session::{Aside, Error, Result};
use crate::tools::Regate;

/// Decides on one call.
pub struct Gate {
    pub scope: Arc<Scope>,
    pub call: ToolCall,
    /// The environment that a command would get.
    pub env: Env,
    pub cancel: CancellationToken,
}

/// The terms of a call, or its refusal for the model.
type Admission = Result<Grant, String>;

impl Gate {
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
                Verdict::Allowed(grant) => return Ok(Ok(grant)),
                Verdict::Refused(reason) => return Ok(Err(reason)),
                Verdict::Unattended(reason) => {
                    self.scope.report(&Aside::Denied { summary: summary.into() })?;
                    return Ok(Err(reason));
                }
                Verdict::Ask(request) => return self.ask(request, summary, preview.await).await,
                Verdict::Review { otherwise, .. } => *otherwise,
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

    pub fn into_callback(self) -> Regate {
        let gate = Arc::new(self);
        Arc::new(move |access, summary| {
            let gate = gate.clone();
            Box::pin(async move {
                let admitted = gate.admit(&access, &summary, async { None }).await;
                admitted.map_err(|error| error.message)?
            })
        })
    }

    async fn judge(&self, access: &Access) -> Result<Verdict> {
        Ok(judge(self.policy()?, &self.call.name, access, &self.env).await)
    }

    async fn ask(
        &self,
        request: Request,
        summary: &str,
        diff: Option<String>,
    ) -> Result<Admission> {
        let Request { reason, paths, rules, grant } = request;
        let rule_texts: Vec<_> = rules.iter().map(Rule::to_string).collect();
        let ask = build!(Ask {
            kind: AskKind::Permission,
            summary: summary.into(),
            call_id: Some(self.call.call_id.clone()),
            tool: Some(self.call.name.clone()),
            arguments: Some(self.call.arguments.clone()),
            paths: Some(paths),
            reason: Some(reason),
            rule: (!rules.is_empty()).then(|| rule_texts.join(", ")),
            diff,
        });
        let closed = self.scope.ask(ask, &self.cancel).await?;
        match (closed.decision, closed.reason) {
            (Resolution::Allow, _) => Ok(Ok(grant)),
            (Resolution::Always, _) => self.remember(&rules).map(|()| Ok(grant)),
            (_, Some(reason)) => Ok(Err(format!("The user denied this: {reason}"))),
            (_, None) => Ok(Err("The user denied this. Don't try to get around it.".into())),
        }
    }

    /// In an untrusted folder, "always" lasts only for the session.
    fn remember(&self, rules: &[Rule]) -> Result<()> {
        let root = self.scope.root();
        if root.folder()?.trusted == Some(true) {
            let store = |rule| root.host.folders.add(&root.session.cwd, Effect::Allow, rule);
            let Err(error) = rules.iter().try_for_each(store) else { return Ok(()) };
            root.edit()?.notice(
                Level::Warning,
                format!("The rule holds for this session only: {error:#}"),
            )?;
        }
        let mut edit = root.edit()?;
        let mut allow = edit.settings.allow.clone().unwrap_or_default();
        allow.extend(rules.iter().map(Rule::to_string));
        edit.emit(build!(SessionUpdated { settings: build!(Settings { allow: Some(allow) }) }))
            .map(drop)
    }

    fn policy(&self) -> Result<Policy> {
        let root = self.scope.root();
        let (settings, folder, config, paths) =
            (root.settings(), root.folder()?, root.config(), &root.host.paths);
        let trusted = folder.trusted == Some(true);
        let sandbox = settings.sandbox.unwrap_or_default();
        let from_config = if trusted { &config.permissions.allow[..] } else { &[] };
        Ok(Policy {
            cwd: root.session.cwd.clone(),
            trusted,
            edits: settings.edits.unwrap_or_default(),
            on_ask: settings.on_ask.unwrap_or_default(),
            allow: [folder.allow, parse(from_config)?, parse(&settings.allow.unwrap_or_default())?]
                .concat(),
            deny: [
                folder.deny,
                parse(&config.permissions.deny)?,
                parse(&settings.deny.unwrap_or_default())?,
            ]
            .concat(),
            reviewable: parse(&config.permissions.reviewable)?,
            sandbox_mode: sandbox.mode.unwrap_or(config.sandbox.mode),
            writable: [config.sandbox.writable.clone(), sandbox.writable.unwrap_or_default()]
                .concat(),
            network: sandbox.network.unwrap_or(config.sandbox.network),
            has_sandbox: sandbox::support().is_enforced(),
            config_dir: paths.config_dir.clone(),
            state_dir: paths.state_dir.clone(),
            socket: paths.socket.clone(),
            output_dir: root.log_dir(),
        })
    }
}

fn parse(rules: &[String]) -> Result<Vec<Rule>> {
    rules
        .iter()
        .map(|rule| rule.parse().map_err(|error| Error::config(format!("{error:#}"))))
        .collect()
}
