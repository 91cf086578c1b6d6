//! The gate. [`judge`] gathers the facts, and all that follows is a pure function of them.

mod command;
mod file;
mod remote;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_os::Env;
use cxagent_protocol::{Approver, EditMode, OnAsk};

use self::file::FileCall;
use crate::access::{Access, Grant};
use crate::boundary::{Boundary, Place};
use crate::command::Command;
use crate::policy::Policy;
use crate::rule::{Pattern, READ_FILE, RUN_SHELL, Rule, WRITE_FILE};

pub enum Verdict {
    Allowed(Grant),
    /// With the reason, for the model.
    Refused(String),
    /// Refused because it needs a person, and none can be asked.
    Unattended(String),
    Ask(Request),
    /// The classifier is asked first. Without `if_allowed`, only its `DENY` counts.
    Review {
        if_allowed: Option<Grant>,
        otherwise: Box<Verdict>,
    },
}

/// What a person is asked.
pub struct Request {
    pub reason: String,
    pub paths: Vec<PathBuf>,
    /// What "always" stores: a rule for each part of the call that needs one.
    pub rules: Vec<Rule>,
    pub grant: Grant,
}

/// How far a call gets by the boundary and the rules alone.
enum Finding {
    Denied(String),
    Passes(Approver),
    Doubt(Doubt),
}

struct Doubt {
    reason: String,
    paths: Vec<PathBuf>,
    rules: Vec<Rule>,
    needs: Needs,
}

/// The least approval that will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Needs {
    Classifier,
    /// The classifier may still deny it.
    Person,
    /// A person or `onAsk`, and the classifier never sees it.
    PersonDirectly,
    /// Not even `onAsk` may answer.
    PersonOnly,
}

pub async fn judge(policy: Policy, tool: &str, access: &Access, env: &Env) -> Verdict {
    if let Some(rule) = total_denial(&policy, tool, access) {
        return Verdict::Refused(denied_by(rule));
    }
    let may_change = match access {
        Access::Write { paths, .. } => paths.iter().any(|path| policy.plan.as_ref() != Some(path)),
        Access::External => true,
        Access::Web { read_only, .. } => !read_only,
        Access::Read { .. } | Access::Command { .. } | Access::Free => false,
    };
    if policy.read_only && may_change {
        return Verdict::Refused(only_reads(&policy));
    }
    let judged = async {
        let boundary = |policy| Boundary::new(policy).map(Arc::new);
        io::Result::Ok(match access {
            Access::Free => Verdict::Allowed(Grant::plain(Approver::Boundary)),
            Access::Web { url, .. } => remote::decide(&policy, tool, Some(url)),
            Access::External => remote::decide(&policy, tool, None),
            Access::Read { path, shows_content } => {
                let call = FileCall::new(tool, false, *shows_content);
                file::decide(&boundary(policy)?, call, std::slice::from_ref(path))
            }
            Access::Write { paths, shows_content } => {
                let call = FileCall::new(tool, true, *shows_content);
                file::decide(&boundary(policy)?, call, paths)
            }
            Access::Command { line, dir, outside_sandbox } => {
                let boundary = boundary(policy)?;
                let command = Command::analyse(line, dir, env, &boundary).await?;
                command::decide(&boundary, &command, *outside_sandbox)
            }
        })
    };
    judged
        .await
        .unwrap_or_else(|error| Verdict::Refused(format!("The call can't be checked: {error}.")))
}

/// A deny rule without a pattern that names the tool or its kind of access. No analysis of the
/// call can get past it.
fn total_denial<'a>(policy: &'a Policy, tool: &str, access: &Access) -> Option<&'a Rule> {
    let general_name = match access {
        Access::Read { .. } => READ_FILE,
        Access::Write { .. } => WRITE_FILE,
        Access::Command { .. } => RUN_SHELL,
        Access::Web { .. } | Access::External | Access::Free => tool,
    };
    policy.deny.iter().find(|rule| {
        matches!(rule.pattern(), Pattern::Any) && (rule.covers(tool) || rule.covers(general_name))
    })
}

/// The steps that are the same for every kind of call: the classifier, `onAsk` and the person.
fn conclude(policy: &Policy, finding: Finding, grant: impl Fn(Approver) -> Grant) -> Verdict {
    let Doubt { reason, paths, rules, needs } = match finding {
        Finding::Denied(reason) => return Verdict::Refused(reason),
        Finding::Passes(by) => return Verdict::Allowed(grant(by)),
        Finding::Doubt(doubt) => doubt,
    };
    let answer = match policy.on_ask {
        OnAsk::Wait => {
            Verdict::Ask(Request { reason, paths, rules, grant: grant(Approver::Person) })
        }
        OnAsk::Allow if needs < Needs::PersonOnly => Verdict::Allowed(grant(Approver::Policy)),
        OnAsk::Allow | OnAsk::Deny | OnAsk::Unknown => Verdict::Unattended(format!(
            "This needs a person's approval, and nobody can be asked. {reason}"
        )),
    };
    if policy.edits != EditMode::Auto || !policy.trusted || needs > Needs::Person {
        return answer;
    }
    let if_allowed = (needs == Needs::Classifier).then(|| grant(Approver::Classifier));
    Verdict::Review { if_allowed, otherwise: Box::new(answer) }
}

fn only_reads(policy: &Policy) -> String {
    let exception = match &policy.plan {
        Some(plan) => format!(" Only the plan, {}, may be written.", plan.display()),
        None => String::new(),
    };
    format!(
        "You may only read, and this is not known to change nothing. Use tools and commands that \
         only read, inside the working directory.{exception}"
    )
}

fn denied_by(rule: &Rule) -> String {
    format!("The deny rule {rule} refuses this. Don't try to get around it.")
}

/// The doubt about a path that goes straight to a person.
fn guarded(place: Place, path: &Path) -> Option<Doubt> {
    let (needs, what) = match place {
        Place::Inside | Place::Outside => return None,
        Place::Protected(name) => {
            (Needs::PersonDirectly, format!("under {name}, where writes are protected"))
        }
        Place::Private => {
            (Needs::PersonOnly, "where cxagent keeps its settings, state or keys".into())
        }
    };
    let reason = format!("{} is {what}.", path.display());
    Some(Doubt { reason, paths: vec![path.into()], rules: Vec::new(), needs })
}
