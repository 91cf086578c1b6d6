//! Checks of single values. An error finishes a sentence that starts with the value's path.
//!
//! Any text might be a secret, so only a wrong choice or rule is quoted.

use std::path::PathBuf;
use std::time::Duration;

use cxagent_permission::{Domain, Rule};
use cxagent_protocol::{Currency, Effort};
use cxagent_provider::{Concurrency, ReasoningSetting, Template, is_variable_name};
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Map, Value};

use super::model_name;

/// A valid value, or the end of a sentence that says what is wrong with it.
pub type Checked<T> = Result<T, String>;

/// Longer durations are cut to this, which is far less than what would overflow a clock.
const LONGEST_DURATION: Duration = Duration::from_hours(100 * 365 * 24);
const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

pub fn object(value: &Value) -> Checked<Map<String, Value>> {
    value.as_object().cloned().ok_or_else(|| "must be an object, in { }".into())
}

pub fn list(value: &Value) -> Checked<Vec<Value>> {
    value.as_array().cloned().ok_or_else(|| "must be a list, in [ ]".into())
}

pub fn boolean(value: &Value) -> Checked<bool> {
    value.as_bool().ok_or_else(|| "must be true or false, without quotes".into())
}

/// Spaces around the text are dropped: they come from pasting, and no value here starts or ends with one.
pub fn text(value: &Value) -> Checked<String> {
    match value.as_str().map(str::trim) {
        Some("") => Err("must not be empty".into()),
        Some(text) => Ok(text.into()),
        None => Err("must be a string, in quotes".into()),
    }
}

/// The choice that prints as this value.
pub fn one_of<T: Clone + ToString>(choices: &[T]) -> impl Fn(&Value) -> Checked<T> {
    move |value| {
        let word = value.as_str().map(str::trim);
        if let Some(chosen) = choices.iter().find(|choice| word == Some(&choice.to_string())) {
            return Ok(chosen.clone());
        }
        let names: Vec<_> = choices.iter().map(|name| format!("{:?}", name.to_string())).collect();
        let names = names.join(", ");
        match word {
            // Anything longer is no misspelt choice, and may be a key pasted on the wrong line.
            Some(word) if word.len() <= 20 => Err(format!("must be one of {names}, not {word:?}")),
            _ => Err(format!("must be one of {names}")),
        }
    }
}

/// The name of one of these instances, which `/MODEL` may follow.
pub fn instance_name(instances: &[String]) -> impl Fn(&Value) -> Checked<String> {
    move |value| {
        let name = text(value)?;
        match model_name::split(&name, instances.iter()) {
            Some((_, model)) if model_name::is_valid(model) => Ok(name),
            _ => one_of(instances)(value),
        }
    }
}

pub fn effort(value: &Value) -> Checked<Effort> {
    one_of(&EFFORTS)(value)?.parse::<Effort>().map_err(|error| error.to_string())
}

/// A whole number, `least` or more.
pub fn count<T: From<u32>>(least: u32) -> impl Fn(&Value) -> Checked<T> {
    move |value| match value.as_f64() {
        Some(number) if number > u32::MAX.into() => Err(format!("must be at most {}", u32::MAX)),
        Some(number) if number >= least.into() && number.fract() == 0.0 => {
            Ok((number as u32).into())
        }
        _ => Err(format!("must be a whole number, {least} or more{}", quotes_hint(value))),
    }
}

pub fn amount(value: &Value) -> Checked<f64> {
    match value.as_f64() {
        Some(number) if number >= 0.0 => Ok(number),
        _ => Err(format!("must be a number, 0 or more{}", quotes_hint(value))),
    }
}

pub fn currency(value: &Value) -> Checked<Currency> {
    let currency = value.as_str().and_then(Currency::from_code);
    currency.ok_or_else(|| "must be a code of three capital letters, such as \"EUR\"".into())
}

fn quotes_hint(value: &Value) -> &'static str {
    if value.is_string() { ", without quotes" } else { "" }
}

/// A number of `unit`s, which may be a fraction.
pub fn duration(unit: Duration) -> impl Fn(&Value) -> Checked<Duration> {
    move |value| {
        let duration = Duration::try_from_secs_f64(amount(value)? * unit.as_secs_f64());
        Ok(duration.map_or(LONGEST_DURATION, |duration| duration.min(LONGEST_DURATION)))
    }
}

/// A [`duration`] that is not zero, which would fail everything and is often meant as "never".
pub fn timeout(unit: Duration) -> impl Fn(&Value) -> Checked<Duration> {
    move |value| match duration(unit)(value) {
        Ok(timeout) if !timeout.is_zero() => Ok(timeout),
        _ => Err(format!("must be a number above 0{}", quotes_hint(value))),
    }
}

pub fn argv(value: &Value) -> Checked<Vec<String>> {
    if let Some(items) = value.as_array()
        && let Some(words) = items.iter().map(word).collect::<Option<Vec<_>>>()
        && words.first().is_some_and(|program| !program.is_empty())
    {
        return Ok(words);
    }
    Err(r#"must be a list of a program and its arguments, as in ["program", "--flag"]"#.into())
}

pub fn variable(name: &str, value: &Value) -> Checked<String> {
    if !is_variable_name(name) {
        return Err("is not a variable's name: use letters, digits and _".into());
    }
    word(value).ok_or_else(|| "must be a string, in quotes".into())
}

pub fn variable_name(value: &Value) -> Checked<String> {
    let name = text(value)?;
    if !is_variable_name(&name) {
        return Err("must be a variable's name, such as NPM_TOKEN, without $ or a value".into());
    }
    Ok(name)
}

/// What a program gets as text, where people leave numbers unquoted.
fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.contains('\0') => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn template(value: &Value) -> Checked<Template> {
    let template = Template(text(value)?);
    let last_word = template.0.rsplit(' ').next().unwrap_or_default();
    let lacks_braces = last_word.strip_prefix('$').is_some_and(is_variable_name);
    if lacks_braces || !template.is_well_formed() {
        return Err("must name a variable as ${NAME}, with letters, digits and _ in braces".into());
    }
    Ok(template)
}

/// Text that goes into an HTTP header.
pub fn header_value(value: &Value) -> Checked<Template> {
    let template = template(value)?;
    match HeaderValue::from_str(&template.0) {
        Ok(_) => Ok(template),
        Err(_) => Err("must be one line, without control characters".into()),
    }
}

pub fn header(name: &str, value: &Value) -> Checked<Template> {
    match HeaderName::try_from(name) {
        Ok(_) => header_value(value),
        Err(_) => Err("is not a header's name: use letters, digits and -".into()),
    }
}

pub fn url(value: &Value) -> Checked<Template> {
    let template = template(value)?;
    let is_http = Url::parse(&template.0).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    if is_http || template.variables().next().is_some() {
        return Ok(template);
    }
    Err("must be an http:// or https:// URL, such as http://127.0.0.1:8080/v1".into())
}

pub fn folder(value: &Value) -> Checked<PathBuf> {
    let path = PathBuf::from(text(value)?);
    match path.strip_prefix("~") {
        Ok(below) => match std::env::home_dir() {
            Some(home) => Ok(home.join(below)),
            None => Err("starts with ~, but the daemon has no HOME".into()),
        },
        Err(_) if path.is_absolute() => Ok(path),
        Err(_) => Err("must be an absolute path, or start with ~/".into()),
    }
}

pub fn rule(value: &Value) -> Checked<String> {
    let rule = text(value)?;
    rule.parse::<Rule>().map_err(|error| format!("is not valid: {error}"))?;
    Ok(rule)
}

pub fn domain(value: &Value) -> Checked<Domain> {
    text(value)?.parse().map_err(|error| format!("is not valid: {error}"))
}

pub fn concurrency(value: &Value) -> Checked<Concurrency> {
    match count(0)(value) {
        Ok(0) => Ok(Concurrency::Unlimited),
        Ok(limit) => Ok(Concurrency::Limit(limit)),
        Err(_) if value == "auto" => Ok(Concurrency::Auto),
        Err(_) => Err(r#"must be "auto", or a whole number without quotes (0 is no limit)"#.into()),
    }
}

pub fn reasoning(value: &Value) -> Checked<ReasoningSetting> {
    match value {
        Value::Bool(true) => Ok(ReasoningSetting::On),
        Value::Bool(false) => Ok(ReasoningSetting::Off),
        Value::Number(_) => count(1)(value).map(ReasoningSetting::Budget),
        _ => match one_of(&EFFORTS)(value) {
            Ok(effort) => Ok(ReasoningSetting::Effort(effort.into())),
            Err(efforts) => Err(format!("{efforts}; or true, false or a number of tokens")),
        },
    }
}
