//! Reads an object key by key, and goes on after a problem, so that all are reported together.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::{Map, Value};

use super::value;
use super::value::Checked;

/// An object in the file. A key that is never asked for is unknown; `null` counts as absent.
pub struct Section<'a> {
    path: String,
    fields: Map<String, Value>,
    asked: Vec<&'static str>,
    findings: &'a mut Findings,
}

impl Section<'_> {
    /// Reads the top-level object.
    pub fn root<T>(
        fields: Map<String, Value>,
        findings: &mut Findings,
        read: impl FnOnce(&mut Section) -> T,
    ) -> T {
        let result = Section::visit(String::new(), fields, findings, read);
        findings.explain_unknown_keys();
        result
    }

    fn visit<T>(
        path: String,
        fields: Map<String, Value>,
        findings: &mut Findings,
        read: impl FnOnce(&mut Section) -> T,
    ) -> T {
        let mut section = Section { path, fields, asked: Vec::new(), findings };
        let result = read(&mut section);
        let Section { path, fields, asked, findings } = section;
        for key in fields.keys().filter(|key| !asked.contains(&key.as_str())) {
            let likely = likely_spelling(key, &asked).map(|known| join(&path, known));
            findings.unknown.push(Unknown { path: join(&path, key), key: key.clone(), likely });
        }
        findings.known.extend(asked.iter().map(|key| join(&path, key)));
        result
    }

    pub fn has(&self, key: &str) -> bool {
        self.fields.get(key).is_some_and(|value| !value.is_null())
    }

    /// The value, unless it is absent or wrong.
    pub fn get<T>(&mut self, key: &'static str, check: impl Fn(&Value) -> Checked<T>) -> Option<T> {
        self.asked.push(key);
        let value = self.fields.get(key).filter(|value| !value.is_null())?;
        self.findings.accept(&join(&self.path, key), check(value))
    }

    /// The same as [`Section::get`], but absence is an error too.
    pub fn require<T>(
        &mut self,
        key: &'static str,
        check: impl Fn(&Value) -> Checked<T>,
    ) -> Option<T> {
        if !self.has(key)
            && let Err(expected) = check(&Value::Null)
        {
            self.error(key, format!("is missing; it {expected}"));
        }
        self.get(key, check)
    }

    pub fn list<T>(&mut self, key: &'static str, check: impl Fn(&Value) -> Checked<T>) -> Vec<T> {
        let path = join(&self.path, key);
        let items = self.get(key, value::list).unwrap_or_default();
        let accept = |(index, item)| self.findings.accept(&format!("{path}[{index}]"), check(item));
        items.iter().enumerate().filter_map(accept).collect()
    }

    /// An object whose keys the user chooses.
    pub fn map<T>(
        &mut self,
        key: &'static str,
        check: impl Fn(&str, &Value) -> Checked<T>,
    ) -> Vec<(String, T)> {
        let path = join(&self.path, key);
        let entries = self.get(key, value::object).unwrap_or_default();
        let accept = |(name, value): (String, Value)| {
            let value = self.findings.accept(&join(&path, &name), check(&name, &value))?;
            Some((name, value))
        };
        entries.into_iter().filter(|(_, value)| !value.is_null()).filter_map(accept).collect()
    }

    /// An object with fixed keys. An absent one is read as empty, which gives its defaults.
    pub fn section<T>(&mut self, key: &'static str, read: impl FnOnce(&mut Section) -> T) -> T {
        let fields = self.get(key, value::object).unwrap_or_default();
        Section::visit(join(&self.path, key), fields, self.findings, read)
    }

    pub fn optional_section<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&mut Section) -> T,
    ) -> Option<T> {
        let fields = self.get(key, value::object)?;
        Some(Section::visit(join(&self.path, key), fields, self.findings, read))
    }

    /// An object of sections whose names the user chooses.
    pub fn sections<T>(
        &mut self,
        key: &'static str,
        read: impl Fn(&str, &mut Section) -> T,
    ) -> Vec<(String, T)> {
        let path = join(&self.path, key);
        let entries = self.map(key, |_, entry| value::object(entry));
        let visit = |(name, fields): (String, _)| {
            let read = |section: &mut Section| read(&name, section);
            let entry = Section::visit(join(&path, &name), fields, self.findings, read);
            (name, entry)
        };
        entries.into_iter().map(visit).collect()
    }

    pub fn error(&mut self, key: &str, problem: impl Display) {
        self.findings.error(&join(&self.path, key), problem);
    }

    pub fn warn(&mut self, key: &str, problem: impl Display) {
        self.findings.warnings.push(format!("{} {problem}", join(&self.path, key)));
    }
}

/// What reading a file brought up.
#[derive(Debug, Default)]
pub struct Findings {
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// The path of each key that was asked for.
    pub(super) known: BTreeSet<String>,
    unknown: Vec<Unknown>,
}

#[derive(Debug)]
struct Unknown {
    path: String,
    key: String,
    likely: Option<String>,
}

impl Findings {
    pub(super) fn error(&mut self, path: &str, problem: impl Display) {
        self.errors.push(format!("{path} {problem}"));
    }

    fn accept<T>(&mut self, path: &str, checked: Checked<T>) -> Option<T> {
        checked.map_err(|problem| self.error(path, problem)).ok()
    }

    /// This comes last, since a key may be spelt right and belong in a section not yet read.
    fn explain_unknown_keys(&mut self) {
        for Unknown { path, key, likely } in self.unknown.drain(..) {
            let nested = format!(".{key}");
            let elsewhere =
                || self.known.iter().find(|known| **known == key || known.ends_with(&nested));
            let hint = match likely.as_ref().or_else(elsewhere) {
                Some(known) if *known == path => "; write it as one object inside another".into(),
                Some(known) => format!("; did you mean {known}?"),
                None => String::new(),
            };
            self.warnings.push(format!("{path} is not a known key and is ignored{hint}"));
        }
    }
}

/// The known key that is a slip of the finger away, or that starts or ends the same.
fn likely_spelling<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    if key.len() > 64 || key.contains('.') {
        return None;
    }
    let plain = |key: &str| key.replace(['_', '-'], "").to_lowercase();
    let key = plain(key);
    let extends = |long: &str, short: &str| {
        short.len() >= 3 && (long.starts_with(short) || long.ends_with(short))
    };
    let scored = known.iter().filter_map(|&name| {
        let other = plain(name);
        let distance = strsim::damerau_levenshtein(&key, &other);
        let is_close = distance <= other.len().div_ceil(3);
        (is_close || extends(&key, &other) || extends(&other, &key)).then_some((distance, name))
    });
    scored.min().map(|(_, name)| name)
}

/// The path of a key, safe to print.
pub fn join(path: &str, key: &str) -> String {
    let dot = if path.is_empty() { "" } else { "." };
    format!("{path}{dot}{}", key.escape_debug())
}
