//! The tool `glob`, which finds files by their names.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Kind, Prepared, PreparedCall, Spool, ToolError, ToolFlags,
    ToolResult, Workspace, optional, required, until_cancelled,
};
use cxagent_permission::Access;
use ignore::DirEntry;

use super::links::leads_to_folder;
use super::pattern::Pattern;
use super::tally::Tally;
use super::walk::{Walk, Worth, relative};
use crate::features::files::target::Target;

pub const GLOB: BuiltIn = BuiltIn {
    name: "glob",
    description: include_str!("../prompts/glob.md"),
    parameters: &[
        required("pattern"),
        optional("path", Kind::Text),
        optional("limit", Kind::Count),
    ],
    flags: ToolFlags::CONCURRENT,
    prepare,
};

const DEFAULT_FILES: usize = 200;

fn prepare(arguments: &Arguments, workspace: &Workspace) -> Prepared {
    let (folders, pattern) = split(arguments.text("pattern"));
    let root = Path::new(arguments.text("path")).join(folders);
    let is_shallow = pattern.starts_with("./") && !pattern.contains("**");
    Ok(Box::new(Glob {
        root: Target::new(&root.to_string_lossy(), workspace)?,
        matcher: Pattern::new(&pattern)?,
        depth: if is_shallow { Some(pattern.matches('/').count()) } else { None },
        limit: arguments.count("limit").unwrap_or(DEFAULT_FILES),
        pattern,
    }))
}

/// Takes the literal folders off the front. They belong to the root, where the gate sees them.
fn split(pattern: &str) -> (&str, String) {
    let literal = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
    let folders_end = literal.rfind('/').map_or(0, |slash| slash + 1);
    match pattern.split_at(folders_end) {
        (folders, "") => (folders, "*".into()),
        ("", pattern) => ("", pattern.into()),
        (folders, rest) => (folders, format!("./{rest}")),
    }
}

struct Glob {
    root: Target,
    pattern: String,
    matcher: Pattern,
    /// How deep a match can lie, if the pattern limits that.
    depth: Option<usize>,
    limit: usize,
}

#[async_trait]
impl PreparedCall for Glob {
    fn summary(&self) -> String {
        format!("Find {} in {}", self.pattern.trim_start_matches("./"), self.root)
    }

    fn access(&self) -> Access {
        Access::Read { path: self.root.real.clone(), shows_content: false }
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let spool = Spool::new(workspace, &call.id);
        until_cancelled(call.cancel.clone(), move || Arc::new(*self).search(spool, &call)).await
    }
}

impl Glob {
    fn search(
        self: Arc<Self>,
        mut spool: Spool,
        call: &CallContext,
    ) -> Result<ToolResult, ToolError> {
        let mut tally = Tally::new(self.limit);
        let Self { ref root, depth, limit, .. } = *self;
        let search = self.clone();
        let is_of_interest = Arc::new(move |entry: &DirEntry| {
            search.matches(entry) || search.is_unfollowed_link(entry)
        });
        let walk = Walk { root, depth, limit, counting_ends: Instant::now(), is_of_interest, call };
        let examine =
            |entry: &DirEntry| if self.matches(entry) { Worth::Matches(1) } else { Worth::Note };
        for entry in walk.run(|| examine)?.in_order() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    tally.skip(error);
                    continue;
                }
            };
            if self.is_unfollowed_link(&entry) {
                tally.links.add(&entry, &self.root);
            }
            if !self.matches(&entry) {
                continue;
            }
            if !tally.count_match() {
                break;
            }
            spool.push(&format!("{}\n", self.root.show(entry.path())));
        }
        Ok(ToolResult::text(spool.excerpt(&tally.footer("No files match.", ""))))
    }

    fn matches(&self, entry: &DirEntry) -> bool {
        self.matcher.matches(relative(entry, &self.root))
    }

    /// Whether this is a link to a folder that could hold matches.
    fn is_unfollowed_link(&self, entry: &DirEntry) -> bool {
        self.depth.is_none_or(|depth| entry.depth() < depth) && leads_to_folder(entry)
    }
}
