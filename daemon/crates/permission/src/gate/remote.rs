//! The decision on a call that leaves the daemon's sight: a web request or an MCP tool.

use cxagent_protocol::Approver;
use reqwest::Url;

use super::connection;
use super::verdict::{Finding, Needs, RequiredApproval, Verdict, conclude, denied_by};
use crate::access::Grant;
use crate::network::Endpoint;
use crate::policy::Policy;
use crate::rule::{OriginPattern, Pattern, Rule};

const WEB_TOOLS: [&str; 2] = ["web_fetch", "http_request"];

/// Only the web tools have a `url`.
pub fn decide(policy: &Policy, tool: &str, url: Option<&Url>, only_fetches: bool) -> Verdict {
    let mut finding = examine(policy, tool, url);
    // Either tool can fetch from an origin that is approved for the other. A rule for fetching
    // still lets no request change anything.
    if only_fetches
        && matches!(finding, Finding::NeedsApproval(_))
        && WEB_TOOLS.iter().any(|tool| matches!(examine(policy, tool, url), Finding::Passes(_)))
    {
        finding = Finding::Passes(Approver::Rule);
    }
    conclude(policy, finding, |by| Grant {
        is_contained: policy.has_own_loopback(),
        ..Grant::plain(by)
    })
}

fn examine(policy: &Policy, tool: &str, url: Option<&Url>) -> Finding {
    let covers = |rule: &Rule, fits: fn(&OriginPattern, &Url) -> bool| {
        rule.covers(tool)
            && match rule.pattern() {
                Pattern::Origin(origin) => url.is_some_and(|url| fits(origin, url)),
                pattern => matches!(pattern, Pattern::Any),
            }
    };
    if let Some(rule) = policy.deny.iter().find(|rule| covers(rule, OriginPattern::matches_site)) {
        return Finding::Denied(denied_by(rule));
    }
    if let Some(endpoint) = url.and_then(Endpoint::of_url)
        && let Some(finding) = connection::examine_for_web_tool(policy, &endpoint)
    {
        return finding;
    }
    let is_in = |rules: &[Rule]| rules.iter().any(|rule| covers(rule, OriginPattern::matches));
    if is_in(&policy.allow) {
        return Finding::Passes(Approver::Rule);
    }
    let (reason, rule) = match url.map(|url| url.origin().ascii_serialization()) {
        Some(origin) => (format!("It sends a request to {origin}."), format!("{tool}({origin})")),
        None => (
            format!("{tool} belongs to an MCP server or a client, and can do what that can."),
            tool.into(),
        ),
    };
    Finding::NeedsApproval(RequiredApproval {
        reason,
        paths: Vec::new(),
        rules: rule.parse().into_iter().collect(),
        needs: if is_in(&policy.reviewable) { Needs::Classifier } else { Needs::Person },
    })
}
