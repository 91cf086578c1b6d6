//! The tool `grep`, which finds lines in files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Kind, Prepared, PreparedCall, Spool, ToolError, ToolFlags,
    ToolResult, Workspace, optional, required, until_cancelled,
};
use cxagent_permission::{Access, left_out_note};
use grep_matcher::LineTerminator;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder};
use ignore::DirEntry;

use super::count::count_matches;
use super::links::leads_to_folder;
use super::pattern::Pattern;
use super::printer::{Layout, Printer};
use super::walk::{Walk, Worth, relative};
use crate::features::files::file;
use crate::features::files::file::Cancellable;
use crate::features::files::target::Target;

pub const GREP: BuiltIn = BuiltIn {
    name: "grep",
    description: include_str!("../prompts/grep.md"),
    parameters: &[
        required("pattern"),
        optional("path", Kind::Text),
        optional("regex", Kind::Flag),
        optional("glob", Kind::Text),
        optional("ignore_case", Kind::Flag),
        optional("context", Kind::Count),
        optional("limit", Kind::Count),
        optional("files_only", Kind::Flag),
    ],
    flags: ToolFlags::CONCURRENT,
    prepare,
};

const DEFAULT_MATCHES: usize = 100;
const MAX_PATTERN_BYTES: usize = 10_000;
const MAX_CONTEXT_LINES: usize = 100;
/// A line and its context must fit in this much memory.
const MAX_BUFFER_BYTES: usize = 32 * 1024 * 1024;
const MAX_REGEX_BYTES: usize = 10 * 1024 * 1024;
const TAKEN_LITERALLY: &str = "The pattern was taken literally; for a regex, set regex to true.";

fn prepare(arguments: &Arguments, workspace: &Workspace) -> Prepared {
    let pattern = arguments.text("pattern");
    if pattern.is_empty() || pattern.len() > MAX_PATTERN_BYTES || pattern.contains(['\n', '\r']) {
        return Err(format!(
            "`pattern` must be one line of text, of 1 to {MAX_PATTERN_BYTES} bytes."
        )
        .into());
    }
    Ok(Box::new(Grep {
        root: Target::new(arguments.text("path"), workspace)?,
        named_root: arguments.text("path").trim_start_matches("./").into(),
        pattern: pattern.into(),
        is_regex: arguments.flag("regex"),
        ignore_case: arguments.flag("ignore_case"),
        filter: Filter::parse(arguments.text("glob"))?,
        context: arguments.count("context").unwrap_or(0).min(MAX_CONTEXT_LINES),
        limit: arguments.count("limit").unwrap_or(DEFAULT_MATCHES),
        files_only: arguments.flag("files_only"),
    }))
}

struct Grep {
    root: Target,
    /// The root as the call gave it, which may be through a link.
    named_root: PathBuf,
    pattern: String,
    is_regex: bool,
    ignore_case: bool,
    filter: Option<Filter>,
    context: usize,
    limit: usize,
    files_only: bool,
}

enum Treatment {
    NameLink,
    NameSecret,
    Search,
}

/// A glob that selects the files to search or, after a `!`, those to leave out.
struct Filter {
    glob: Pattern,
    is_negated: bool,
}

impl Filter {
    fn parse(text: &str) -> Result<Option<Self>, ToolError> {
        let glob = text.strip_prefix('!').unwrap_or(text);
        if glob.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { glob: Pattern::new(glob)?, is_negated: text.starts_with('!') }))
    }
}

#[async_trait]
impl PreparedCall for Grep {
    fn summary(&self) -> String {
        format!("Search for {} in {}", self.pattern, self.root)
    }

    fn access(&self) -> Access {
        Access::Read { path: self.root.real.clone(), shows_content: true }
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let spool = Spool::new(workspace, &call.id);
        until_cancelled(call.cancel.clone(), move || Arc::new(*self).search(spool, &call)).await
    }
}

impl Grep {
    fn search(self: Arc<Self>, spool: Spool, call: &CallContext) -> Result<ToolResult, ToolError> {
        let regex = self.regex()?;
        let layout = self.layout(call);
        let counting_ends = Instant::now() + layout.counting_time();
        let Self { ref root, limit, .. } = *self;
        let search = self.clone();
        let is_of_interest = Arc::new(move |entry: &DirEntry| search.is_of_interest(entry));
        let walk = Walk { root, depth: None, limit, counting_ends, is_of_interest, call };
        // The threads only count. The few files that get shown are then searched again, in order.
        let findings = walk.run(|| {
            let mut searcher = searcher_builder().line_number(false).build();
            let (regex, walk) = (regex.clone(), &walk);
            move |entry: &DirEntry| match treatment(entry, call) {
                Treatment::Search if entry.depth() > 0 => {
                    count_matches(entry, &regex, &mut searcher, layout, walk)
                }
                _ => Worth::Note,
            }
        })?;

        let mut searcher =
            searcher_builder().before_context(self.context).after_context(self.context).build();
        let mut printer = Printer::new(&regex, spool, layout, self.limit, counting_ends);
        let mut secrets = Vec::new();
        let rest = findings.rest;
        for entry in findings.in_order() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    printer.tally.skip(error);
                    continue;
                }
            };
            let path = self.root.show(entry.path());
            match treatment(&entry, call) {
                Treatment::NameLink => printer.tally.links.add(&entry, &self.root),
                Treatment::NameSecret => secrets.push(path.to_string()),
                Treatment::Search => {
                    printer.start_file(path.to_string(), entry.depth() == 0);
                    let searched = file::open(entry.path()).and_then(|file| {
                        let reader = Cancellable { file, cancel: &call.cancel };
                        searcher.search_reader(&regex, reader, &mut printer)
                    });
                    if let Err(error) = searched {
                        printer.tally.skip(format!("{path}: {error}"));
                    }
                }
            }
            if printer.should_stop() {
                break;
            }
        }
        printer.count(rest);
        let mut footer = printer.footer(&self.no_matches());
        if call.is_from_model && printer.tally.found() > 0 && self.has_regex_syntax() {
            footer = format!("{footer}\n[{TAKEN_LITERALLY}]");
        }
        if !secrets.is_empty() {
            footer = format!("{footer}\n{}", left_out_note(&secrets));
        }
        Ok(ToolResult::text(printer.spool.excerpt(footer.trim_start())))
    }

    fn regex(&self) -> Result<RegexMatcher, ToolError> {
        RegexMatcherBuilder::new()
            .fixed_strings(!self.is_regex)
            .case_insensitive(self.ignore_case)
            .multi_line(true)
            .crlf(true)
            .size_limit(MAX_REGEX_BYTES)
            .dfa_size_limit(MAX_REGEX_BYTES)
            .build(&self.pattern)
            .map_err(|error| {
                let error = error.to_string();
                let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("Bad regex: {reason}. To find the text as it is, set regex to false.")
                    .into()
            })
    }

    fn is_of_interest(&self, entry: &DirEntry) -> bool {
        if entry.path_is_symlink() {
            return leads_to_folder(entry) || self.passes_filter(entry);
        }
        let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
        (is_file || entry.depth() == 0) && self.passes_filter(entry)
    }

    /// Models write a glob from the root of the search, or from the working directory.
    fn passes_filter(&self, entry: &DirEntry) -> bool {
        let Some(Filter { glob, is_negated }) = &self.filter else { return true };
        let relative = relative(entry, &self.root);
        let is_rooted_elsewhere = !self.named_root.as_os_str().is_empty();
        let matches = glob.matches(relative)
            || is_rooted_elsewhere
                && (glob.matches(Path::new(&self.root.show(entry.path()).to_string()))
                    || glob.matches(&self.named_root.join(relative)));
        matches != *is_negated
    }

    fn layout(&self, call: &CallContext) -> Layout {
        if self.files_only {
            Layout::Files
        } else if call.is_from_model {
            Layout::Grouped { has_context: self.context > 0 }
        } else {
            Layout::Flat
        }
    }

    fn no_matches(&self) -> String {
        let has_operator = self.pattern.contains(['|', '*', '\\', '^', '$', '[', '+']);
        if (!self.is_regex && has_operator) || self.has_regex_syntax() {
            format!("No matches. {TAKEN_LITERALLY}")
        } else {
            "No matches.".into()
        }
    }

    /// Whether a literal pattern was so likely meant as a regex that even its matches may mislead.
    fn has_regex_syntax(&self) -> bool {
        let signs = [".*", ".+", r"\b", r"\d", r"\s", r"\w", r"\(", r"\.", "(?"];
        let is_word = |part: &str| {
            part.starts_with(char::is_alphanumeric) && part.ends_with(char::is_alphanumeric)
        };
        let has_alternatives = self.pattern.contains('|') && self.pattern.split('|').all(is_word);
        !self.is_regex && (has_alternatives || signs.iter().any(|sign| self.pattern.contains(sign)))
    }
}

fn treatment(entry: &DirEntry, call: &CallContext) -> Treatment {
    // The gate has decided on a file that the call names.
    let is_named = entry.depth() == 0;
    if entry.path_is_symlink() {
        Treatment::NameLink
    } else if !is_named && (call.grant.withholds)(entry.path()) {
        Treatment::NameSecret
    } else {
        Treatment::Search
    }
}

fn searcher_builder() -> SearcherBuilder {
    let mut builder = SearcherBuilder::new();
    builder
        .line_terminator(LineTerminator::crlf())
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_BUFFER_BYTES));
    builder
}
