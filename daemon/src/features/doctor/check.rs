//! Makes the result of one check.

use cxagent_protocol::{Check, CheckResult};

pub fn ok(name: &str, detail: impl Into<String>) -> Check {
    Check { name: name.into(), result: CheckResult::Ok, detail: detail.into(), fix: None }
}

pub fn warning(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Check {
    problem(CheckResult::Warning, name, detail.into(), fix.into())
}

pub fn failed(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Check {
    problem(CheckResult::Failed, name, detail.into(), fix.into())
}

fn problem(result: CheckResult, name: &str, detail: String, fix: String) -> Check {
    Check { name: name.into(), result, detail, fix: Some(fix) }
}
