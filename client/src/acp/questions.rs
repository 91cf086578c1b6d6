//! The agent's questions: as a form where the editor has forms, and otherwise as buttons.

use agent_client_protocol::v1::schema::{
    self as acp, ElicitationAction, ElicitationContentValue, PermissionOption,
    PermissionOptionKind, StringPropertySchema,
};
use anyhow::Result;
use cxagent_protocol::{Ask, Question};

use super::editor::SessionView;
use crate::render::short_id;

/// Gives a list for each question, or `None` if the person dismissed them.
pub async fn put(
    view: &SessionView,
    ask: &Ask,
    card: acp::ToolCallUpdate,
) -> Result<Option<Vec<Vec<String>>>> {
    let questions = ask.questions.as_deref().unwrap_or_default();
    if view.editor.has_forms() {
        return fill_in(view, &ask.summary, questions).await.map(Some);
    }
    let hint = format!("For your own words: `cxagent answer {} TEXT`", short_id(&ask.ask_id));
    let mut answers = Vec::new();
    for question in questions {
        let mut card = card.clone();
        card.fields = card.fields.title(&question.question).content(vec![hint.as_str().into()]);
        let Some(choice) = view.choose(card, buttons(question)).await? else { return Ok(None) };
        let option = choice.parse().ok().and_then(|index: usize| question.options.get(index));
        answers.push(match option {
            Some(option) => vec![option.label.clone()],
            None => Vec::new(),
        });
    }
    Ok(Some(answers))
}

fn buttons(question: &Question) -> Vec<PermissionOption> {
    let options = question.options.iter().enumerate().map(|(index, option)| {
        PermissionOption::new(index.to_string(), &option.label, PermissionOptionKind::AllowOnce)
    });
    options
        .chain([PermissionOption::new("skip", "Skip", PermissionOptionKind::RejectOnce)])
        .collect()
}

/// A form that is declined or closed skips every question.
async fn fill_in(
    view: &SessionView,
    summary: &str,
    questions: &[Question],
) -> Result<Vec<Vec<String>>> {
    let schema = questions.iter().enumerate().fold(acp::ElicitationSchema::new(), add_fields);
    let form =
        acp::ElicitationFormMode::new(acp::ElicitationSessionScope::new(view.id.clone()), schema);
    let request =
        view.editor.connection.send_request(acp::CreateElicitationRequest::new(form, summary));
    let mut filled = match request.block_task().await?.action {
        ElicitationAction::Accept(accepted) => accepted.content.unwrap_or_default(),
        _ => Default::default(),
    };
    let mut texts = |name: String| match filled.remove(&name) {
        Some(ElicitationContentValue::String(text)) if !text.trim().is_empty() => vec![text],
        Some(ElicitationContentValue::StringArray(texts)) => texts,
        _ => Vec::new(),
    };
    Ok((0..questions.len()).map(|index| field_names(index).map(&mut texts).concat()).collect())
}

/// Free text is always allowed, so it has a field beside the options.
fn add_fields(
    schema: acp::ElicitationSchema,
    (index, question): (usize, &Question),
) -> acp::ElicitationSchema {
    let [choice, words] = field_names(index);
    let title = question.question.as_str();
    if question.options.is_empty() {
        return schema.property(words, StringPropertySchema::new().title(title), false);
    }
    let options = question
        .options
        .iter()
        .map(|option| {
            acp::EnumOption::new(&option.label, &option.label)
                .description(option.description.clone())
        })
        .collect::<Vec<_>>();
    let field: acp::ElicitationPropertySchema = match question.multiple {
        Some(true) => acp::MultiSelectPropertySchema::titled(options).title(title).into(),
        _ => StringPropertySchema::new().one_of(options).title(title).into(),
    };
    let own_words = StringPropertySchema::new().title("Or in your own words");
    schema.property(choice, field, false).property(words, own_words, false)
}

/// A form's fields are sorted by name.
fn field_names(index: usize) -> [String; 2] {
    ["choice", "words"].map(|part| format!("q{index:02}-{part}"))
}
