//! A policy's answers about the paths of its project, for those who list them all.

use std::io;
use std::path::{Path, PathBuf};

use crate::boundary::{Boundary, Place, shared_git_dir};
use crate::policy::Policy;
use crate::rule::{Pattern, READ_FILE, Rule, WRITE_FILE};

pub struct Visibility(Boundary);

impl Visibility {
    pub fn new(mut policy: Policy) -> io::Result<Self> {
        // A rule against a whole tool singles out no file.
        policy.deny.retain(|rule| matches!(rule.pattern(), Pattern::Path(_)));
        policy.allow.retain(|rule| rule.covers(READ_FILE));
        Boundary::new(policy).map(Self)
    }

    /// The root of the repository, or the working directory outside one.
    pub fn project(&self) -> &Path {
        &self.0.project
    }

    /// The `.git` folder that the project has in common with its other worktrees. It need not exist.
    pub fn common_git_dir(&self) -> PathBuf {
        shared_git_dir(self.project()).unwrap_or_else(|| self.project().join(".git"))
    }

    /// Whether the agent may not read this path without an approval.
    pub fn hides(&self, path: &Path) -> bool {
        let boundary = &self.0;
        boundary.denial(READ_FILE, path).is_some()
            || boundary.withholds(READ_FILE, path)
            || boundary.place(path, false) == Place::Private
    }

    /// Whether the agent may not write this path without an approval, whatever the edit mode.
    pub fn protects(&self, path: &Path) -> bool {
        let boundary = &self.0;
        boundary.denial(WRITE_FILE, path).is_some()
            || matches!(boundary.place(path, true), Place::Protected(_))
    }

    /// Two policies with the same key give the same answers.
    pub fn key(&self) -> String {
        let Self(boundary) = self;
        let Policy { cwd, allow, deny, .. } = &boundary.policy;
        let describe = |rules: &[Rule]| -> Vec<String> {
            rules.iter().map(|rule| format!("{rule} {:?}", rule.folder())).collect()
        };
        let secrets = (boundary.withholds_secrets(), &boundary.linked_secret);
        format!("{cwd:?} {secrets:?} {:?} {:?}", describe(allow), describe(deny))
    }
}
