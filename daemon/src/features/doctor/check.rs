//! Makes the result of one check.

use cxagent_protocol::{Check, CheckResult};

pub fn ok(name: &str, detail: impl Into<String>) -> Check {
    without_fix(CheckResult::Ok, name, detail)
}

pub fn warning(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Check {
    Check { fix: Some(fix.into()), ..without_fix(CheckResult::Warning, name, detail) }
}

pub fn failed(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Check {
    Check { fix: Some(fix.into()), ..without_fix(CheckResult::Failed, name, detail) }
}

pub fn without_fix(result: CheckResult, name: &str, detail: impl Into<String>) -> Check {
    Check { name: name.into(), result, detail: detail.into(), fix: None }
}
