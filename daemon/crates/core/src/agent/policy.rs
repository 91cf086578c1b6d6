//! Gathers what the gate decides by, from the config, the folder and the session.

use std::path::Path;

use cxagent_os::sandbox;
use cxagent_permission::{DOMAIN, Policy, Rule, Stored};
use cxagent_protocol::{EditMode, Effect};

use super::context::AgentContext;
use super::turn::TurnLoop;
use crate::config::{ProjectRule, Snapshot};
use crate::session::{Error, Result};

/// A rule, and where it comes from.
pub struct ListedRule {
    pub effect: Effect,
    pub rule: Rule,
    pub source: RuleSource,
}

#[derive(Clone, PartialEq)]
pub enum RuleSource {
    Config,
    /// The file of this name, which is a project's or another agent's.
    File(String),
    Folder,
    Session,
}

impl AgentContext {
    /// The policy as it is now. A sub-agent has that of the top-level agent.
    pub fn policy(&self) -> Result<Policy> {
        let root = self.root();
        let settings = root.settings();
        let config = root.config();
        let paths = &root.core.paths;
        let (trusted, rules) = root.trust_and_rules()?;
        let in_force = |effect| {
            let rules =
                rules.iter().filter(|listed| listed.effect == effect && listed.holds(trusted));
            rules.map(|listed| listed.rule.clone()).collect()
        };
        let sandbox = settings.sandbox.unwrap_or_default();
        let mut writable = config.sandbox.writable.clone();
        writable.extend(sandbox.writable.unwrap_or_default());
        let mut domains = config.sandbox.domains.clone();
        for text in sandbox.domains.iter().flatten() {
            domains.push(text.parse().map_err(|error| Error::config(format!("{error:#}")))?);
        }
        let lack = sandbox::containment().err();
        let mut obstacle = None;
        if let Some(lack) = lack
            && !config.sandbox.in_container
        {
            obstacle = Some(format!("{} {}", lack.reason, lack.fix));
        }
        Ok(Policy {
            cwd: root.session.cwd(),
            trusted: trusted == Some(true),
            edits: settings.edits.unwrap_or_default(),
            on_ask: settings.on_ask.unwrap_or_default(),
            read_only: self.role.is_read_only || self.is_planning(),
            is_planning: self.is_planning(),
            plan: self.plan_file(),
            allow: in_force(Effect::Allow),
            deny: in_force(Effect::Deny),
            ask: in_force(Effect::Ask),
            blocker: root.snapshot.project.blocker.clone(),
            reviewable: parse(&config.permissions.reviewable)?,
            hook_allows: false,
            must_ask: None,
            jobs: root.session.jobs().pids(),
            sandbox_mode: sandbox.mode.unwrap_or(config.sandbox.mode),
            writable,
            domains,
            network: sandbox.network.unwrap_or(config.sandbox.network),
            has_sandbox: sandbox::support().is_enforced(),
            has_namespaces: lack.is_none(),
            obstacle,
            config_dir: paths.config_dir.clone(),
            state_dir: paths.state_dir.clone(),
            socket: paths.socket.clone(),
            also_private: match &paths.lasting {
                Some(lasting) => vec![lasting.state_dir.clone(), lasting.live_socket()],
                None => Vec::new(),
            },
            output_dir: root.log_dir(),
            temp_dir: Some(root.core.scratch.temp_dir(&root.session.id)),
        })
    }

    /// Starts a turn under the project's settings. Its restrictions are stored before the agent can
    /// edit the files that have them.
    pub(super) fn enter_project(&self) -> Result<()> {
        let project = &self.snapshot.project;
        if let Some(why) = &project.blocker {
            return Err(Error::config(why));
        }
        let stored = self.core.projects.store_observations(project);
        stored.map_err(|error| Error::config(format!("{error:#}")))?;
        let Some((level, text)) = &project.notice else { return Ok(()) };
        let mut transaction = self.root().transaction()?;
        if transaction.notices.contains(text) { Ok(()) } else { transaction.notice(*level, text) }
    }

    /// Whether the session's temp folder takes the place of `/tmp`. It would hide what lies there.
    pub(super) fn has_own_tmp(&self) -> bool {
        if self.root().settings().edits != Some(EditMode::Contained) {
            return false;
        }
        let Ok(policy) = self.policy() else { return false };
        let mut needed = vec![policy.cwd.as_path(), &policy.state_dir];
        needed.extend(policy.writable.iter().map(AsRef::<Path>::as_ref));
        needed.extend(self.env.get("HOME").map(Path::new));
        policy.is_contained()
            && sandbox::containment().is_ok()
            && !Path::new("/tmp").is_symlink()
            && !needed.iter().any(|path| path.starts_with("/tmp"))
    }

    /// Whether the folder is trusted, and all rules, including those that need trust to hold.
    pub fn trust_and_rules(&self) -> Result<(Option<bool>, Vec<ListedRule>)> {
        let settings = self.settings();
        let folder = self.folder()?;
        let trusted = folder.trusted;
        let mut rules = ListedRule::lasting(&self.snapshot, folder)?;
        let allow = parse(&settings.allow.unwrap_or_default())?;
        let deny = parse(&settings.deny.unwrap_or_default())?;
        rules.extend(ListedRule::all(RuleSource::Session, allow, deny));
        Ok((trusted, rules))
    }
}

impl TurnLoop {
    pub(super) fn warn_if_not_contained(&self) -> Result<()> {
        // The first policy starts a trial of the sandbox, which a turn may never need.
        if self.agent.root().settings().edits != Some(EditMode::Contained) {
            return Ok(());
        }
        match self.agent.policy()?.why_not_contained() {
            Some(why) => self.agent.root().transaction()?.warn_once(&why),
            None => Ok(()),
        }
    }

    /// Warns of deny rules that can stop nothing, so that a misspelt name gives no false sense of
    /// safety. Such a rule is not refused, since it may name a tool of a server that is added later.
    pub(super) fn warn_of_ineffective_deny_rules(&self) -> Result<()> {
        if self.agent.parent.is_some() {
            return Ok(());
        }
        let (_, rules) = self.agent.trust_and_rules()?;
        for ListedRule { effect, rule, source } in rules {
            // Such a file is shared or written for another agent, and has a notice of its own.
            if effect != Effect::Deny || matches!(source, RuleSource::File(_)) {
                continue;
            }
            // The config warns of its own rules.
            if source != RuleSource::Config
                && let Some(flaw) = rule.flaw()
            {
                self.agent.transaction()?.warn_once(&format!("The deny rule {flaw}."))?;
            }
            if !rule.covers(DOMAIN) && !self.toolset.names().any(|name| rule.covers(name)) {
                self.agent.transaction()?.warn_once(&format!(
                    "The deny rule {rule} names no tool of this session, so it stops nothing. \
                     /tools lists the names."
                ))?;
            }
        }
        Ok(())
    }
}

impl ListedRule {
    /// The rules that belong to no session.
    pub fn lasting(snapshot: &Snapshot, folder: Stored) -> Result<Vec<Self>> {
        let config = &snapshot.config;
        let allow = parse(&config.permissions.allow)?;
        let deny = parse(&config.permissions.deny)?;
        let mut rules = Self::all(RuleSource::Config, allow, deny);
        for rule in parse(&config.permissions.ask)? {
            rules.push(Self { effect: Effect::Ask, rule, source: RuleSource::Config });
        }
        for ProjectRule { effect, rule, file } in snapshot.project.rules.iter().cloned() {
            rules.push(Self { effect, rule, source: RuleSource::File(file) });
        }
        rules.extend(Self::all(RuleSource::Folder, folder.allow, folder.deny));
        Ok(rules)
    }

    /// Whether the rule is in force. An allow rule that was stored or approved for this very folder
    /// needs no trust, but distrust outweighs it.
    pub fn holds(&self, trusted: Option<bool>) -> bool {
        match (self.effect, &self.source) {
            (Effect::Allow, RuleSource::Config) => trusted == Some(true),
            (Effect::Allow, RuleSource::Folder | RuleSource::File(_)) => trusted != Some(false),
            _ => true,
        }
    }

    fn all(source: RuleSource, allow: Vec<Rule>, deny: Vec<Rule>) -> Vec<Self> {
        let listed = |effect, rule| Self { effect, rule, source: source.clone() };
        let denying = deny.into_iter().map(|rule| listed(Effect::Deny, rule));
        let allowing = allow.into_iter().map(|rule| listed(Effect::Allow, rule));
        denying.chain(allowing).collect()
    }
}

fn parse(texts: &[String]) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for text in texts {
        rules.push(text.parse().map_err(|error| Error::config(format!("{error:#}")))?);
    }
    Ok(rules)
}
