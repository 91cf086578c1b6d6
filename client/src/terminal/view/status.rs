//! The line under the composer.

use cxagent_protocol::{ConfigReport, ContextUse, EditMode, Effort, OnAsk, Session, Work};

use super::rows::{INDENT, muted};
use crate::output::{Line, PLAIN};
use crate::render::{home_as_tilde, lifted_guards, tokens};
use crate::terminal::theme::theme;

/// From this share of the window on, compaction is near.
const NEARLY_FULL_PERCENT: u64 = 75;

const WIDEST_NAME: usize = 32;
const HIGHEST_RANK: u8 = 11;

/// A part of the line. When room is short, those with the highest rank go first.
struct Part {
    rank: u8,
    separator: &'static str,
    line: Line,
}

pub fn status_line(session: &Session, config: &ConfigReport, width: usize) -> Line {
    let part = |rank, line| Part { rank, separator: " · ", line };
    let addition = |rank, line| Part { rank, separator: " ", line };
    let settings = &session.settings;
    let usage = &session.usage;
    let overrides = session.overrides.as_ref();
    let is_trusted = overrides.and_then(|turn| turn.trust).unwrap_or(session.trusted);
    let mut left = vec![
        part(1, Line::new(theme().accent, model(session, config)).fit(width / 2)),
        part(0, permissions(session)),
        part(11, muted(settings.delegation.unwrap_or_default().to_string())),
    ];
    if !is_trusted {
        left.push(part(4, Line::new(theme().warning, "untrusted")));
    }
    left.push(part(6, Line::from(folder(session)).fit(WIDEST_NAME)));
    if let Some(branch) = &session.branch {
        left.push(addition(7, muted("(").join(muted(branch).fit(WIDEST_NAME)).join(muted(")"))));
    }
    if let Some(name) = &session.name {
        left.push(part(8, Line::new(theme().code, name).fit(WIDEST_NAME)));
    }
    let mut right = vec![part(2, muted("context ").join(used(session.context)))];
    if let Some(window) = window(session.context) {
        right.push(addition(9, window));
    }
    if let Some(percent) = usage.cached_tokens.saturating_mul(100).checked_div(usage.input_tokens) {
        right.push(part(10, muted(format!("cache {percent}%"))));
    }
    if let Some(cost) = usage.cost {
        let digits = if cost < 0.1 { 3 } else { 2 };
        right.push(part(5, muted(format!("{cost:.digits$} {}", usage.currency))));
    }
    if session.clients > 1 {
        right.push(part(3, Line::new(theme().accent, format!("{} clients", session.clients))));
    }
    let compose = |rank| {
        let left = Line::from(INDENT).join(join(&left, rank));
        let right = join(&right, rank);
        let gap = width.checked_sub(left.width() + right.width() + 1).filter(|gap| *gap >= 2)?;
        Some(if right.is_empty() { left } else { left.then(PLAIN, " ".repeat(gap)).join(right) })
    };
    (0..=HIGHEST_RANK).rev().find_map(compose).unwrap_or_else(|| join(&left, 0))
}

/// The last name in the folder's path. A worktree goes by the folder that it was made from.
fn folder(session: &Session) -> String {
    let path = session.worktree.as_ref().map_or(&session.cwd, |worktree| &worktree.source);
    let path = home_as_tilde(path);
    path.rsplit('/').find(|name| !name.is_empty()).unwrap_or("/").to_owned()
}

/// What the agent may do right now, whichever client has set that.
fn permissions(session: &Session) -> Line {
    let settings = &session.settings;
    let overrides = session.overrides.as_ref();
    let edits = overrides.and_then(|turn| turn.edits).or(settings.edits).unwrap_or_default();
    let on_ask = overrides.and_then(|turn| turn.on_ask).or(settings.on_ask).unwrap_or_default();
    let mut parts = Vec::new();
    if overrides.and_then(|turn| turn.work).or(settings.work) == Some(Work::Plan) {
        parts.push(Line::new(theme().accent, "plan mode"));
    }
    // The edit mode says what asks, which means nothing while every ask is allowed.
    if on_ask != OnAsk::Allow {
        let style = if edits == EditMode::Auto { theme().warning } else { theme().muted };
        parts.push(Line::new(style, edits.to_string()));
    }
    if on_ask == OnAsk::Deny {
        parts.push(muted("denies every ask"));
    }
    for lifted in lifted_guards(settings, overrides) {
        parts.push(Line::new(theme().warning, lifted));
    }
    parts.into_iter().reduce(|line, next| line.join(muted(" · ")).join(next)).unwrap_or_default()
}

pub fn context(context: ContextUse) -> Line {
    match window(context) {
        Some(window) => used(context).then(PLAIN, " ").join(window),
        None => used(context),
    }
}

/// A percentage only where the window is known.
fn used(context: ContextUse) -> Line {
    match context.used.saturating_mul(100).checked_div(context.window.unwrap_or(0)) {
        Some(share @ NEARLY_FULL_PERCENT..) => Line::new(theme().warning, format!("{share}%")),
        Some(share) => muted(format!("{share}%")),
        None => muted(tokens(context.used)),
    }
}

fn window(context: ContextUse) -> Option<Line> {
    let window = context.window.filter(|window| *window > 0)?;
    Some(muted(format!("of {}", tokens(window))))
}

/// The model's own name, without the folder or the maker before it, or else the instance's.
/// An effort that the session sets follows it.
fn model(session: &Session, config: &ConfigReport) -> String {
    let of_turn = session.overrides.as_ref().and_then(|turn| turn.provider.as_ref());
    let Some(name) =
        of_turn.or(session.settings.provider.as_ref()).or(config.default_provider.as_ref())
    else {
        return "no model".into();
    };
    let provider = config.providers.iter().find(|provider| provider.name == *name);
    let model = provider.map_or(name, |provider| &provider.model).rsplit(['/', '#']).next();
    let model = model.filter(|model| !model.is_empty()).unwrap_or(name);
    let of_turn = session.overrides.as_ref().and_then(|turn| turn.effort);
    match of_turn.or(session.settings.effort) {
        None | Some(Effort::Default) => model.into(),
        Some(effort) => format!("{model} ({effort})"),
    }
}

fn join(parts: &[Part], highest_rank: u8) -> Line {
    let mut line = Line::default();
    for part in parts.iter().filter(|part| part.rank <= highest_rank) {
        let separator = if line.is_empty() { "" } else { part.separator };
        line = line.join(muted(separator)).join(part.line.clone());
    }
    line
}
