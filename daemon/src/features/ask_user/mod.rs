//! The tool `ask_user`, which puts questions to the user and waits for the answers.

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
const DECIDE_YOURSELF: &str = "Decide yourself, and say what you chose.";

fn prepare(arguments: &Arguments, _: &Workspace) -> Prepared {
    let questions: Vec<_> = arguments.items("questions").map(question).collect();
    let fits = |asked: &Question| !asked.question.is_empty() && asked.options.len() <= MAX_OPTIONS;
    if !(1..=MAX_QUESTIONS).contains(&questions.len()) || !questions.iter().all(fits) {
        return Err(format!(
            "Give 1 to {MAX_QUESTIONS} questions, each with a text and up to {MAX_OPTIONS} options."
        )
        .into());
    }
    Ok(Box::new(AskUser { questions }))
}

fn question(item: Arguments) -> Question {
    Question {
        question: item.text("question").trim().into(),
        options: item.items("options").map(option).collect(),
        multiple: if item.flag("multiple") { Some(true) } else { None },
    }
}

fn option(item: Arguments) -> QuestionOption {
    let description = match item.text("description") {
        "" => None,
        text => Some(text.to_owned()),
    };
    QuestionOption { label: item.text("label").into(), description }
}

struct AskUser {
    questions: Vec<Question>,
}

#[async_trait]
impl PreparedCall for AskUser {
    fn summary(&self) -> String {
        let questions: Vec<_> =
            self.questions.iter().map(|asked| asked.question.as_str()).collect();
        format!("Ask: {}", title(&questions.join(" ")))
    }

    fn access(&self) -> Access {
        Access::Free
    }

    fn only_waits(&self) -> bool {
        true
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let ask = Ask {
            kind: AskKind::Question,
            summary: self.summary(),
            call_id: Some(call.id.clone()),
            questions: Some(self.questions.clone()),
            ..Ask::default()
        };
        let text = match call.host.ask(ask).await {
            Err(error) => return ToolResult::error(error.message),
            Ok(None) => format!("Nobody is there to answer. {DECIDE_YOURSELF}"),
            Ok(Some(AskClosed { decision: Resolution::Withdrawn, .. })) => {
                return ToolResult::error("The turn was stopped before the user answered.");
            }
            Ok(Some(AskClosed { answers: Some(answers), .. })) => self.describe_answers(&answers),
            Ok(Some(AskClosed { reason: Some(reason), .. })) => {
                format!("The user skipped this. {DECIDE_YOURSELF}\nThe user said: {reason}")
            }
            Ok(Some(_)) => format!("The user skipped this. {DECIDE_YOURSELF}"),
        };
        ToolResult::text(cap(text, workspace, &call.id))
    }
}

impl AskUser {
    fn describe_answers(&self, answers: &[Vec<String>]) -> String {
        let mut paragraphs = Vec::new();
        for (Question { question, .. }, answer) in self.questions.iter().zip(answers) {
            if answer.iter().all(|text| text.trim().is_empty()) {
                paragraphs.push(format!("{question}\nThe user skipped this. {DECIDE_YOURSELF}"));
            } else {
                paragraphs.push(format!("{question}\nThe user answered: {}", answer.join("; ")));
            }
        }
        paragraphs.join("\n\n")
    }
}
