//! Matches paths against globs as models write them.

use std::fmt::Display;
use std::path::Path;

use cxagent_core::tool::ToolError;
use globset::{ErrorKind, Glob, GlobBuilder, GlobSet};

use crate::features::files::look_alike;

const MAX_GLOB_BYTES: usize = 4096;
const MAX_BRACES: usize = 32;

/// A compiled glob. It treats names that look alike as the same.
pub struct Pattern(GlobSet);

impl Pattern {
    /// As in an ignore file, a pattern without a slash matches a name at any depth.
    pub fn new(pattern: &str) -> Result<Self, ToolError> {
        let bad = |reason: &dyn Display| {
            ToolError::new(format!("Bad glob: {reason}. Write it like src/**/*.py"))
        };
        // Braces nest, and the library follows them down the stack.
        if pattern.len() > MAX_GLOB_BYTES || pattern.matches('{').count() > MAX_BRACES {
            return Err(bad(&"it is too long"));
        }
        let anchored = match pattern.strip_prefix("./") {
            Some(rest) => rest.into(),
            None if pattern.contains('/') => pattern.into(),
            None => format!("**/{pattern}"),
        };
        let parts: Vec<_> = look_alike::plain(&anchored).split('/').map(or_literal).collect();
        let glob = GlobBuilder::new(&parts.join("/")).literal_separator(true).build();
        match glob.and_then(|glob| GlobSet::new([glob])) {
            Ok(set) => Ok(Self(set)),
            Err(error) => Err(bad(error.kind())),
        }
    }

    pub fn matches(&self, path: &Path) -> bool {
        if path.as_os_str().is_ascii() {
            self.0.is_match(path)
        } else {
            self.0.is_match(look_alike::plain(&path.to_string_lossy()))
        }
    }
}

/// Lets brackets and braces in one part of a path also stand for themselves, since web frameworks
/// and templates have names such as `[lang]` and `{{name}}`.
fn or_literal(part: &str) -> String {
    if !part.contains(['[', '{']) || part.contains([',', '\\']) {
        return part.into();
    }
    let mut literal = String::new();
    for character in part.chars() {
        if "[]{}".contains(character) {
            literal.push('\\');
        }
        literal.push(character);
    }
    match Glob::new(part) {
        Ok(_) => format!("{{{part},{literal}}}"),
        // `[post-id]` can only be a name.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidRange(..)) => literal,
        Err(_) => part.into(),
    }
}
