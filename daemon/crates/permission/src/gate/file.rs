//! The decision on a read or a write.

use std::path::Path;
use std::sync::Arc;

use cxagent_protocol::{Approver, EditMode};

use super::{Doubt, Finding, Needs, Verdict, conclude, denied_by, guarded};
use crate::access::Grant;
use crate::boundary::{Boundary, Place};
use crate::rule::{PathPattern, READ_FILE, Rule, WRITE_FILE};

pub fn decide(boundary: &Arc<Boundary>, tool: &str, path: &Path, writes: bool) -> Verdict {
    let shared = boundary.clone();
    let searcher = tool.to_owned();
    // A person who allows a search in the config directory means that too.
    let hides_private = boundary.place(path, false) != Place::Private;
    let hides = Arc::new(move |found: &Path| {
        shared.denial(&searcher, found).is_some()
            || (hides_private && shared.place(found, false) == Place::Private)
    });
    let shared = boundary.clone();
    let reader = if writes { READ_FILE } else { tool }.to_owned();
    let withholds = Arc::new(move |found: &Path| shared.withholds(&reader, found));
    let grant = |by| {
        let mut grant =
            Grant { hides: hides.clone(), withholds: withholds.clone(), ..Grant::plain(by) };
        // A rule that allows writes doesn't let an edit's result show a secret file's text.
        if writes && by == Approver::Rule && withholds(path) {
            grant.hides = withholds.clone();
        }
        grant
    };
    conclude(&boundary.policy, examine(boundary, tool, path, writes), grant)
}

pub(super) fn examine(boundary: &Boundary, tool: &str, path: &Path, writes: bool) -> Finding {
    // A replacement that misses shows the text around it, so it is a read as well.
    let as_read = || boundary.denial(READ_FILE, path).filter(|_| tool == "replace_in_file");
    if let Some(rule) = boundary.denial(tool, path).or_else(as_read) {
        return Finding::Denied(denied_by(rule));
    }
    let place = boundary.place(path, writes);
    if let Some(doubt) = guarded(place, path) {
        return Finding::Doubt(doubt);
    }
    let policy = &boundary.policy;
    // An edit shows the text around it, and stores the old content.
    let shows_content = tool != "glob" && (!writes || path.exists());
    let is_secret = shows_content && boundary.is_secret(path);
    let reason = match place {
        _ if is_secret && !(writes && boundary.allows(READ_FILE, path)) => {
            format!("{} usually holds secrets.", path.display())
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
    if boundary.allows(tool, path) {
        return Finding::Passes(Approver::Rule);
    }
    let is_reviewable = !is_secret && boundary.is_reviewable(tool, path);
    Finding::Doubt(Doubt {
        reason,
        paths: vec![path.into()],
        rules: rule_for(path.strip_prefix(&policy.cwd).unwrap_or(path), writes)
            .into_iter()
            .collect(),
        needs: if is_reviewable { Needs::Classifier } else { Needs::Person },
    })
}

fn rule_for(path: &Path, writes: bool) -> Option<Rule> {
    let tool = if writes { WRITE_FILE } else { READ_FILE };
    format!("{tool}({})", PathPattern::quote(path)?).parse().ok()
}
