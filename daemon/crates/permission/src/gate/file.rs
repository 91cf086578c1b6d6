//! The decision on a read or a write.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_protocol::{Approver, EditMode};

use super::verdict::{Finding, Needs, RequiredApproval, Verdict, conclude, denied_by, guarded};
use crate::access::Grant;
use crate::boundary::{Boundary, Place};
use crate::rule::{PathPattern, READ_FILE, Rule, WRITE_FILE};

pub(super) fn decide(boundary: &Arc<Boundary>, call: FileCall, paths: &[PathBuf]) -> Verdict {
    let finding = examine_all(boundary, &call, paths);
    // A person who allows a search in the config directory means the files there too.
    let hides_private = paths.iter().all(|path| boundary.place(path, false) != Place::Private);
    let hides = Arc::new({
        let boundary = boundary.clone();
        let call = call.clone();
        move |found: &Path| {
            call.denial(&boundary, found).is_some()
                || (call.writes
                    && call.shows_content
                    && boundary.denial(READ_FILE, found).is_some())
                || (hides_private && boundary.place(found, false) == Place::Private)
        }
    });
    let withholds = Arc::new({
        let boundary = boundary.clone();
        let reader = if call.writes { READ_FILE.to_owned() } else { call.tool.clone() };
        move |found: &Path| {
            (boundary.withholds(READ_FILE, found) && boundary.withholds(&reader, found))
                || (boundary.policy.must_ask.is_none() && boundary.asks_to_read(found))
        }
    });
    let grant = |by| {
        let mut grant =
            Grant { hides: hides.clone(), withholds: withholds.clone(), ..Grant::plain(by) };
        // A rule that allows writes doesn't let an edit's result show a secret file's text.
        let is_by_rule = matches!(by, Approver::Rule | Approver::Hook);
        if call.writes && is_by_rule && paths.iter().any(|path| withholds(path)) {
            let hides = hides.clone();
            let withholds = withholds.clone();
            grant.hides = Arc::new(move |found| hides(found) || withholds(found));
        }
        grant
    };
    conclude(&boundary.policy, finding, grant)
}

/// What a call does to files, apart from which files they are.
#[derive(Clone)]
pub(super) struct FileCall {
    tool: String,
    writes: bool,
    shows_content: bool,
}

impl FileCall {
    pub(super) fn new(tool: &str, writes: bool, shows_content: bool) -> Self {
        Self { tool: tool.to_owned(), writes, shows_content }
    }

    /// A rule covers the call if it names the tool, or the kind of access that the call has.
    fn rule_names(&self) -> [&str; 2] {
        [if self.writes { WRITE_FILE } else { READ_FILE }, &self.tool]
    }

    pub(super) fn denial<'a>(&self, boundary: &'a Boundary, path: &Path) -> Option<&'a Rule> {
        self.rule_names().iter().find_map(|name| boundary.denial(name, path))
    }
}

/// A call gets only as far as the path that gets least far.
fn examine_all(boundary: &Boundary, call: &FileCall, paths: &[PathBuf]) -> Finding {
    if paths.is_empty() {
        return Finding::Denied("The call names no file, so it can't be checked.".into());
    }
    let mut approver = Approver::Boundary;
    let mut combined: Option<RequiredApproval> = None;
    for path in paths {
        match (examine(boundary, call, path), &mut combined) {
            (Finding::Denied(reason), _) => return Finding::Denied(reason),
            (Finding::Passes(Approver::Boundary), _) => {}
            (Finding::Passes(by), _) => approver = by,
            (Finding::NeedsApproval(approval), None) => combined = Some(approval),
            (Finding::NeedsApproval(approval), Some(all)) => {
                if !all.reason.contains(&approval.reason) {
                    all.reason = format!("{} {}", all.reason, approval.reason);
                }
                all.paths.extend(approval.paths);
                all.rules.extend(approval.rules);
                all.needs = all.needs.max(approval.needs);
            }
        }
    }
    match combined {
        Some(approval) => Finding::NeedsApproval(approval),
        None => Finding::Passes(approver),
    }
}

pub(super) fn examine(boundary: &Boundary, call: &FileCall, path: &Path) -> Finding {
    let writes = call.writes;
    if let Some(rule) = call.denial(boundary, path) {
        return Finding::Denied(denied_by(rule));
    }
    if call.shows_content
        && let Some(rule) = boundary.denial(READ_FILE, path)
    {
        return Finding::Denied(denied_by(rule));
    }
    let place = boundary.place(path, writes);
    if let Some(approval) = guarded(place, path) {
        return Finding::NeedsApproval(approval);
    }
    let policy = &boundary.policy;
    // Every edit stores the old content, and its diff has the text around the change.
    let exposes_content = if writes { path.exists() } else { call.shows_content };
    let is_secret = exposes_content && boundary.is_secret(path);
    let reason = match place {
        _ if is_secret && !(writes && boundary.allows(READ_FILE, path)) => {
            format!("{} usually holds secrets.", path.display())
        }
        _ if boundary.is_temporary(path) => return Finding::Passes(Approver::Boundary),
        Place::Inside if policy.is_planning && policy.plan.as_deref() == Some(path) => {
            return Finding::Passes(Approver::Boundary);
        }
        Place::Inside if writes && !policy.trusted => {
            "This folder is not trusted, so every edit asks.".into()
        }
        Place::Inside
            if writes && matches!(policy.edits, EditMode::AlwaysAsk | EditMode::Unknown) =>
        {
            "The edit mode is always-ask.".into()
        }
        Place::Inside => return Finding::Passes(Approver::Boundary),
        _ => format!("{} is outside the working directory.", path.display()),
    };
    let names = call.rule_names();
    if names.iter().any(|name| boundary.allows(name, path)) {
        return Finding::Passes(Approver::Rule);
    }
    let is_reviewable = !is_secret && names.iter().any(|name| boundary.is_reviewable(name, path));
    let rule = rule_for(path.strip_prefix(&policy.cwd).unwrap_or(path), writes);
    Finding::NeedsApproval(RequiredApproval {
        reason,
        paths: vec![path.into()],
        rules: rule.into_iter().collect(),
        needs: if is_reviewable { Needs::Classifier } else { Needs::Person },
    })
}

fn rule_for(path: &Path, writes: bool) -> Option<Rule> {
    let tool = if writes { WRITE_FILE } else { READ_FILE };
    format!("{tool}({})", PathPattern::quote(path)?).parse().ok()
}
