//! The tool `todowrite`, which replaces the session's todo list.

use async_trait::async_trait;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Kind, Prepared, PreparedCall, ToolEffect, ToolFlags,
    ToolResult, Workspace, optional, required, required_list,
};
use cxagent_permission::Access;
use cxagent_protocol::{Todo, TodoStatus};

pub const TOOL: BuiltIn = BuiltIn {
    name: "todowrite",
    description: include_str!("prompts/todowrite.md"),
    parameters: &[required_list("todos", &[required("text"), optional("status", STATUS)])],
    flags: ToolFlags::NONE,
    prepare,
};

const STATUS: Kind = Kind::Choice(&["pending", "in_progress", "completed", "cancelled"]);
/// The list is repeated after every compaction, so it must stay small.
const MAX_TODOS: usize = 50;
const MAX_TEXT_CHARS: usize = 500;

fn prepare(arguments: &Arguments, _: &Workspace) -> Prepared {
    let mut todos = Vec::new();
    for item in arguments.items("todos") {
        let status = match item.text("status").parse() {
            // The arguments are checked, so this is an item without a status.
            Ok(TodoStatus::Unknown) | Err(_) => TodoStatus::Pending,
            Ok(status) => status,
        };
        todos.push(Todo { text: item.text("text").trim().into(), status });
    }
    let fits = |todo: &Todo| (1..=MAX_TEXT_CHARS).contains(&todo.text.chars().count());
    if todos.len() > MAX_TODOS || !todos.iter().all(fits) {
        return Err(format!(
            "Give up to {MAX_TODOS} todos, each of 1 to {MAX_TEXT_CHARS} characters."
        )
        .into());
    }
    Ok(Box::new(WriteTodos { todos }))
}

struct WriteTodos {
    todos: Vec<Todo>,
}

impl WriteTodos {
    fn with_status(&self, status: TodoStatus) -> impl Iterator<Item = &Todo> {
        self.todos.iter().filter(move |todo| todo.status == status)
    }

    fn progress(&self) -> String {
        let total = self.todos.len() - self.with_status(TodoStatus::Cancelled).count();
        format!("{} of {total} done", self.with_status(TodoStatus::Completed).count())
    }
}

#[async_trait]
impl PreparedCall for WriteTodos {
    fn summary(&self) -> String {
        format!("Update the todo list: {}", self.progress())
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, _: &Workspace, _: CallContext) -> ToolResult {
        let mut text = format!("Saved, with {}.", self.progress());
        let in_progress = self.with_status(TodoStatus::InProgress).next();
        if let Some(next) = in_progress.or_else(|| self.with_status(TodoStatus::Pending).next()) {
            text += &format!(" Next: {:.200}", next.text);
        }
        ToolResult::text(text).with_effect(ToolEffect::Todos(self.todos))
    }
}
