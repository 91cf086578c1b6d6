//! `glob`.

use async_trait::async_trait;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Kind, Prepared, PreparedCall, Spool, ToolFlags, ToolResult,
    Workspace, optional, required, until_cancelled,
};
use cxagent_permission::Access;

use super::links::leads_to_folder;
use super::pattern::Pattern;
use super::{Tally, relative, walk};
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

const DEFAULT_LIMIT: usize = 200;

fn prepare(arguments: &Arguments, workspace: &Workspace) -> Prepared {
    let (folders, pattern) = split(arguments.text("pattern"));
    let root = std::path::Path::new(arguments.text("path")).join(folders);
    let is_shallow = pattern.starts_with("./") && !pattern.contains("**");
    Ok(Box::new(Glob {
        root: Target::new(&root.to_string_lossy(), workspace)?,
        matcher: Pattern::new(&pattern)?,
        depth: is_shallow.then(|| pattern.matches('/').count()),
        limit: arguments.count("limit").unwrap_or(DEFAULT_LIMIT),
        pattern,
    }))
}

/// Takes the literal folders off the front. They belong to the root, where the gate sees them.
fn split(pattern: &str) -> (&str, String) {
    let literal = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
    match pattern.split_at(literal.rfind('/').map_or(0, |slash| slash + 1)) {
        (folders, "") => (folders, "*".into()),
        ("", pattern) => ("", pattern.into()),
        (folders, rest) => (folders, format!("./{rest}")),
    }
}

struct Glob {
    root: Target,
    pattern: String,
    matcher: Pattern,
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
        let mut spool = Spool::new(workspace, &call.id);
        until_cancelled(call.cancel.clone(), move || {
            let mut tally = Tally::new(self.limit);
            for entry in walk(&self.root, self.depth, &call)? {
                if let Ok(entry) = &entry
                    && self.depth.is_none_or(|depth| entry.depth() < depth)
                    && leads_to_folder(entry)
                {
                    tally.links.note(entry, &self.root);
                }
                match entry {
                    Err(error) => tally.skip(error),
                    Ok(file) if !self.matcher.matches(relative(&file, &self.root)) => {}
                    Ok(_) if !tally.admit() => break,
                    Ok(file) => spool.push(&format!("{}\n", self.root.show(file.path()))),
                }
            }
            Ok(ToolResult::text(spool.excerpt(&tally.footer("No files match."))))
        })
        .await
    }
}
