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
            findings.unknown.push(UnknownKey { path: join(&path, key), key: key.clone(), likely });
        }
        findings.known.extend(asked.iter().map(|key| join(&path, key)));
        result
    }

    /// The fields that are yet to be read, for giving them the names that are asked for.
    pub fn fields_mut(&mut self) -> &mut Map<String, Value> {
        &mut self.fields
    }

    pub fn has(&self, key: &str) -> bool {
        self.fields.get(key).is_some_and(|value| !value.is_null())
    }

    /// The value, unless it is absent or wrong.
    pub fn get<T>(&mut self, key: &'static str, check: impl Fn(&Value) -> Checked<T>) -> Option<T> {
        self.asked.push(key);
        let value = self.fields.get(key)?;
        if value.is_null() {
            return None;
        }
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
        let mut accepted = Vec::new();
        for (index, item) in items.iter().enumerate() {
            if let Some(item) = self.findings.accept(&format!("{path}[{index}]"), check(item)) {
                accepted.push(item);
            }
        }
        accepted
    }

    /// An object whose keys the user chooses.
    pub fn map<T>(
        &mut self,
        key: &'static str,
        check: impl Fn(&str, &Value) -> Checked<T>,
    ) -> Vec<(String, T)> {
        let path = join(&self.path, key);
        let entries = self.get(key, value::object).unwrap_or_default();
        let mut accepted = Vec::new();
        for (name, value) in entries {
            if !value.is_null()
                && let Some(value) = self.findings.accept(&join(&path, &name), check(&name, &value))
            {
                accepted.push((name, value));
            }
        }
        accepted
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
        let mut sections = Vec::new();
        for (name, fields) in entries {
            let section_path = join(&path, &name);
            let entry =
                Section::visit(section_path, fields, self.findings, |section| read(&name, section));
            sections.push((name, entry));
        }
        sections
    }

    pub fn error(&mut self, key: &str, problem: impl Display) {
        self.findings.error(&join(&self.path, key), problem);
    }

    pub fn warn(&mut self, key: &str, problem: impl Display) {
        self.findings.warnings.push(format!("{} {problem}", join(&self.path, key)));
    }
}

/// The errors and warnings that reading a file brought up.
#[derive(Debug, Default)]
pub struct Findings {
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// The path of each key that was asked for.
    pub(super) known: BTreeSet<String>,
    unknown: Vec<UnknownKey>,
}

#[derive(Debug)]
struct UnknownKey {
    path: String,
    key: String,
    /// The path of the known key that was probably meant.
    likely: Option<String>,
}

impl Findings {
    pub(super) fn error(&mut self, path: &str, problem: impl Display) {
        self.errors.push(format!("{path} {problem}"));
    }

    /// Returns the value, or records its problem.
    fn accept<T>(&mut self, path: &str, checked: Checked<T>) -> Option<T> {
        match checked {
            Ok(value) => Some(value),
            Err(problem) => {
                self.error(path, problem);
                None
            }
        }
    }

    /// This comes last, since a key may be spelt right and belong in a section not yet read.
    fn explain_unknown_keys(&mut self) {
        for UnknownKey { path, key, likely } in self.unknown.drain(..) {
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
    let mut candidates = Vec::new();
    for &name in known {
        let other = plain(name);
        let distance = strsim::damerau_levenshtein(&key, &other);
        let is_close = distance <= other.len().div_ceil(3);
        if is_close || extends(&key, &other) || extends(&other, &key) {
            candidates.push((distance, name));
        }
    }
    candidates.into_iter().min().map(|(_, name)| name)
}

/// The path of a key, safe to print.
pub fn join(path: &str, key: &str) -> String {
    let dot = if path.is_empty() { "" } else { "." };
    format!("{path}{dot}{}", key.escape_debug())
}
