//! `todowrite`.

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
const MAX_TEXT: usize = 500;

fn prepare(arguments: &Arguments, _: &Workspace) -> Prepared {
    let todo = |item: Arguments| {
        let status = item.text("status").parse().unwrap_or_default();
        Todo { text: item.text("text").trim().into(), status }
    };
    let todos: Vec<_> = arguments.items("todos").map(todo).collect();
    let fits = |todo: &Todo| (1..=MAX_TEXT).contains(&todo.text.chars().count());
    if todos.len() > MAX_TODOS || !todos.iter().all(fits) {
        return Err(
            format!("Give up to {MAX_TODOS} todos, each of 1 to {MAX_TEXT} characters.").into()
        );
    }
    Ok(Box::new(WriteTodos(todos)))
}

struct WriteTodos(Vec<Todo>);

impl WriteTodos {
    fn with(&self, status: TodoStatus) -> impl Iterator<Item = &Todo> {
        self.0.iter().filter(move |todo| todo.status == status)
    }

    fn progress(&self) -> String {
        let wanted = self.0.len() - self.with(TodoStatus::Cancelled).count();
        format!("{} of {wanted} done", self.with(TodoStatus::Completed).count())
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
        let next = self.with(TodoStatus::InProgress).chain(self.with(TodoStatus::Pending)).next();
        let next = next.map(|todo| format!(" Next: {:.200}", todo.text)).unwrap_or_default();
        let text = format!("Saved, with {}.{next}", self.progress());
        ToolResult::text(text).with_effect(ToolEffect::Todos(self.0))
    }
}
