//! The decision on text that is typed into a job.
//!
//! The job may be a shell, so the text is examined as a command. But it may be any other program, to
//! which a harmless command means something else, and it keeps the sandbox that it has.

use cxagent_os::Confinement;
use cxagent_protocol::Approver;

use super::command::examine;
use super::verdict::{Finding, Needs, RequiredApproval, Verdict, conclude};
use crate::access::Grant;
use crate::boundary::Boundary;
use crate::command::Command;
use crate::rule::JOB;

pub fn decide(boundary: &Boundary, typed: &Command, confinement: Confinement) -> Verdict {
    let policy = &boundary.policy;
    let is_contained = policy.is_contained() && confinement == Confinement::Contained;
    let finding = match examine(boundary, typed, confinement == Confinement::OutsideSandbox) {
        Finding::Denied(reason) => Finding::Denied(reason),
        Finding::NeedsApproval(approval) if is_contained || approval.needs > Needs::Person => {
            Finding::NeedsApproval(approval)
        }
        _ if is_contained => Finding::Passes(Approver::Sandbox),
        Finding::Passes(Approver::Rule) => Finding::Passes(Approver::Rule),
        _ if policy.allow.iter().any(|rule| rule.covers(JOB)) => Finding::Passes(Approver::Rule),
        as_command => {
            let needs = match as_command {
                _ if confinement == Confinement::None => Needs::Person,
                Finding::NeedsApproval(approval) => approval.needs,
                Finding::Passes(_) | Finding::Denied(_) => Needs::Classifier,
            };
            Finding::NeedsApproval(RequiredApproval {
                reason: "The program may run what is typed into it.".into(),
                paths: Vec::new(),
                rules: JOB.parse().into_iter().collect(),
                needs,
            })
        }
    };
    conclude(policy, finding, Grant::plain)
}
