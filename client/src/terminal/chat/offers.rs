//! The lists that `/model` and `/undo` offer, made from the data of their replies.

use cxagent_protocol::ModelInfo;
use serde::Deserialize;
use serde_json::Value;

use crate::render::{count, tokens};
use crate::terminal::widget::{Choice, Chooser};

const WAYS_BACK: &[(&str, &str)] = &[
    ("undoes the conversation and the files", ""),
    ("undoes only the conversation", " conversation"),
    ("undoes only the files", " files"),
];

#[derive(Deserialize)]
struct Models {
    current: Option<String>,
    models: Vec<ModelInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Turn {
    turn_id: String,
    title: String,
    files: usize,
}

/// Gives nothing for a reply that lists no model.
pub fn models(data: &Value) -> Option<Chooser> {
    let Models { current, models } = Models::deserialize(data).ok()?;
    if models.is_empty() {
        return None;
    }
    let in_use = models.iter().position(|model| Some(&model.name) == current.as_ref());
    let choices = models.into_iter().enumerate().map(|(index, model)| {
        let mut facts = Vec::new();
        if Some(index) == in_use {
            facts.push("in use".to_owned());
        }
        if model.name == model.provider && !model.model.is_empty() {
            facts.push(model.model);
        }
        facts.extend(model.window.map(tokens));
        if let Some(prices) = model.pricing {
            facts.push(format!("{} in, {} out {}", prices.input, prices.output, prices.currency));
        }
        Choice {
            value: format!("/model {}", model.name),
            text: model.name,
            detail: facts.join(" · "),
        }
    });
    let mut chooser = Chooser::new("Models", &[("switches to it", "")], choices.collect());
    chooser.select(in_use.unwrap_or(0));
    Some(chooser)
}

/// Gives nothing for a reply that lists no turns.
pub fn turns(data: &Value) -> Option<Chooser> {
    let turns = Vec::<Turn>::deserialize(data.get("turns")?).ok()?;
    let choices = turns.into_iter().map(|Turn { turn_id, title, files }| Choice {
        text: title,
        detail: if files == 0 {
            String::new()
        } else {
            format!("changed {}", count(files, "file"))
        },
        value: format!("/undo to {turn_id}"),
    });
    Some(Chooser::new("Go back to before a turn", WAYS_BACK, choices.collect()))
}
