//! The doctor's check of each file that holds a project's settings.

use cxagent_core::config::project::{Review, summary};
use cxagent_protocol::Check;

use super::check::{failed, ok, warning};

pub fn checks(review: &Review) -> Vec<Check> {
    let mut checks = Vec::new();
    if let Some(problem) = &review.snapshot.project.blocker {
        checks.push(failed("project", problem, "Fix the file, and try again."));
    }
    for file in &review.files {
        let detail = summary::line(file);
        checks.push(if summary::is_whole(file) {
            ok("project", detail)
        } else if summary::needs_approval(file) {
            warning("project", detail, "Run `cxagent project approve`.")
        } else {
            warning("project", detail, "`cxagent project` lists all that has no effect.")
        });
    }
    checks
}
