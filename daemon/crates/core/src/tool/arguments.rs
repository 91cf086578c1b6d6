//! Checks a call's arguments. What is sloppy but clear is accepted; what is not gets an example.

use serde_json::{Map, Value};

use super::aliases::{Form, IGNORED, form_of, is_same_name};
use super::error::ToolError;
use super::parameter::{Kind, Parameter};

/// Arguments of the declared kinds, with all the required ones present.
pub struct Arguments(Map<String, Value>);

/// What is wrong with a call's arguments.
#[derive(Debug, thiserror::Error)]
enum ArgumentError {
    #[error("There is no argument `{0:.60}`")]
    Unknown(String),
    #[error("`{name}` must be {expected}")]
    Invalid { name: &'static str, expected: String },
    #[error("`{0}` is given twice")]
    Repeated(&'static str),
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("The last line comes before the first")]
    EndsBeforeStart,
}

impl Arguments {
    /// Checks what a call gives against the parameters. An error ends with an example of a call.
    pub fn check(
        tool: &str,
        parameters: &[Parameter],
        given: &Map<String, Value>,
    ) -> Result<Self, ToolError> {
        Self::parse(parameters, given)
            .map_err(|error| ToolError::new(format!("{error}. {}", usage(tool, parameters))))
    }

    fn parse(parameters: &[Parameter], given: &Map<String, Value>) -> Result<Self, ArgumentError> {
        let mut values = Map::new();
        for (key, value) in given {
            if value.is_null() {
                continue;
            }
            let Some((parameter, form)) = find(key, parameters) else {
                if IGNORED.contains(&key.as_str()) {
                    continue;
                }
                return Err(ArgumentError::Unknown(key.clone()));
            };
            // Some models fill in every parameter, with an empty string where they mean nothing.
            if !parameter.is_required && value == "" {
                continue;
            }
            let value = coerce(parameter, &form.before_check(value))?;
            let Some(value) = form.after_check(value, first_line(given)) else {
                return Err(ArgumentError::EndsBeforeStart);
            };
            if values.get(parameter.name).is_some_and(|earlier| *earlier != value) {
                return Err(ArgumentError::Repeated(parameter.name));
            }
            values.insert(parameter.name.to_owned(), value);
        }
        for parameter in parameters {
            if parameter.is_required && !values.contains_key(parameter.name) {
                return Err(ArgumentError::Missing(parameter.name));
            }
        }
        Ok(Self(values))
    }

    /// The arguments under their parameters' own names.
    pub fn into_map(self) -> Map<String, Value> {
        self.0
    }

    /// A text that was left out is empty.
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// A count of zero is taken as left out.
    pub fn count(&self, name: &str) -> Option<usize> {
        match self.0.get(name)?.as_u64()? {
            0 => None,
            count => count.try_into().ok(),
        }
    }

    pub fn table(&self, name: &str) -> impl Iterator<Item = (&str, &str)> {
        let entries = self.0.get(name).and_then(Value::as_object).into_iter().flatten();
        entries.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }

    pub fn items(&self, name: &str) -> impl Iterator<Item = Self> {
        let items = self.0.get(name).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(Value::as_object).map(|fields| Self(fields.clone()))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name) == Some(&Value::Bool(true))
    }
}

fn usage(tool: &str, parameters: &[Parameter]) -> String {
    let mut usage = format!("Call {tool} like this: {}", example(parameters));
    let optional = parameters.iter().filter(|parameter| !parameter.is_required);
    let names: Vec<_> = optional.map(|parameter| parameter.name).collect();
    if !names.is_empty() {
        usage += &format!(" Optional: {}.", names.join(", "));
    }
    usage
}

/// The required parameters, as a call would give them.
fn example(parameters: &[Parameter]) -> String {
    let mut fields = Vec::new();
    for parameter in parameters.iter().filter(|parameter| parameter.is_required) {
        let value = match parameter.kind {
            Kind::List(fields) => format!("[{}]", example(fields)),
            _ => r#""...""#.to_owned(),
        };
        fields.push(format!(r#""{}": {value}"#, parameter.name));
    }
    format!("{{{}}}", fields.join(", "))
}

/// The parameter that a key of a call means. A parameter's own name outranks another's alias.
fn find<'a>(key: &str, parameters: &'a [Parameter]) -> Option<(&'a Parameter, Form)> {
    let own = parameters.iter().filter(|parameter| is_same_name(parameter.name, key));
    own.chain(parameters).find_map(|parameter| Some((parameter, form_of(key, parameter.name)?)))
}

/// The line at which a call starts to read.
fn first_line(given: &Map<String, Value>) -> u64 {
    let offsets = given.iter().filter(|(key, _)| form_of(key, "offset").is_some());
    offsets.filter_map(|(_, value)| as_count(value)?.as_u64()).fold(1, u64::max)
}

/// Converts a value to the kind of its parameter.
fn coerce(parameter: &Parameter, value: &Value) -> Result<Value, ArgumentError> {
    let invalid = |expected: &str| ArgumentError::Invalid {
        name: parameter.name,
        expected: expected.to_owned(),
    };
    match parameter.kind {
        Kind::Text => as_text(value).map(Value::from).ok_or_else(|| invalid("a string")),
        Kind::Count => {
            as_count(value).ok_or_else(|| invalid("a whole number that is not negative"))
        }
        Kind::Flag => as_flag(value).ok_or_else(|| invalid("true or false")),
        Kind::Table => {
            as_table(value).ok_or_else(|| invalid(r#"an object such as {"name": "value"}"#))
        }
        Kind::Document => Ok(as_text(value).unwrap_or_else(|| value.to_string()).into()),
        Kind::Choice(words) => {
            as_choice(value, words).ok_or_else(|| invalid(&format!("one of {}", words.join(", "))))
        }
        Kind::List(fields) => as_list(value, fields)
            .map_err(|error| invalid(&format!("a list of good items. In one: {error}"))),
    }
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

fn as_count(value: &Value) -> Option<Value> {
    let number: f64 = as_text(value)?.trim().parse().ok()?;
    if number >= 0.0 && number.fract() == 0.0 { Some(Value::from(number as u32)) } else { None }
}

fn as_flag(value: &Value) -> Option<Value> {
    match as_text(value)?.trim().to_lowercase().as_str() {
        "true" | "yes" | "1" => Some(true.into()),
        "false" | "no" | "0" => Some(false.into()),
        _ => None,
    }
}

fn as_choice(value: &Value, words: &[&str]) -> Option<Value> {
    let given = as_text(value)?;
    let word = words.iter().find(|word| is_same_name(word, &given))?;
    Some(Value::from(*word))
}

fn as_table(value: &Value) -> Option<Value> {
    let mut table = Map::new();
    for (name, entry) in unquote_json(value).as_object()? {
        table.insert(name.clone(), as_text(entry)?.into());
    }
    Some(Value::Object(table))
}

/// A single item may come without its list.
fn as_list(value: &Value, fields: &[Parameter]) -> Result<Value, ArgumentError> {
    let items = match unquote_json(value) {
        Value::Array(items) => items,
        item => vec![item],
    };
    let mut list = Vec::new();
    for item in items {
        let mut given = Map::new();
        match (item, fields.first()) {
            (Value::Object(object), _) => given = object,
            (bare, Some(first)) => {
                given.insert(first.name.to_owned(), bare);
            }
            (_, None) => {}
        }
        let Arguments(checked) = Arguments::parse(fields, &given)?;
        list.push(Value::Object(checked));
    }
    Ok(Value::Array(list))
}

/// Models may send an object or a list as a string that holds its JSON.
fn unquote_json(value: &Value) -> Value {
    if let Value::String(text) = value
        && let Ok(parsed) = serde_json::from_str(text)
    {
        return parsed;
    }
    value.clone()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tool::parameter::{optional, required};

    fn check(given: &Value) -> Result<(String, Option<usize>, bool), String> {
        let parameters =
            [required("path"), optional("limit", Kind::Count), optional("ignore_case", Kind::Flag)];
        let found = Arguments::check("find", &parameters, given.as_object().unwrap())?;
        Ok((found.text("path").into(), found.count("limit"), found.flag("ignore_case")))
    }

    #[test]
    fn accepts_what_is_sloppy_but_clear() {
        for (given, (path, limit, flag)) in [
            (json!({"path": "a", "limit": " 5", "ignore_case": "True"}), ("a", Some(5), true)),
            (json!({"filePath": 7, "limit": 5.0, "ignoreCase": 1}), ("7", Some(5), true)),
            (json!({"path": "a", "limit": "", "ignore_case": null}), ("a", None, false)),
            (json!({"path": "a", "limit": 0, "description": "why"}), ("a", None, false)),
            (json!({"path": "a", "limit": 1e30}), ("a", Some(u32::MAX as usize), false)),
        ] {
            assert_eq!(check(&given), Ok((path.into(), limit, flag)), "{given}");
        }
    }

    #[test]
    fn takes_the_names_and_forms_of_other_agents() {
        let parameters = [
            optional("command", Kind::Text),
            optional("timeout_seconds", Kind::Count),
            optional("offset", Kind::Count),
            optional("limit", Kind::Count),
            optional("glob", Kind::Text),
            optional("ignore_case", Kind::Flag),
            optional("files_only", Kind::Flag),
        ];
        for (given, expected) in [
            (json!({"timeout_ms": 1500}), json!({"timeout_seconds": 2})),
            (json!({"timeout": 600}), json!({"timeout_seconds": 600})),
            (json!({"timeout": "120000"}), json!({"timeout_seconds": 120})),
            (json!({"end_line": 12, "startLine": 10}), json!({"offset": 10, "limit": 3})),
            (json!({"end_line": 5}), json!({"limit": 5})),
            (json!({"end_line": 5, "start_line": 6}), Value::Null),
            (json!({"include": "*.rs", "-n": true}), json!({"glob": "*.rs"})),
            (json!({"case_sensitive": "false"}), json!({"ignore_case": true})),
            (json!({"output_mode": "files_with_matches"}), json!({"files_only": true})),
            (json!({"output_mode": "count"}), Value::Null),
            (json!({"command": ["bash", "-lc", "ls | wc"]}), json!({"command": "ls | wc"})),
            (json!({"cmd": ["echo", "a; b", "$x", ""]}), json!({"command": "echo 'a; b' '$x' ''"})),
            (json!({"command": ["A=b", "ls"]}), json!({"command": "'A=b' ls"})),
            (json!({"command": ["ls", ["a"]]}), Value::Null),
        ] {
            let checked = Arguments::check("tool", &parameters, given.as_object().unwrap());
            let found = checked.map_or(Value::Null, |checked| checked.into_map().into());
            assert_eq!(found, expected, "{given}");
        }
    }

    #[test]
    fn names_the_fault_and_shows_the_right_form() {
        let usage = r#"Call find like this: {"path": "..."} Optional: limit, ignore_case."#;
        let count = "`limit` must be a whole number that is not negative";
        for (given, fault) in [
            (json!({}), "`path` is missing"),
            (json!({"path": ["a"]}), "`path` must be a string"),
            (json!({"path": "a", "file": "b"}), "`path` is given twice"),
            (json!({"path": "a", "depth": 1}), "There is no argument `depth`"),
            (json!({"path": "a", "limit": -1}), count),
            (json!({"path": "a", "limit": "1.5"}), count),
            (json!({"path": "a", "ignore_case": "maybe"}), "`ignore_case` must be true or false"),
        ] {
            assert_eq!(check(&given), Err(format!("{fault}. {usage}")));
        }
    }
}
