//! The type of text from a model or the network. A script can test it, cut it and pass it on as
//! data, but no function turns it into a string, and so none into a prompt's own text.
//!
//! Outside the interpreter such a value is `{"$untrusted": value}`, also in a stored state.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Result, bail};
use grep_matcher::Matcher;
use grep_regex::RegexMatcherBuilder;
use rhai::{Array, Dynamic, Engine, EvalAltResult, FLOAT, INT};
use serde_json::{Value, json};

use crate::features::scripts::plain_text;
use crate::features::scripts::rhai::number_to_rhai;

const MARK: &str = "$untrusted";
/// `${value}` gives this. Rhai swallows errors there, so the call that gets this fails instead.
const PLACEHOLDER: &str = "\u{fffc}untrusted\u{fffc}";

/// A text, or a JSON object, whose keys are as untrusted as its values.
#[derive(Clone)]
struct Untrusted(Arc<Value>);

/// Marks a value as untrusted.
pub fn mark(value: impl serde::Serialize) -> Value {
    json!({ MARK: value })
}

/// Returns what is inside the mark, if the value is untrusted as a whole.
pub fn inner(value: &Value) -> Option<&Value> {
    match value {
        Value::Object(fields) if fields.len() == 1 => fields.get(MARK),
        _ => None,
    }
}

/// Rebuilds a value. Each of the script's own strings goes through `trusted`, and each untrusted
/// part goes through `untrusted`.
pub fn rewrite(
    value: &Value,
    trusted: &impl Fn(&str) -> Value,
    untrusted: &impl Fn(&Value) -> Value,
) -> Value {
    if let Some(inner) = inner(value) {
        return untrusted(inner);
    }
    let recurse = |child| rewrite(child, trusted, untrusted);
    match value {
        Value::String(text) => trusted(text),
        Value::Array(items) => items.iter().map(recurse).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.as_str(), recurse(field))).collect()
        }
        _ => value.clone(),
    }
}

/// Rebuilds a value with each untrusted part replaced.
pub fn replace_untrusted(value: &Value, replace: impl Fn(&Value) -> Value) -> Value {
    rewrite(value, &|text| text.into(), &replace)
}

/// Returns a value as text for a reader, without its marks.
pub fn display(value: &Value) -> String {
    plain_text(&replace_untrusted(value, Value::clone))
}

pub fn contains_untrusted(value: &Value) -> bool {
    replace_untrusted(value, |_| Value::Null) != *value
}

/// Fails if the script has put untrusted text into a string of its own.
pub fn refuse_interpolated(value: &Value) -> Result<()> {
    let trusted = replace_untrusted(value, |_| Value::Null);
    if trusted.to_string().contains(PLACEHOLDER) {
        bail!(
            "untrusted text can't go into a string, as with `${{…}}` or `+=`; join it with `+`, or \
             pass it in `attach`"
        );
    }
    Ok(())
}

pub fn to_json(value: &Dynamic) -> Option<Value> {
    let untrusted = value.read_lock::<Untrusted>()?;
    Some(mark(&*untrusted.0))
}

pub fn from_json(value: &Value) -> Option<Dynamic> {
    inner(value).map(wrap)
}

/// Numbers and booleans carry no instructions, so they stay plain.
fn wrap(value: &Value) -> Dynamic {
    match value {
        Value::String(_) | Value::Object(_) => Dynamic::from(Untrusted(value.clone().into())),
        Value::Array(items) => Dynamic::from_array(items.iter().map(wrap).collect()),
        Value::Null => Dynamic::UNIT,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number_to_rhai(number),
    }
}

/// Registers the type and its functions with Rhai.
pub fn register(engine: &mut Engine) {
    type U = Untrusted;
    engine
        .register_type_with_name::<U>("untrusted")
        .register_fn("to_string", |_: U| PLACEHOLDER)
        .register_fn("to_debug", |_: U| PLACEHOLDER)
        // These test the text.
        .register_fn("==", |left: U, right: U| left.0 == right.0)
        .register_fn("!=", |left: U, right: U| left.0 != right.0)
        .register_fn("==", |left: U, right: &str| left.text() == right)
        .register_fn("!=", |left: U, right: &str| left.text() != right)
        .register_fn("==", |left: &str, right: U| left == right.text())
        .register_fn("!=", |left: &str, right: U| left != right.text())
        .register_fn("contains", |value: U, part: &str| value.text().contains(part))
        .register_fn("contains", |value: U, part: U| value.text().contains(&*part.text()))
        .register_fn("starts_with", |value: U, part: &str| value.text().starts_with(part))
        .register_fn("ends_with", |value: U, part: &str| value.text().ends_with(part))
        .register_fn("matches", U::matches)
        .register_fn("is_empty", |value: U| value.text().is_empty())
        .register_fn("len", |value: U| value.text().chars().count() as INT)
        .register_get("len", |value: &mut U| value.text().chars().count() as INT)
        // These take parts of the text.
        .register_fn("trim", |value: U| U::new(value.text().trim()))
        .register_fn("to_lower", |value: U| U::new(value.text().to_lowercase()))
        .register_fn("head", U::head)
        .register_fn("tail", U::tail)
        .register_fn("lines", |value: U| U::array(value.text().lines()))
        .register_fn("split", |value: U, separator: &str| U::array(value.text().split(separator)))
        // These read JSON.
        .register_fn("json", U::parse_json)
        .register_fn("keys", U::keys)
        .register_indexer_get(|value: &mut U, key: &str| wrap(&value.0[key]))
        .register_indexer_get(|value: &mut U, key: U| wrap(&value.0[&*key.text()]))
        // These join texts, and the result is untrusted.
        .register_fn("+", |left: U, right: U| U::new(left.text() + right.text()))
        .register_fn("+", |left: U, right: &str| U::new(left.text() + right))
        .register_fn("+", |left: &str, right: U| U::new(Cow::from(left) + right.text()))
        .register_fn("+", |left: U, right: INT| U::new(format!("{}{right}", left.text())))
        .register_fn("+", |left: U, right: FLOAT| U::new(format!("{}{right}", left.text())));
}

impl Untrusted {
    fn new(text: impl Into<String>) -> Self {
        Self(Value::String(text.into()).into())
    }

    fn array(texts: impl Iterator<Item = impl Into<String>>) -> Array {
        texts.map(|text| Dynamic::from(Self::new(text))).collect()
    }

    fn text(&self) -> Cow<'_, str> {
        match &*self.0 {
            Value::String(text) => Cow::Borrowed(text),
            other => Cow::Owned(other.to_string()),
        }
    }

    fn head(self, count: INT) -> Self {
        Self::new(self.text().chars().take(count.max(0) as usize).collect::<String>())
    }

    fn tail(self, count: INT) -> Self {
        let text = self.text();
        let skipped = text.chars().count().saturating_sub(count.max(0) as usize);
        Self::new(text.chars().skip(skipped).collect::<String>())
    }

    fn matches(self, pattern: &str) -> Result<bool, Box<EvalAltResult>> {
        let matcher = RegexMatcherBuilder::new().multi_line(true).build(pattern);
        let matcher = matcher.map_err(|error| error.to_string())?;
        Ok(matcher.is_match(self.text().as_bytes()) == Ok(true))
    }

    /// A text that is no JSON gives `()`.
    fn parse_json(self) -> Dynamic {
        wrap(&serde_json::from_str(&self.text()).unwrap_or_default())
    }

    fn keys(self) -> Array {
        match &*self.0 {
            Value::Object(fields) => Self::array(fields.keys()),
            _ => Array::new(),
        }
    }
}
