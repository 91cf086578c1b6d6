//! Carries what was stored for a folder over to its new name.

use std::path::Path;

use anyhow::Result;

use super::entry::Entry;
use super::{Folders, entry};
use crate::path::transplant;
use crate::rule::PathPattern;

impl Folders {
    /// Copies the deny rules, the distrust and the approved scripts of `from` and its subfolders
    /// to `to`. Trust and allow rules lapse, as they do for a restored copy.
    pub fn follow_rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.edit(|entries| {
            let mut carried = Vec::new();
            for (folder, old) in entries.iter() {
                if let Some(renamed) = transplant(folder, from, to)
                    && renamed.is_dir()
                {
                    carried.push((renamed, old.lapsed()));
                }
            }
            for (folder, old) in carried {
                inherit(entry(entries, &folder)?, old, from, to);
            }
            Ok(())
        })
    }
}

/// A decision that was made under the new name outweighs the old one.
fn inherit(new: &mut Entry, old: Entry, from: &Path, to: &Path) {
    new.trusted = new.trusted.or(old.trusted);
    for rule in old.deny {
        let rule = with_renamed_path(&rule, from, to).unwrap_or(rule);
        if !new.deny.contains(&rule) {
            new.deny.push(rule);
        }
    }
    for (script, digest) in old.approved {
        new.approved.entry(script).or_insert(digest);
    }
}

/// Rewrites a rule that spells out a path in the renamed folder.
fn with_renamed_path(rule: &str, from: &Path, to: &Path) -> Option<String> {
    let (tool, pattern) = rule.strip_suffix(')')?.split_once('(')?;
    let pattern = match pattern.strip_prefix("~/") {
        Some(below_home) => std::env::home_dir()?.join(below_home),
        None => pattern.into(),
    };
    let from = PathPattern::quote(from)?;
    let to = PathPattern::quote(to)?;
    let renamed = transplant(&pattern, from.as_ref(), to.as_ref())?;
    Some(format!("{tool}({})", renamed.display()))
}
