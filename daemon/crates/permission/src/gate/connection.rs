//! The decision on a connection that a sandboxed command wants to make through its proxy.

use cxagent_protocol::Approver;

use super::verdict::{Finding, Needs, RequiredApproval, Verdict, conclude, denied_by};
use crate::access::Grant;
use crate::network::{Endpoint, Host, Reach};
use crate::policy::Policy;
use crate::rule::{DOMAIN, Pattern, Rule};

pub fn decide(policy: &Policy, endpoint: &Endpoint) -> Verdict {
    conclude(policy, examine(policy, endpoint), Grant::plain)
}

pub(super) fn denial<'a>(policy: &'a Policy, endpoint: &Endpoint) -> Option<&'a Rule> {
    let is_denied_by = |rule: &&Rule| match rule.pattern() {
        Pattern::Origin(origin) => origin.matches_endpoint(endpoint),
        _ => rule.names_endpoint(endpoint),
    };
    policy.deny.iter().find(is_denied_by)
}

fn examine(policy: &Policy, endpoint: &Endpoint) -> Finding {
    if let Some(rule) = denial(policy, endpoint) {
        return Finding::Denied(denied_by(rule));
    }
    if is_allowed(policy, endpoint) {
        return Finding::Passes(Approver::Rule);
    }
    let domain = endpoint.as_domain();
    let reason = match reach(&endpoint.host) {
        Reach::Public => format!("{domain} is not in sandbox.domains."),
        Reach::Private => format!("{domain} is on a private network, and not in sandbox.domains."),
        Reach::Special => {
            return Finding::Denied(format!(
                "{} is the user's machine or a service for it, which only sandbox.domains can open. \
                 Don't try to get around it.",
                endpoint.host
            ));
        }
    };
    let rules = format!("{DOMAIN}({domain})").parse().into_iter().collect();
    // Like a request to leave the sandbox, this is not for `--yes` to answer.
    let needs = Needs::PersonOnly;
    Finding::NeedsApproval(RequiredApproval { reason, paths: Vec::new(), rules, needs })
}

/// A web tool obeys `domain` rules that deny. In a contained session, it needs no approval to go
/// where a command could.
pub fn examine_for_web_tool(policy: &Policy, endpoint: &Endpoint) -> Option<Finding> {
    if let Some(rule) = policy.deny.iter().find(|rule| rule.names_endpoint(endpoint)) {
        Some(Finding::Denied(denied_by(rule)))
    } else if !policy.has_own_loopback() {
        None
    } else if endpoint.host.loopback().is_some() {
        Some(Finding::Passes(Approver::Sandbox))
    } else if matches!(examine(policy, endpoint), Finding::Passes(_)) {
        Some(Finding::Passes(Approver::Rule))
    } else {
        None
    }
}

/// Whether `sandbox.domains` or an allow rule covers the endpoint.
fn is_allowed(policy: &Policy, endpoint: &Endpoint) -> bool {
    let covers = |rule: &Rule| match rule.pattern() {
        Pattern::Any => rule.covers(DOMAIN) && reach(&endpoint.host) == Reach::Public,
        _ => rule.names_endpoint(endpoint),
    };
    policy.domains.iter().any(|domain| domain.matches(endpoint)) || policy.allow.iter().any(covers)
}

/// A name counts as public here. Its addresses are judged once it is allowed, since even to look
/// it up sends it away.
fn reach(host: &Host) -> Reach {
    match host {
        Host::Address(address) => Reach::of(*address),
        Host::Name(_) if host.loopback().is_some() => Reach::Special,
        Host::Name(_) => Reach::Public,
    }
}
