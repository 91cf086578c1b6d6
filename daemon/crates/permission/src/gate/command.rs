//! The decision on a shell command.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_os::GitWrapper;
use cxagent_protocol::{Approver, OnAsk, SandboxMode};

use super::contained;
use super::verdict::{
    Finding, Needs, RequiredApproval, Verdict, conclude, denied_by, guarded, only_reads,
};
use super::{file, tidying};
use crate::access::Grant;
use crate::boundary::{Boundary, Place};
use crate::command::{Command, NamedPath, Step, Usage, programs};
use crate::rule::{CommandPattern, Pattern, READ_FILE, RUN_SHELL, Rule, WRITE_FILE};

/// A glob can name thousands of paths, which nobody reads in an ask.
const MAX_PATHS: usize = 20;

pub fn decide(boundary: &Arc<Boundary>, command: &Command, outside_sandbox: bool) -> Verdict {
    if let Some(foreseen) = &command.foreseen
        && is_read_only(boundary, foreseen)
        && (boundary.policy.has_namespaces || !foreseen.loads_code)
        && command.steps.iter().all(|step| denial(boundary, step).is_none())
        && let verdict @ Verdict::Allowed(Grant { by: Approver::Boundary, sandbox: Some(_), .. }) =
            decide(boundary, foreseen, outside_sandbox)
    {
        return verdict;
    }
    let policy = &boundary.policy;
    if matches!(policy.sandbox_mode, SandboxMode::Always | SandboxMode::Unknown)
        && !policy.has_sandbox
    {
        return Verdict::Refused(
            "sandbox.mode is `always`, but this kernel can't enforce the sandbox, so no command can \
             run. `cxagent doctor` says what is missing."
                .into(),
        );
    }
    let outside_sandbox = outside_sandbox && policy.sandbox_mode != SandboxMode::Off;
    let grant = |by| {
        let is_sandboxed = match policy.sandbox_mode {
            SandboxMode::Unreviewed => {
                policy.read_only
                    || policy.is_contained()
                    || matches!(by, Approver::Boundary | Approver::Classifier)
            }
            SandboxMode::Always | SandboxMode::Unknown => true,
            SandboxMode::Off => false,
        };
        let is_sandboxed = is_sandboxed && policy.has_sandbox && !outside_sandbox;
        let for_git = git_prelude(command, policy.trusted, is_sandboxed);
        Grant {
            sandbox: if is_sandboxed {
                Some(boundary.sandbox(is_read_only(boundary, command)))
            } else {
                None
            },
            protection: if is_sandboxed {
                Some(contained::protection(boundary, command, by))
            } else {
                None
            },
            is_contained: policy.is_contained() && !outside_sandbox,
            can_ask_to_leave: policy.on_ask == OnAsk::Wait && !policy.read_only,
            prelude: command.prelude_for_secrets(&policy.cwd) + for_git.as_str(),
            only_reads: is_read_only(boundary, command),
            ..Grant::plain(by)
        }
    };
    conclude(policy, examine(boundary, command, outside_sandbox), grant)
}

/// Gives shell text that guards every git call which can pass without an approval of its own.
fn git_prelude(command: &Command, trusted: bool, sandboxed: bool) -> String {
    let reads = command.git_steps().any(|step| step.only_reads);
    let mixed = command.git_steps().any(|step| !step.only_reads);
    // Without trust, each step of a command that writes has been approved.
    let applies = command.unclear.is_none() && reads && (trusted || !mixed);
    if applies {
        GitWrapper { trusted, mixed, sandboxed, unfiltered: false }.script()
    } else {
        String::new()
    }
}

pub(super) fn examine(boundary: &Boundary, command: &Command, outside_sandbox: bool) -> Finding {
    let all_steps = || command.steps.iter().chain(&command.nested);
    if let Some(rule) = all_steps().find_map(|step| denial(boundary, step)) {
        return Finding::Denied(denied_by(rule));
    }
    if boundary.policy.read_only && (outside_sandbox || !is_read_only(boundary, command)) {
        return Finding::Denied(only_reads(&boundary.policy));
    }
    let places = all_steps().flat_map(|step| places(boundary, step));
    let guarded = places.filter_map(|(place, path)| guarded(place, path));
    let guarded = guarded.max_by_key(|approval| approval.needs);
    if outside_sandbox {
        let mut reason = "The command asks to run outside the sandbox.".to_owned();
        if let Some(approval) = guarded {
            reason += &format!(" {}", approval.reason);
        }
        let needs = Needs::PersonOnly;
        return Finding::NeedsApproval(RequiredApproval {
            reason,
            paths: paths(command),
            rules: Vec::new(),
            needs,
        });
    }
    // In `contained`, the kernel guards these paths, and a command that only names one is harmless.
    let is_kernel_enough = boundary.policy.is_contained() && boundary.policy.has_namespaces;
    if let Some(approval) = guarded.filter(|_| !is_kernel_enough) {
        return Finding::NeedsApproval(approval);
    }
    if command.stops_jobs {
        return Finding::Passes(Approver::Boundary);
    }
    let shows_a_secret = command.steps.iter().any(|step| step.secret.is_some());
    if boundary.policy.trusted && !shows_a_secret && is_read_only(boundary, command) {
        return Finding::Passes(Approver::Boundary);
    }
    if boundary.policy.is_contained() && (is_kernel_enough || !shows_a_secret) {
        return in_containment(boundary, command);
    }
    let allows_all = |rule: &Rule| rule.covers(RUN_SHELL) && matches!(rule.pattern(), Pattern::Any);
    if boundary.policy.allow.iter().any(allows_all) {
        return Finding::Passes(Approver::Rule);
    }
    by_patterns(boundary, command)
}

/// In `contained`, only a risky git call needs an approval. A rule gives it by naming that call.
fn in_containment(boundary: &Boundary, command: &Command) -> Finding {
    let steps = command.steps.iter().chain(&command.nested);
    let mut risky = steps.filter(|step| !is_allowed(boundary, step));
    let Some((step, reason)) = risky.find_map(|step| Some((step, step.git_risk()?))) else {
        return Finding::Passes(Approver::Sandbox);
    };
    let exact = format!("{RUN_SHELL}({})", CommandPattern::quote(&rule_words(step)));
    let rules = exact.parse().into_iter().collect();
    Finding::NeedsApproval(RequiredApproval {
        reason,
        paths: Vec::new(),
        rules,
        needs: Needs::Person,
    })
}

/// A command passes when each step and each redirection does, and a rule has a part in that.
fn by_patterns(boundary: &Boundary, command: &Command) -> Finding {
    let needs_approval = |needs, reason, rules| {
        Finding::NeedsApproval(RequiredApproval { reason, paths: paths(command), rules, needs })
    };
    if let Some(unclear) = &command.unclear {
        let reason = format!("The command can't be checked in advance: {unclear}.");
        return needs_approval(Needs::Person, reason, Vec::new());
    }
    let is_free = |step: &Step| {
        boundary.policy.trusted
            && !command.detaches
            && step.secret.is_none()
            && step_is_read_only(boundary, step)
    };
    let mut unapproved = Vec::new();
    let mut redirections = Vec::new();
    for step in &command.steps {
        let does_nothing = step.part.argv.is_empty() && step.only_reads;
        let passes =
            is_free(step) || is_allowed(boundary, step) || tidying::only_creates(boundary, step);
        if !does_nothing && !passes {
            unapproved.push(step);
        }
        for named in &step.redirections {
            if let Some(approval) = redirection_approval(boundary, named) {
                redirections.push(approval);
            }
        }
    }
    if unapproved.is_empty()
        && redirections.is_empty()
        && command.steps.iter().any(|step| is_allowed(boundary, step))
    {
        return Finding::Passes(Approver::Rule);
    }
    if tidying::is_all_edits(boundary, command, is_free) {
        return Finding::Passes(Approver::Boundary);
    }

    // Rules are proposed only if together they would pass the whole command.
    let for_steps: Option<Vec<Rule>> = unapproved.iter().map(|step| rule_for(step)).collect();
    let mut rules = Vec::new();
    if let Some(for_steps) = for_steps {
        rules = for_steps;
        rules.extend(redirections.iter().flat_map(|approval| approval.rules.clone()));
    }
    rules.sort_by_cached_key(Rule::to_string);
    rules.dedup_by_key(|rule| rule.to_string());

    let mut steps = unapproved.iter().copied().chain(&command.steps);
    if let Some(reason) = steps.find_map(|step| why_unconfined(boundary, step)) {
        return needs_approval(Needs::Person, reason, rules);
    }
    let reason = match (unapproved.first(), redirections.first()) {
        (None, Some(redirection)) => redirection.reason.clone(),
        (step, _) => why_not_free(boundary, command, step.copied()),
    };
    needs_approval(Needs::Classifier, reason, rules)
}

/// Finds a deny rule that matches the step's words, or a path that it names.
pub(super) fn denial<'a>(boundary: &'a Boundary, step: &Step) -> Option<&'a Rule> {
    let spellings = programs::spellings(&step.part);
    let names_it = |rule: &&Rule| match rule.pattern() {
        Pattern::Command(pattern) => spellings.iter().any(|words| pattern.matches_widely(words)),
        _ => false,
    };
    let by_words = boundary.policy.deny.iter().find(names_it);
    by_words.or_else(|| step.named().find_map(|named| path_denial(boundary, named)))
}

fn path_denial<'a>(boundary: &'a Boundary, named: &NamedPath) -> Option<&'a Rule> {
    for (tool, usage) in [(READ_FILE, Usage::Read), (WRITE_FILE, Usage::Write)] {
        if usage == Usage::Write && !named.may_write() {
            continue;
        }
        for path in [&named.path, &named.written] {
            let Some(rule) = boundary.denial(tool, path) else { continue };
            // A rule against a whole tool stops a command only where it surely does the same.
            if named.usage == usage || !matches!(rule.pattern(), Pattern::Any) {
                return Some(rule);
            }
        }
    }
    None
}

fn matches(rule: &Rule, words: &[&str]) -> bool {
    matches!(rule.pattern(), Pattern::Command(pattern) if pattern.matches(words))
}

fn is_allowed(boundary: &Boundary, step: &Step) -> bool {
    let words = rule_words(step);
    boundary.policy.allow.iter().any(|rule| matches(rule, &words))
}

/// Gives the words that an allow rule must match. Variables are among them, as they can change the
/// program.
fn rule_words(step: &Step) -> Vec<&str> {
    let variables = step.part.assignments.iter().filter(|word| !programs::is_harmless(word));
    variables.chain(&step.part.argv).map(String::as_str).collect()
}

/// Makes the rule that the answer "always" would store for a step.
fn rule_for(step: &Step) -> Option<Rule> {
    if programs::runs_its_input(&step.part) {
        return None;
    }
    let words = rule_words(step);
    let variables = words.len() - step.part.argv.len();
    // `cat *` would open every file on the machine.
    let is_general = !step.part.argv.is_empty()
        && step.secret.is_none()
        && (!step.only_reads || step.part.argv[0] == "git");
    let pattern = match programs::words_to_fix(&step.part) {
        Some(count) if is_general => {
            format!("{} *", CommandPattern::quote(&words[..variables + count]))
        }
        _ => CommandPattern::quote(&words),
    };
    format!("{RUN_SHELL}({pattern})").parse().ok()
}

fn redirection_approval(boundary: &Boundary, named: &NamedPath) -> Option<RequiredApproval> {
    let tool = if named.may_write() { WRITE_FILE } else { READ_FILE };
    let call = file::FileCall::new(tool, named.may_write(), !named.may_write());
    match file::examine(boundary, &call, &named.path) {
        Finding::NeedsApproval(approval) => Some(approval),
        // Deny rules have had their say before.
        Finding::Passes(_) | Finding::Denied(_) => None,
    }
}

fn is_read_only(boundary: &Boundary, command: &Command) -> bool {
    command.unclear.is_none()
        && !command.detaches
        && command.steps.iter().all(|step| step_is_read_only(boundary, step))
}

fn step_is_read_only(boundary: &Boundary, step: &Step) -> bool {
    step.only_reads
        && step.exposes.is_none()
        && step.part.input.is_none()
        && !step.redirections.iter().any(NamedPath::may_write)
        && places(boundary, step).all(|(place, _)| place == Place::Inside)
}

/// Says where the step's folder, and each path that it touches, lie.
fn places<'a>(boundary: &'a Boundary, step: &'a Step) -> impl Iterator<Item = (Place, &'a Path)> {
    let named = step.named().map(|named| (&named.path, named.may_write()));
    let others =
        step.exposes.iter().map(|path| (path, false)).chain([(&step.dir, !step.only_reads)]);
    named.chain(others).map(|(path, writes)| (boundary.place(path, writes), path.as_path()))
}

fn why_unconfined(boundary: &Boundary, step: &Step) -> Option<String> {
    let name = title(step);
    match &step.secret {
        Some(folder) if folder.is_dir() => {
            return Some(format!("{name} shows too much to be checked for secret files."));
        }
        Some(file) => {
            return Some(format!(
                "{name} could show {}, which usually holds secrets.",
                file.display()
            ));
        }
        None => {}
    }
    if !step.only_reads
        && let Some(hazard) = programs::hazard(&step.part)
    {
        return Some(format!("{name} {}.", hazard.phrase()));
    }
    if let Some((_, path)) = places(boundary, step).find(|(place, _)| *place != Place::Inside) {
        return Some(format!(
            "{name} reaches {}, which is outside the working directory.",
            path.display()
        ));
    }
    let exposed = step.exposes.as_ref()?;
    Some(format!("{name} could show what a deny rule hides, at {}.", exposed.display()))
}

fn why_not_free(boundary: &Boundary, command: &Command, step: Option<&Step>) -> String {
    let written =
        command.steps.iter().flat_map(|step| &step.redirections).find(|named| named.may_write());
    match (step, written) {
        _ if !boundary.policy.trusted => {
            "This folder is not trusted, so every command asks.".into()
        }
        (Some(step), _) if !step.only_reads => {
            format!("{} is not known to be read-only.", title(step))
        }
        (_, Some(written)) => format!("The command writes to {}.", written.path.display()),
        _ if command.detaches => "The command leaves something running.".into(),
        _ if command.steps.iter().any(|step| !step.only_reads) => {
            "The command changes files that its later parts may use.".into()
        }
        _ => "The command has a here-document.".into(),
    }
}

/// Gives the start of a step, to tell it from the others in a message.
fn title(step: &Step) -> String {
    let words = step.part.assignments.iter().chain(&step.part.argv);
    let short = |word: &&String| word.len() <= 24 && !word.contains(char::is_whitespace);
    let start: Vec<_> = words.take(2).take_while(short).map(String::as_str).collect();
    if start.is_empty() { "The command".into() } else { format!("`{}`", start.join(" ")) }
}

fn paths(command: &Command) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = Vec::new();
    for named in command.steps.iter().flat_map(Step::named) {
        if paths.len() < MAX_PATHS && !paths.contains(&named.path) && named.is_real() {
            paths.push(named.path.clone());
        }
    }
    paths
}
