//! Config values in which `${NAME}` stands for an environment variable.

use cxagent_os::Env;

/// Text in which `${NAME}` is replaced when it is used. `${NAME:-other}` gives `other` if the
/// variable is not set or empty.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Template(pub String);

impl Template {
    /// Replaces the variables. The error is the name of one that is not set.
    pub fn expand(&self, env: &Env) -> Result<String, &str> {
        let mut expanded = String::new();
        let mut rest = self.0.as_str();
        while let Some((before, Variable { name, default }, after)) = split_at_variable(rest) {
            let value = env.lookup(name).filter(|value| default.is_none() || !value.is_empty());
            expanded.push_str(before);
            expanded.push_str(value.as_deref().or(default).ok_or(name)?);
            rest = after;
        }
        Ok(expanded + rest)
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let mut rest = self.0.as_str();
        std::iter::from_fn(move || {
            let (_, variable, after) = split_at_variable(rest)?;
            rest = after;
            Some(variable.name)
        })
    }

    /// Whether each `${` opens a variable's name. Other text in braces may be a pasted key, which
    /// the error about a missing variable would show.
    pub fn is_well_formed(&self) -> bool {
        let valid_names = self.variables().filter(|name| is_variable_name(name)).count();
        valid_names == self.0.matches("${").count()
    }
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

struct Variable<'a> {
    name: &'a str,
    default: Option<&'a str>,
}

/// Returns the text before the first variable, the variable, and the text after it.
fn split_at_variable(text: &str) -> Option<(&str, Variable<'_>, &str)> {
    let (before, rest) = text.split_once("${")?;
    let (inside, after) = rest.split_once('}')?;
    let variable = match inside.split_once(":-") {
        Some((name, default)) => Variable { name, default: Some(default) },
        None => Variable { name: inside, default: None },
    };
    Some((before, variable, after))
}

impl std::fmt::Debug for Template {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // It may be a key, written out.
        formatter.write_str("Template(..)")
    }
}
