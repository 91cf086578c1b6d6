//! How a tool declares its parameters, and the JSON Schema that the model gets for them.

use serde_json::{Map, Value, json};

pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub is_required: bool,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// A whole number that is not negative.
    Count,
    Flag,
    /// An object whose values are texts.
    Table,
    /// A text. Any other JSON value is taken as the text that spells it.
    Document,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// A list of objects with these fields. A bare text stands for the first field.
    List(&'static [Parameter]),
}

/// A text that must be given.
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
    let mut properties = Map::new();
    let mut required = Vec::new();
    for parameter in parameters {
        properties.insert(parameter.name.to_owned(), parameter.kind.schema());
        if parameter.is_required {
            required.push(parameter.name);
        }
    }
    json!({ "type": "object", "properties": properties, "required": required })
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
}
