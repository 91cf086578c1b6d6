//! Offers `apply_patch`, checks its calls, and writes their files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::agent::{AgentContext, Toolset};
use cxagent_core::session::Proposal;
use cxagent_core::tool::{
    self, Arguments, CallContext, Parameter, Prepared, PreparedCall, SingleEdit, Tool, ToolEffect,
    ToolError, ToolFlags, ToolResult, Workspace, line_cap, off_thread, required,
};
use cxagent_permission::{APPLY_PATCH, Access};
use cxagent_provider::{ToolSpec, is_trained_on_patches};
use serde_json::{Map, Value};

use super::draft::{Draft, Step};
use super::parse::{Action, Line, Section, parse};
use crate::features::files::edit::amend::Proposed;
use crate::features::files::edit::commit::{Write, commit};
use crate::features::files::edit::locked_file::{self, LockedFile};
use crate::features::files::edit::tools::{REPLACE, WRITE};
use crate::features::files::edit::{cells, diff};
use crate::features::files::target::Target;
use crate::features::files::{file, near_name};

const PARAMETERS: &[Parameter] = &[required("input")];

/// Puts `apply_patch` in the place of `replace_in_file` for a model that is trained on it. Plugins
/// can still call the other tool.
pub fn offer_patch_tool(agent: &AgentContext, toolset: &mut Toolset) {
    if !agent.model_name().is_some_and(|model| is_trained_on_patches(&model)) {
        return;
    }
    for withheld in toolset.withheld.iter_mut().filter(|tool| tool.name == REPLACE.name) {
        withheld.name = APPLY_PATCH.into();
    }
    if let Some(offered) = toolset.tools.iter_mut().find(|tool| tool.name() == REPLACE.name) {
        let patch_tool = Arc::new(PatchTool::new(agent.selects(WRITE.name)));
        toolset.deselected.push(std::mem::replace(offered, patch_tool));
    }
}

struct PatchTool {
    spec: ToolSpec,
    /// An agent without `write_file` may only change the files that are there.
    may_add_and_delete: bool,
}

impl PatchTool {
    fn new(may_add_and_delete: bool) -> Self {
        let mut spec =
            tool::spec(APPLY_PATCH, include_str!("../../prompts/apply_patch.md"), PARAMETERS);
        spec.grammar = Some(include_str!("grammar.lark").into());
        Self { spec, may_add_and_delete }
    }

    fn step(&self, section: Section, workspace: &Workspace) -> Result<Step, ToolError> {
        let target = Target::for_writing(&section.path, workspace)?;
        let mut destination = None;
        if let Action::Update { move_to: Some(path), .. } = &section.action {
            let other = Target::for_writing(path, workspace)?;
            destination = Some(other).filter(|other| other.real != target.real);
        }
        let removes = section.action == Action::Delete || destination.is_some();
        if !self.may_add_and_delete && (removes || matches!(section.action, Action::Add(_))) {
            return Err("Adding, moving and deleting files is not available here.".into());
        }
        if removes && target.is_link() {
            let path = &section.path;
            return Err(format!("{path} is a link. Move or delete it with a command.").into());
        }
        Ok(Step { target, destination, action: section.action })
    }
}

impl Tool for PatchTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn flags(&self) -> ToolFlags {
        ToolFlags::WRITES_FILES
    }

    fn prepare(&self, arguments: &Map<String, Value>, workspace: &Workspace) -> Prepared {
        let arguments = Arguments::check(APPLY_PATCH, PARAMETERS, arguments)?;
        let mut steps = Vec::new();
        let mut targets = BTreeMap::new();
        for section in parse(arguments.text("input")).map_err(unchanged)? {
            let step = self.step(section, workspace).map_err(unchanged)?;
            for target in step.destination.iter().chain([&step.target]) {
                targets.insert(target.real.clone(), target.clone());
            }
            steps.push(step);
        }
        Ok(Box::new(ApplyPatch { steps: steps.into(), targets, previewed: None, proposed: None }))
    }
}

fn unchanged(error: ToolError) -> ToolError {
    format!("{error}\nNo file was changed.").into()
}

#[derive(Clone)]
struct ApplyPatch {
    steps: Arc<[Step]>,
    /// Each file once. They are locked in this order, so that two patches can't block each other.
    targets: BTreeMap<PathBuf, Target>,
    /// The hashes of the contents that the preview was made from, if there was one.
    previewed: Option<Vec<Option<String>>>,
    /// Only a patch that writes one file can be amended.
    proposed: Option<Arc<Proposed>>,
}

#[derive(Default)]
struct Preview {
    hashes: Vec<Option<String>>,
    diff: Option<String>,
    proposed: Option<Proposed>,
}

#[async_trait]
impl PreparedCall for ApplyPatch {
    fn summary(&self) -> String {
        let mut parts = Vec::new();
        for Step { target, destination, action } in self.steps.iter() {
            parts.push(match (action, destination) {
                (_, Some(destination)) => format!("Move {target} to {destination}"),
                (Action::Add(_), _) => format!("Write {target}"),
                (Action::Delete, _) => format!("Delete {target}"),
                (Action::Update { .. }, _) => format!("Edit {target}"),
            });
        }
        parts.join(", ")
    }

    fn access(&self) -> Access {
        let shows_content = self.steps.iter().any(|step| !matches!(step.action, Action::Add(_)));
        Access::Write { paths: self.targets.keys().cloned().collect(), shows_content }
    }

    fn single_edits(&self) -> Vec<SingleEdit> {
        let mut edits = Vec::new();
        for Step { target, destination, action } in self.steps.iter() {
            match action {
                Action::Add(text) => {
                    edits.push(single_edit(WRITE.name, target, [("content", text)]))
                }
                Action::Delete => edits.push(single_edit(WRITE.name, target, [("content", "")])),
                Action::Update { hunks, .. } => {
                    let lines = || hunks.iter().flat_map(|hunk| &hunk.lines);
                    let old = Vec::from_iter(lines().filter_map(Line::before)).join("\n");
                    let new = Vec::from_iter(lines().filter_map(Line::after)).join("\n");
                    let texts = [("pattern", old.as_str()), ("replacement", &new)];
                    edits.push(single_edit(REPLACE.name, target, texts));
                    if let Some(destination) = destination {
                        edits.push(single_edit(WRITE.name, destination, [("content", &new)]));
                    }
                }
            }
        }
        edits
    }

    async fn preview(&mut self, _is_from_model: bool) -> Option<String> {
        let patch = self.clone();
        let preview = tokio::task::spawn_blocking(move || patch.make_preview()).await;
        let Preview { hashes, diff, proposed } = preview.ok().flatten().unwrap_or_default();
        self.previewed = Some(hashes);
        self.proposed = proposed.map(Arc::new);
        diff
    }

    fn proposal(&self) -> Option<Proposal> {
        Some(self.proposed.as_ref()?.proposal.clone())
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let workspace = workspace.clone();
        // A cancel waits for this, since the model must learn whether the files were changed.
        off_thread(move || self.write(&workspace, &call)).await
    }
}

fn single_edit<const N: usize>(
    tool: &'static str,
    target: &Target,
    texts: [(&str, &str); N],
) -> SingleEdit {
    let mut arguments = Map::new();
    arguments.insert("path".into(), target.to_string().into());
    arguments.extend(texts.map(|(name, text)| (name.to_owned(), text.into())));
    SingleEdit { tool, arguments, path: target.real.clone() }
}

impl ApplyPatch {
    /// Errors are dropped here, since what can't be previewed fails again in `run`, which says why.
    fn make_preview(&self) -> Option<Preview> {
        let mut draft = Draft::default();
        let mut contents = Vec::new();
        for (path, target) in &self.targets {
            let content = locked_file::load(target).ok()?;
            draft.load(path, content.as_deref());
            contents.push(content);
        }
        let hashes = contents.iter().map(|old| old.as_deref().map(file::content_hash)).collect();
        if self.steps.iter().any(|step| draft.apply(step, 0).is_err()) {
            return Some(Preview { hashes, ..Preview::default() });
        }
        let mut diffs = String::new();
        for (target, old) in self.targets.values().zip(&contents) {
            if old.as_deref() != draft.content(target) {
                diffs += &diff::of_change(target, old.as_deref(), draft.content(target));
            }
        }
        let mut proposed = None;
        if let [old] = contents.as_slice()
            && let Some(target) = self.targets.values().next()
            && let Some(new) = draft.content(target)
        {
            proposed = Proposed::new(target, old.as_deref(), new);
        }
        Some(Preview { hashes, diff: Some(diffs), proposed })
    }

    fn write(&self, workspace: &Workspace, call: &CallContext) -> Result<ToolResult, ToolError> {
        if let Some(proposed) = &self.proposed
            && let Some(result) = proposed.write_if_amended(workspace, call)?
        {
            return Ok(result);
        }
        let files: Result<Vec<_>, _> = self.targets.values().map(LockedFile::open).collect();
        let files = files.map_err(unchanged)?;
        let mut draft = self.draft(&files, workspace, call).map_err(unchanged)?;
        let mut writes = Vec::new();
        for file in &files {
            let new = draft.content(file.target);
            if file.content() != new {
                let moved_from = draft.origins.get(&file.target.real).map(PathBuf::as_path);
                writes.push(Write { file, new, moved_from });
            }
        }
        let mut effects = commit(&writes, workspace, call)?;

        let knowledge = |path: &Path| {
            let file = files.iter().find(|file| file.target.real == path);
            file.map_or(Knowledge::Unread, |file| Knowledge::of(file, call))
        };
        let mut warnings = Vec::new();
        for Write { file, new, moved_from } in writes {
            let Some(new) = new else { continue };
            let target = file.target;
            // An update of a stale or unread file loses nothing, but the model hasn't seen the rest.
            match moved_from.map_or(Knowledge::Current, knowledge) {
                Knowledge::Current => effects.push(ToolEffect::FileSeen {
                    path: target.real.clone(),
                    content_hash: file::content_hash(new),
                }),
                Knowledge::Stale => warnings
                    .push(format!("{target} has other changes since you read it. Read it again.")),
                Knowledge::Unread => {}
            }
        }
        draft.reports.extend(warnings);
        let text = tool::cap(draft.reports.join("\n"), workspace, &call.id);
        Ok(ToolResult { effects, ..ToolResult::text(text) })
    }

    fn draft(
        &self,
        files: &[LockedFile],
        workspace: &Workspace,
        call: &CallContext,
    ) -> Result<Draft, ToolError> {
        let hashes: Vec<_> =
            files.iter().map(|file| file.content_hash().map(String::from)).collect();
        if self.previewed.as_ref().is_some_and(|previewed| *previewed != hashes) {
            return Err("A file changed while the approval waited. Read the files again.".into());
        }
        let mut draft = Draft::default();
        for file in files {
            draft.load(&file.target.real, file.content());
        }
        for step in self.steps.iter() {
            let target = &step.target;
            target.verify()?;
            let is_hidden = (call.grant.hides)(&target.real);
            if is_hidden && step.destination.is_some() {
                return Err(format!("You may not read {target}, so you may not move it.").into());
            }
            let is_missing =
                draft.content(target).is_none() && !matches!(step.action, Action::Add(_));
            let excerpt_cap = if is_hidden { 0 } else { line_cap(workspace.output_cap) };
            match draft.apply(step, excerpt_cap) {
                Err(error) if is_missing => return Err(near_name::add_to(error, target, call)),
                result => result?,
            }
        }
        for file in files {
            require_no_loss(file, &draft, call)?;
        }
        Ok(draft)
    }
}

/// How the content that the model last saw of a file compares with what is there.
enum Knowledge {
    Current,
    Stale,
    Unread,
}

impl Knowledge {
    fn of(file: &LockedFile, call: &CallContext) -> Self {
        match call.seen_hashes.get(&file.target.real) {
            None => Self::Unread,
            Some(seen) if file.content_hash() == Some(seen) => Self::Current,
            Some(_) => Self::Stale,
        }
    }
}

/// A patch that deletes a file and adds it again overwrites it, and is held to the rules for that.
fn require_no_loss(file: &LockedFile, draft: &Draft, call: &CallContext) -> Result<(), ToolError> {
    let target = file.target;
    let old = file.content().unwrap_or_default();
    if old.is_empty() || draft.origins.values().any(|origin| *origin == target.real) {
        return Ok(());
    }
    match (Knowledge::of(file, call), draft.content(target)) {
        (Knowledge::Stale, _) => {
            Err(format!("{target} has changed since you read it. Read it again.").into())
        }
        (Knowledge::Unread, Some(_)) if call.is_from_model => {
            Err(format!("{target} exists and you have not read it. Read it first.").into())
        }
        (_, Some(new)) => cells::require_intact(target, old, new),
        (_, None) => Ok(()),
    }
}
