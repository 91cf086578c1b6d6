//! The gate's verdict, and the last steps towards it, which all kinds of call share.

use std::path::{Path, PathBuf};

use cxagent_protocol::{Approver, EditMode, OnAsk};

use crate::access::Grant;
use crate::boundary::Place;
use crate::policy::Policy;
use crate::rule::Rule;

pub enum Verdict {
    Allowed(Grant),
    /// The text tells the model why.
    Refused(String),
    /// The call is refused because it needs a person, and none can be asked.
    Unattended(String),
    Ask(Request),
    /// The classifier is asked first. Without `if_allowed`, only its `DENY` counts.
    Review {
        if_allowed: Option<Grant>,
        otherwise: Box<Verdict>,
    },
}

/// What a person is asked.
#[derive(Clone)]
pub struct Request {
    pub reason: String,
    pub paths: Vec<PathBuf>,
    /// The answer "always" stores these: a rule for each part of the call that needs one.
    pub rules: Vec<Rule>,
    pub grant: Grant,
}

/// How far a call gets by the boundary and the rules alone.
pub enum Finding {
    Denied(String),
    Passes(Approver),
    NeedsApproval(RequiredApproval),
}

/// Why a call needs an approval, and whose.
pub struct RequiredApproval {
    pub reason: String,
    pub paths: Vec<PathBuf>,
    pub rules: Vec<Rule>,
    pub needs: Needs,
}

impl RequiredApproval {
    /// Gives an approval that no rule can spare. The person also learns what the gate has found.
    fn of_person(reason: &str, finding: Finding) -> Self {
        let (reason, paths) = match finding {
            Finding::NeedsApproval(found) => (format!("{reason} {}", found.reason), found.paths),
            Finding::Passes(_) | Finding::Denied(_) => (reason.to_owned(), Vec::new()),
        };
        Self { reason, paths, rules: Vec::new(), needs: Needs::PersonOnly }
    }
}

/// The least approval that will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Classifier,
    /// A person or `onAsk` approves, but the classifier may deny the call first.
    Person,
    /// A person or `onAsk` approves, and the classifier never sees the call.
    PersonDirectly,
    /// Not even `onAsk` may answer.
    PersonOnly,
}

/// Turns a finding into a verdict, by deciding who is asked: the classifier, `onAsk` or a person.
pub fn conclude(policy: &Policy, finding: Finding, grant: impl Fn(Approver) -> Grant) -> Verdict {
    let RequiredApproval { reason, paths, rules, needs } = match (finding, &policy.must_ask) {
        (Finding::Denied(reason), _) => return Verdict::Refused(reason),
        (finding, Some(reason)) => RequiredApproval::of_person(reason, finding),
        (Finding::Passes(by), None) => return Verdict::Allowed(grant(by)),
        (Finding::NeedsApproval(approval), None) => approval,
    };
    if policy.hook_allows && needs <= Needs::Person {
        return Verdict::Allowed(grant(Approver::Hook));
    }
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
    let if_allowed =
        if needs == Needs::Classifier { Some(grant(Approver::Classifier)) } else { None };
    Verdict::Review { if_allowed, otherwise: Box::new(answer) }
}

/// Tells a read-only agent why its call is refused.
pub fn only_reads(policy: &Policy) -> String {
    let exception = match &policy.plan {
        Some(plan) => format!(" Only the plan, {}, may be written.", plan.display()),
        None => String::new(),
    };
    let cause = if policy.is_planning { "Plan mode is on. " } else { "" };
    format!(
        "{cause}You may only read, and this is not known to change nothing. Use tools and commands that \
         only read, inside the working directory.{exception}"
    )
}

pub fn denied_by(rule: &Rule) -> String {
    format!("The deny rule {rule} refuses this. Don't try to get around it.")
}

/// Gives the approval that a protected or private path needs. The classifier has no say in it.
pub fn guarded(place: Place, path: &Path) -> Option<RequiredApproval> {
    let (needs, what) = match place {
        Place::Inside | Place::Outside => return None,
        Place::Protected(name) => {
            (Needs::PersonDirectly, format!("at or under {name}, where writes are protected"))
        }
        Place::Private => {
            (Needs::PersonOnly, "where cxagent keeps its settings, state or keys".into())
        }
    };
    let reason = format!("{} is {what}.", path.display());
    Some(RequiredApproval { reason, paths: vec![path.into()], rules: Vec::new(), needs })
}
