//! The session panel: spend, todos, skills, MCP servers and rules.

use cxagent_protocol::{Effect, McpServerInfo, McpStatus, RuleInfo, Session, Todo, TodoStatus};

use super::rows::{marked, muted};
use super::status::context;
use crate::output::{BOLD, Line, PLAIN};
use crate::render;
use crate::terminal::theme::theme;

const LABEL_COLUMNS: usize = 11;

/// What the panel shows beyond the session's own description.
#[derive(Default)]
pub struct Panel {
    pub servers: Vec<McpServerInfo>,
    pub rules: Vec<RuleInfo>,
    /// What could not be read, and why.
    pub failures: Vec<String>,
}

impl Panel {
    pub fn rows(&self, session: &Session, width: usize) -> Vec<Line> {
        let named = |name: &str, text: &str| Line::from(name).join(muted(format!("  {text}")));
        let spend = session.usage_by_provider.iter();
        let mut spend: Vec<_> =
            spend.map(|(name, used)| named(name, &render::usage(used))).collect();
        if spend.len() > 1 {
            spend.push(named("in all", &render::usage(&session.usage)));
        }
        let trust = if session.trusted { "trusted" } else { "not trusted" };
        let skills = Line::each(PLAIN, &session.skills.join(", "));
        let room = width.saturating_sub(LABEL_COLUMNS);
        let sections: [(&str, Vec<Line>); 8] = [
            ("Id", vec![named(&session.id, session.name.as_deref().unwrap_or_default())]),
            ("Folder", vec![named(&render::home_as_tilde(&session.cwd), trust)]),
            ("Context", vec![context(session.context)]),
            ("Spend", spend),
            ("Todos", session.todos.iter().flat_map(|item| todo(item, room)).collect()),
            ("Skills", skills),
            ("MCP", self.servers.iter().map(server).collect()),
            ("Rules", self.rules(session)),
        ];
        let failures = self.failures.iter().map(|text| Line::new(theme().bad, text));
        let sections = sections.into_iter().flat_map(|(label, lines)| section(label, lines, width));
        sections.chain(failures.flat_map(|line| marked(PLAIN, ' ', &line, width))).collect()
    }

    fn rules(&self, session: &Session) -> Vec<Line> {
        let line = |effect: Effect, rule: &str, source: &str| {
            let style = if effect == Effect::Allow { theme().good } else { theme().bad };
            Line::new(style, format!("{:5} ", effect.to_string()))
                .then(PLAIN, rule)
                .join(muted(format!("  {source}")))
        };
        let stored = self.rules.iter().map(|stored| {
            let source = if stored.folder.is_some() { "folder" } else { "config" };
            line(stored.effect, &stored.rule, stored.file.as_deref().unwrap_or(source))
        });
        let own =
            [(Effect::Allow, &session.settings.allow), (Effect::Deny, &session.settings.deny)];
        let own = own.into_iter().flat_map(|(effect, rules)| {
            rules.iter().flatten().map(move |rule| line(effect, rule, "session"))
        });
        stored.chain(own).collect()
    }
}

fn server(server: &McpServerInfo) -> Line {
    let state = match (server.status, &server.reason) {
        (McpStatus::Ready, _) => muted(render::count(server.tools.len(), "tool")),
        (status, Some(reason)) => Line::new(theme().warning, format!("{status}: {reason}")),
        (status, None) => muted(status.to_string()),
    };
    Line::from(format!("{}  ", server.name)).join(state)
}

pub fn todo(todo: &Todo, width: usize) -> Vec<Line> {
    let (mark_style, mark, style) = match todo.status {
        TodoStatus::Pending | TodoStatus::Unknown => (theme().muted, '○', PLAIN),
        TodoStatus::InProgress => (theme().accent, '◐', BOLD),
        TodoStatus::Completed => (theme().good, '●', theme().muted),
        TodoStatus::Cancelled => (theme().muted, '×', theme().muted.strikethrough()),
    };
    marked(mark_style, mark, &Line::new(style, &todo.text), width)
}

fn section(label: &str, mut lines: Vec<Line>, width: usize) -> Vec<Line> {
    if lines.is_empty() {
        lines.push(muted("none"));
    }
    let margin = Line::default().cell(LABEL_COLUMNS);
    let label = Line::new(BOLD, format!("  {label}")).cell(LABEL_COLUMNS);
    let labels = std::iter::once(&label).chain(std::iter::repeat(&margin));
    labels.zip(lines).flat_map(|(label, line)| line.hang(label, &margin, width)).collect()
}
