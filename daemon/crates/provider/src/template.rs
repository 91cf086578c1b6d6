//! Config values in which `${NAME}` stands for an environment variable.

use cxagent_os::Env;

/// Text in which `${NAME}` is replaced when it is used.
#[derive(Clone, PartialEq)]
pub struct Template(pub String);

impl Template {
    /// Replaces the variables. The error is the name of one that is not set.
    pub fn expand(&self, env: &Env) -> Result<String, &str> {
        let mut expanded = String::new();
        let mut rest = self.0.as_str();
        while let Some((before, name, after)) = split_at_variable(rest) {
            expanded.push_str(before);
            expanded.push_str(&env.lookup(name).ok_or(name)?);
            rest = after;
        }
        Ok(expanded + rest)
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let mut rest = self.0.as_str();
        std::iter::from_fn(move || {
            let (_, name, after) = split_at_variable(rest)?;
            rest = after;
            Some(name)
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

/// Returns the text before the first variable, its name, and the text after it.
fn split_at_variable(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let (name, after) = rest.split_once('}')?;
    Some((before, name, after))
}

impl std::fmt::Debug for Template {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // It may be a key, written out.
        formatter.write_str("Template(..)")
    }
}
