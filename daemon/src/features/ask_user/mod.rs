//! `ask_user`.

use async_trait::async_trait;
use cxagent_core::session::title;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Kind, Parameter, Prepared, PreparedCall, ToolFlags,
    ToolResult, Workspace, cap, optional, required, required_list,
};
use cxagent_permission::Access;
use cxagent_protocol::{Ask, AskClosed, AskKind, Question, QuestionOption, Resolution};

pub const TOOL: BuiltIn = BuiltIn {
    name: "ask_user",
    description: include_str!("prompts/ask_user.md"),
    parameters: &[required_list("questions", QUESTION)],
    flags: ToolFlags { top_level_only: true, ..ToolFlags::NONE },
    prepare,
};

const QUESTION: &[Parameter] = &[
    required("question"),
    optional("options", Kind::List(&[required("label"), optional("description", Kind::Text)])),
    optional("multiple", Kind::Flag),
];
const MAX_QUESTIONS: usize = 10;
const MAX_OPTIONS: usize = 20;
const DECIDE: &str = "Decide yourself, and say what you chose.";

fn prepare(arguments: &Arguments, _: &Workspace) -> Prepared {
    let questions: Vec<_> = arguments.items("questions").map(question).collect();
    let fits = |it: &Question| !it.question.is_empty() && it.options.len() <= MAX_OPTIONS;
    if !(1..=MAX_QUESTIONS).contains(&questions.len()) || !questions.iter().all(fits) {
        return Err(format!(
            "Give 1 to {MAX_QUESTIONS} questions, each with a text and up to {MAX_OPTIONS} options."
        )
        .into());
    }
    Ok(Box::new(AskUser(questions)))
}

fn question(item: Arguments) -> Question {
    let option = |item: Arguments| {
        let description = Some(item.text("description").to_owned()).filter(|it| !it.is_empty());
        QuestionOption { label: item.text("label").into(), description }
    };
    Question {
        question: item.text("question").trim().into(),
        options: item.items("options").map(option).collect(),
        multiple: item.flag("multiple").then_some(true),
    }
}

struct AskUser(Vec<Question>);

#[async_trait]
impl PreparedCall for AskUser {
    fn summary(&self) -> String {
        let questions: Vec<_> = self.0.iter().map(|it| it.question.as_str()).collect();
        format!("Ask: {}", title(&questions.join(" ")))
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let ask = Ask {
            kind: AskKind::Question,
            summary: self.summary(),
            call_id: Some(call.id.clone()),
            questions: Some(self.0.clone()),
            ask_id: String::new(),
            child_id: None,
            tool: None,
            arguments: None,
            paths: None,
            reason: None,
            rule: None,
            diff: None,
            plugin: None,
        };
        let text = match call.host.ask(ask).await {
            Err(error) => return ToolResult::error(error.message),
            Ok(None) => format!("Nobody is there to answer. {DECIDE}"),
            Ok(Some(AskClosed { decision: Resolution::Withdrawn, .. })) => {
                return ToolResult::error("The turn was stopped before the user answered.");
            }
            Ok(Some(AskClosed { answers: Some(answers), .. })) => self.with_answers(&answers),
            Ok(Some(AskClosed { reason, .. })) => {
                let reason = reason.map(|reason| format!("\nThe user said: {reason}"));
                format!("The user skipped this. {DECIDE}{}", reason.unwrap_or_default())
            }
        };
        ToolResult::text(cap(text, workspace, &call.id))
    }
}

impl AskUser {
    fn with_answers(&self, answers: &[Vec<String>]) -> String {
        let pairs = self.0.iter().zip(answers).map(|(Question { question, .. }, answer)| {
            if answer.iter().all(|text| text.trim().is_empty()) {
                format!("{question}\nThe user skipped this. {DECIDE}")
            } else {
                format!("{question}\nThe user answered: {}", answer.join("; "))
            }
        });
        pairs.collect::<Vec<_>>().join("\n\n")
    }
}
