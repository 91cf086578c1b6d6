//! Which files a client must not send to the model by itself, as an editor does with the open one.

use std::io;
use std::path::Path;

use crate::boundary::{Boundary, Place};
use crate::path::real_path;
use crate::policy::Policy;
use crate::rule::READ_FILE;

pub struct Withholding(Boundary);

impl Withholding {
    pub fn new(policy: Policy) -> io::Result<Self> {
        Boundary::new(policy).map(Self)
    }

    /// Why the file at this path is withheld, by its name or by where its links lead. Nothing that
    /// allows counts, since nobody has asked for the file.
    pub fn reason(&self, path: &Path) -> Option<String> {
        let policy = &self.0.policy;
        if let Some(blocker) = &policy.blocker {
            return Some(blocker.clone());
        }
        let path = policy.cwd.join(path);
        match real_path(&path) {
            Ok(real) => self.reason_at(&real).or_else(|| self.reason_at(&path)),
            Err(error) => Some(format!("its links can't be followed: {error}")),
        }
    }

    fn reason_at(&self, path: &Path) -> Option<String> {
        let Self(boundary) = self;
        if let Some(rule) = boundary.denial(READ_FILE, path) {
            Some(format!("the rule {rule} denies it"))
        } else if boundary.is_secret(path) {
            Some("it may hold secrets".into())
        } else if boundary.asks_to_read(path) {
            Some("a rule asks before it is read".into())
        } else if boundary.place(path, false) == Place::Private {
            Some("it is one of cxagent's own files".into())
        } else {
            None
        }
    }
}
