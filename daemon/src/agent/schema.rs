//! Answers that must fit a JSON Schema.

use serde_json::Value;

use crate::session::{Aside, Error, Result};

const MAX_PROBLEMS: usize = 5;

/// What the model is told along with the prompt. It fails for a schema that can't be used.
pub fn demand(schema: &Value) -> Result<String> {
    jsonschema::validator_for(schema).map_err(|error| {
        Error::invalid(format!("outputSchema is no usable JSON Schema: {error}"))
    })?;
    Ok(Aside::framed(&format!(include_str!("prompts/schema.md"), schema = schema)))
}

/// The value in an answer, or what is wrong with it.
pub fn check(schema: &Value, answer: &str) -> Result<Value, String> {
    let value: Value = serde_json::from_str(answer)
        .or_else(|error| fenced(answer).map_or(Err(error), serde_json::from_str))
        .map_err(|error| format!("it is not JSON ({error})."))?;
    validate(schema, &value).map(|()| value)
}

pub fn validate(schema: &Value, value: &Value) -> Result<(), String> {
    let validator = jsonschema::validator_for(schema).map_err(|error| error.to_string())?;
    let problems = validator.iter_errors(value).take(MAX_PROBLEMS);
    let problems: Vec<_> = problems
        .map(|problem| format!("at \"{}\", {:.300}.", problem.instance_path(), problem.to_string()))
        .collect();
    if problems.is_empty() { Ok(()) } else { Err(problems.join(" ")) }
}

/// The text between the first and the last code fence.
fn fenced(answer: &str) -> Option<&str> {
    let (_language, rest) = answer.split_once("```")?.1.split_once('\n')?;
    Some(rest.rsplit_once("```")?.0)
}
