//! Checks a call's arguments. What is sloppy but clear is accepted; what is not gets an example.

use serde_json::{Map, Value, json};

use super::error::ToolError;

/// Arguments of the declared kinds, with all the required ones present.
pub struct Arguments(Map<String, Value>);

pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub is_required: bool,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Count,
    Flag,
    /// Names with a text each.
    Table,
    /// A text, for which JSON itself may stand.
    Document,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// Objects with these fields. A bare text stands for the first field.
    List(&'static [Parameter]),
}

pub const fn required(name: &'static str) -> Parameter {
    Parameter { name, kind: Kind::Text, is_required: true }
}

pub const fn required_list(name: &'static str, fields: &'static [Parameter]) -> Parameter {
    Parameter { name, kind: Kind::List(fields), is_required: true }
}

pub const fn optional(name: &'static str, kind: Kind) -> Parameter {
    Parameter { name, kind, is_required: false }
}

pub fn schema(parameters: &[Parameter]) -> Value {
    let properties = parameters.iter().map(|it| (it.name.to_owned(), it.kind.schema()));
    let required: Vec<_> =
        parameters.iter().filter(|it| it.is_required).map(|it| it.name).collect();
    json!({ "type": "object", "properties": Map::from_iter(properties), "required": required })
}

/// Names that models have learnt elsewhere for the same thing.
const ALIASES: [(&str, &[&str]); 11] = [
    ("name", &["skill", "skill_name"]),
    ("path", &["file_path", "file", "filename"]),
    ("pattern", &["old_string", "old_str", "old_text"]),
    ("replacement", &["new_string", "new_str", "new_text"]),
    ("all", &["replace_all"]),
    ("command", &["cmd"]),
    ("working_dir", &["cwd", "workdir"]),
    ("background", &["run_in_background"]),
    ("type", &["subagent_type", "agent_type"]),
    ("text", &["content", "task"]),
    ("multiple", &["multi_select"]),
];

/// Remarks that models add. Any other unknown argument may have been meant to change the outcome.
const REMARKS: [&str; 5] = ["description", "explanation", "id", "priority", "activeForm"];

impl Arguments {
    pub fn check(
        tool: &str,
        parameters: &[Parameter],
        given: &Map<String, Value>,
    ) -> Result<Self, ToolError> {
        Self::gather(parameters, given).map_err(|fault| {
            let optional = parameters.iter().filter(|it| !it.is_required).map(|it| it.name);
            let optional: Vec<_> = optional.collect();
            let mut message = format!("{fault}. Call {tool} like this: {}", example(parameters));
            if !optional.is_empty() {
                message += &format!(" Optional: {}.", optional.join(", "));
            }
            ToolError::new(message)
        })
    }

    fn gather(parameters: &[Parameter], given: &Map<String, Value>) -> Result<Self, String> {
        let mut values = Map::new();
        for (key, value) in given {
            let parameter = parameters.iter().find(|parameter| parameter.answers_to(key));
            if value.is_null() || parameter.is_none() && REMARKS.contains(&key.as_str()) {
                continue;
            }
            let Parameter { name, kind, is_required } =
                parameter.ok_or_else(|| format!("There is no argument `{key:.60}`"))?;
            // Some models fill in every parameter, with an empty string where they mean nothing.
            if !is_required && value == "" {
                continue;
            }
            let value =
                kind.accept(value).map_err(|wanted| format!("`{name}` must be {wanted}"))?;
            if values
                .insert(name.to_string(), value.clone())
                .is_some_and(|earlier| earlier != value)
            {
                return Err(format!("`{name}` is given twice"));
            }
        }
        match parameters.iter().find(|it| it.is_required && !values.contains_key(it.name)) {
            Some(missing) => Err(format!("`{}` is missing", missing.name)),
            None => Ok(Self(values)),
        }
    }

    /// Empty if it was left out.
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// Zero counts as left out.
    pub fn count(&self, name: &str) -> Option<usize> {
        self.0.get(name)?.as_u64()?.try_into().ok().filter(|count| *count > 0)
    }

    pub fn table(&self, name: &str) -> impl Iterator<Item = (&str, &str)> {
        let entries = self.0.get(name).and_then(Value::as_object).into_iter().flatten();
        entries.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }

    pub fn items(&self, name: &str) -> impl Iterator<Item = Self> {
        let items = self.0.get(name).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(|item| item.as_object().cloned().map(Self))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name) == Some(&Value::Bool(true))
    }
}

/// The required parameters, as a call would give them.
fn example(parameters: &[Parameter]) -> String {
    let fields = parameters.iter().filter(|it| it.is_required).map(|it| match it.kind {
        Kind::List(fields) => format!("\"{}\": [{}]", it.name, example(fields)),
        _ => format!("\"{}\": \"...\"", it.name),
    });
    format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
}

/// Also takes a list that was sent as JSON text, and one item without its list.
fn list(fields: &[Parameter], value: &Value) -> Result<Value, String> {
    let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let value = parsed.as_ref().unwrap_or(value);
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let item = |item: &Value| {
        let bare =
            || fields.iter().take(1).map(|first| (first.name.into(), item.clone())).collect();
        let given = item.as_object().cloned().unwrap_or_else(bare);
        Arguments::gather(fields, &given).map(|item| Value::Object(item.0))
    };
    let items: Result<_, _> = items.iter().map(item).collect();
    items.map_err(|fault| format!("a list of good items. In one: {fault}"))
}

/// A name without what models vary in it.
fn plain(name: &str) -> String {
    name.replace(['_', '-', ' '], "").to_lowercase()
}

impl Parameter {
    fn answers_to(&self, key: &str) -> bool {
        let aliases = ALIASES.iter().filter(|(name, _)| *name == self.name);
        let mut names = aliases.flat_map(|(_, aliases)| *aliases).chain([&self.name]);
        names.any(|name| plain(name) == plain(key))
    }
}

impl Kind {
    fn schema(self) -> Value {
        match self {
            Self::Text | Self::Document => json!({ "type": "string" }),
            Self::Table => json!({ "type": "object" }),
            Self::Count => json!({ "type": "integer" }),
            Self::Flag => json!({ "type": "boolean" }),
            Self::Choice(words) => json!({ "type": "string", "enum": words }),
            Self::List(fields) => json!({ "type": "array", "items": schema(fields) }),
        }
    }

    /// The error says what is wanted.
    fn accept(self, value: &Value) -> Result<Value, String> {
        const TABLE: &str = r#"an object such as {"name": "value"}"#;
        let text = match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        };
        match self {
            Self::Text => text.map(Value::from).ok_or("a string".into()),
            Self::List(fields) => list(fields, value),
            Self::Choice(words) => {
                let given = plain(&text.unwrap_or_default());
                let chosen = words.iter().find(|word| plain(word) == given);
                chosen.map(|word| json!(word)).ok_or_else(|| format!("one of {}", words.join(", ")))
            }
            Self::Document => Ok(text.unwrap_or_else(|| value.to_string()).into()),
            Self::Table => {
                let parsed = text.and_then(|text| serde_json::from_str::<Value>(&text).ok());
                let entries = parsed.as_ref().unwrap_or(value).as_object().ok_or(TABLE)?.iter();
                let entry =
                    |(name, value): (&String, _)| Ok((name.clone(), Self::Text.accept(value)?));
                entries
                    .map(entry)
                    .collect::<Result<_, String>>()
                    .map(Value::Object)
                    .or(Err(TABLE.into()))
            }
            Self::Count => text
                .and_then(|text| text.trim().parse::<f64>().ok())
                .filter(|number| *number >= 0.0 && number.fract() == 0.0)
                .map(|number| Value::from(number as u32))
                .ok_or("a whole number that is not negative".into()),
            Self::Flag => match text.unwrap_or_default().trim().to_lowercase().as_str() {
                "true" | "yes" | "1" => Ok(true.into()),
                "false" | "no" | "0" => Ok(false.into()),
                _ => Err("true or false".into()),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
