//! The type of text from a model or the network. A script can test it, cut it and pass it on as
//! data, but no function turns it into a string, and so none into a prompt's own text.
//!
//! Outside the interpreter such a value is `{"$untrusted": value}`, also in a stored state.

use std::borrow::Cow;
use std::sync::Arc;

use grep_matcher::Matcher;
use grep_regex::RegexMatcherBuilder;
use rhai::{Array, Dynamic, Engine, EvalAltResult, FLOAT, INT};
use serde_json::{Value, json};

const MARK: &str = "$untrusted";
/// What `${value}` gives. Rhai swallows errors there, so the call that gets this fails instead.
const PLACEHOLDER: &str = "\u{fffc}untrusted\u{fffc}";

/// A text, or a JSON object, whose keys are as untrusted as its values.
#[derive(Clone)]
struct Untrusted(Arc<Value>);

pub fn mark(value: impl serde::Serialize) -> Value {
    json!({ MARK: value })
}

pub fn marked(value: &Value) -> Option<&Value> {
    value.as_object().filter(|fields| fields.len() == 1)?.get(MARK)
}

/// Rebuilds a value: `plain` gives each of the script's own strings, and `marked` each untrusted part.
pub fn rewrite(
    value: &Value,
    plain: &impl Fn(&str) -> Value,
    marked: &impl Fn(&Value) -> Value,
) -> Value {
    match (self::marked(value), value) {
        (Some(inner), _) => marked(inner),
        (_, Value::String(text)) => plain(text),
        (_, Value::Array(items)) => items.iter().map(|it| rewrite(it, plain, marked)).collect(),
        (_, Value::Object(fields)) => {
            fields.iter().map(|(name, it)| (name.as_str(), rewrite(it, plain, marked))).collect()
        }
        _ => value.clone(),
    }
}

/// A value as text for a reader, whoever wrote it.
pub fn shown(value: &Value) -> String {
    text_of(&rewrite(value, &|text| text.into(), &Value::clone)).into()
}

pub fn is_within(value: &Value) -> bool {
    rewrite(value, &|text| text.into(), &|_| Value::Null) != *value
}

pub fn refuse_interpolated(value: &Value) -> Result<(), String> {
    let own = rewrite(value, &|text| text.into(), &|_| Value::Null);
    if own.to_string().contains(PLACEHOLDER) {
        Err("untrusted text can't go into a string, as with `${…}` or `+=`; join it with \
            `+`, or pass it in `attach`"
            .into())
    } else {
        Ok(())
    }
}

pub fn to_json(value: &Dynamic) -> Option<Value> {
    value.read_lock::<Untrusted>().map(|it| mark(&*it.0))
}

pub fn from_json(value: &Value) -> Option<Dynamic> {
    marked(value).map(wrap)
}

/// Numbers and flags carry no instructions, so they are plain.
fn wrap(value: &Value) -> Dynamic {
    match value {
        Value::String(_) | Value::Object(_) => Dynamic::from(Untrusted(value.clone().into())),
        Value::Array(items) => Dynamic::from_array(items.iter().map(wrap).collect()),
        Value::Null => Dynamic::UNIT,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.into(),
            None => number.as_f64().map_or(Dynamic::UNIT, Dynamic::from_float),
        },
    }
}

fn text_of(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

pub fn register(engine: &mut Engine) {
    type It = Untrusted;
    engine
        .register_type_with_name::<It>("untrusted")
        .register_fn("to_string", |_: It| PLACEHOLDER)
        .register_fn("to_debug", |_: It| PLACEHOLDER)
        // Tests.
        .register_fn("==", |left: It, right: It| left.0 == right.0)
        .register_fn("!=", |left: It, right: It| left.0 != right.0)
        .register_fn("==", |left: It, right: &str| left.text() == right)
        .register_fn("!=", |left: It, right: &str| left.text() != right)
        .register_fn("==", |left: &str, right: It| left == right.text())
        .register_fn("!=", |left: &str, right: It| left != right.text())
        .register_fn("contains", |it: It, part: &str| it.text().contains(part))
        .register_fn("contains", |it: It, part: It| it.text().contains(&*part.text()))
        .register_fn("starts_with", |it: It, part: &str| it.text().starts_with(part))
        .register_fn("ends_with", |it: It, part: &str| it.text().ends_with(part))
        .register_fn("matches", It::matches)
        .register_fn("is_empty", |it: It| it.text().is_empty())
        .register_fn("len", |it: It| it.text().chars().count() as INT)
        .register_get("len", |it: &mut It| it.text().chars().count() as INT)
        // Parts.
        .register_fn("trim", |it: It| It::of(it.text().trim()))
        .register_fn("to_lower", |it: It| It::of(it.text().to_lowercase()))
        .register_fn("head", It::head)
        .register_fn("tail", It::tail)
        .register_fn("lines", |it: It| It::each(it.text().lines()))
        .register_fn("split", |it: It, separator: &str| It::each(it.text().split(separator)))
        // Structure.
        .register_fn("json", |it: It| wrap(&serde_json::from_str(&it.text()).unwrap_or_default()))
        .register_fn("keys", |it: It| {
            It::each(it.0.as_object().into_iter().flat_map(|it| it.keys()))
        })
        .register_indexer_get(|it: &mut It, key: &str| wrap(&it.0[key]))
        .register_indexer_get(|it: &mut It, key: It| wrap(&it.0[&*key.text()]))
        // Joining.
        .register_fn("+", |left: It, right: It| It::of(left.text() + right.text()))
        .register_fn("+", |left: It, right: &str| It::of(left.text() + right))
        .register_fn("+", |left: &str, right: It| It::of(Cow::from(left) + right.text()))
        .register_fn("+", |left: It, right: INT| It::of(format!("{}{right}", left.text())))
        .register_fn("+", |left: It, right: FLOAT| It::of(format!("{}{right}", left.text())));
}

impl Untrusted {
    fn of(text: impl Into<String>) -> Self {
        Self(Value::String(text.into()).into())
    }

    fn each(texts: impl Iterator<Item = impl Into<String>>) -> Array {
        texts.map(|text| Dynamic::from(Self::of(text))).collect()
    }

    fn text(&self) -> Cow<'_, str> {
        text_of(&self.0)
    }

    fn head(self, count: INT) -> Self {
        Self::of(self.text().chars().take(count.max(0) as usize).collect::<String>())
    }

    fn tail(self, count: INT) -> Self {
        let text = self.text();
        let skipped = text.chars().count().saturating_sub(count.max(0) as usize);
        Self::of(text.chars().skip(skipped).collect::<String>())
    }

    fn matches(self, pattern: &str) -> Result<bool, Box<EvalAltResult>> {
        let matcher = RegexMatcherBuilder::new().multi_line(true).build(pattern);
        let matcher = matcher.map_err(|error| error.to_string())?;
        Ok(matcher.is_match(self.text().as_bytes()) == Ok(true))
    }
}
