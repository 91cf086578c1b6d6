//! The environment in which work is done for one client.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_protocol::{Variables, is_account_variable};
use serde::{Deserialize, Serialize};

use crate::attributes::Attributes;

tokio::task_local! {
    /// The environment of the client whose request this task serves. See [`crate::requester`].
    pub static REQUESTER: Env;
}

/// Words that mark a credential where they end one part of a name, as in `PGPASSWORD`.
const CREDENTIAL_ENDINGS: [&str; 11] = [
    "ACCESSKEY",
    "APIKEY",
    "CREDENTIAL",
    "CREDENTIALS",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "PRIVATEKEY",
    "SECRET",
    "SECRETKEY",
    "TOKEN",
];
/// Words that mark a credential only as a whole part, since `MONKEY` and `GIT_AUTHOR_NAME` are
/// none.
const CREDENTIAL_WORDS: [&str; 11] = [
    "AUTH",
    "AUTHORIZATION",
    "COOKIE",
    "CREDS",
    "JWT",
    "KEY",
    "KEYS",
    "PASS",
    "PAT",
    "PWD",
    "SECRETS",
];

/// Parts of the names of variables that hold the address of a package registry.
const REGISTRY_WORDS: [&str; 4] = ["INDEX", "REGISTRY", "FIND_LINKS", "GOPROXY"];

/// Variables and process attributes. It is cheap to clone. It is never stored, and is serialised
/// only for the daemon that takes over at a restart.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Env {
    variables: Arc<Variables>,
    /// Without attributes, a program has those of the daemon.
    attributes: Option<Arc<Attributes>>,
    was_sent: bool,
}

impl Env {
    /// Gives the daemon's own environment, which is not for a turn's commands.
    pub fn of_daemon() -> Self {
        let mut variables = Variables::new();
        for (name, value) in std::env::vars_os() {
            if let (Ok(name), Ok(value)) = (name.into_string(), value.into_string()) {
                variables.insert(name, value);
            }
        }
        variables.into()
    }

    /// Gives the variables that describe the user's account, for work that has no client.
    pub fn of_account() -> Self {
        Self::of_daemon().retain(|name, _| is_account_variable(name))
    }

    /// Gives the environment of the client whose request is being served, or else the account's.
    pub fn of_requester() -> Self {
        REQUESTER.try_with(Self::clone).unwrap_or_else(|_| Self::of_account())
    }

    /// Gives the environment with which another process was started. Where the kernel hides that,
    /// as for a process in another container, it gives the account's.
    pub fn of_process(pid: i32) -> Self {
        let attributes = Attributes::of_process(pid).map(Arc::new);
        let Ok(block) = std::fs::read(format!("/proc/{pid}/environ")) else {
            return Self { attributes, ..Self::of_account() };
        };
        let mut variables = Variables::new();
        for entry in block.split(|byte| *byte == 0) {
            if let Ok(entry) = str::from_utf8(entry)
                && let Some((name, value)) = entry.split_once('=')
                && !name.is_empty()
            {
                variables.insert(name.into(), value.into());
            }
        }
        Self { attributes, ..variables.into() }
    }

    /// Replaces the variables by those that a client sent in a request, and keeps the attributes.
    pub fn with_sent(&self, variables: Variables) -> Self {
        Self { variables: Arc::new(variables), attributes: self.attributes.clone(), was_sent: true }
    }

    /// Whether a client sent these variables, rather than the daemon having read them from `/proc`.
    pub fn was_sent(&self) -> bool {
        self.was_sent
    }

    /// Adds the daemon's variables where this has none, for a program that the config names.
    pub fn over_daemon(&self) -> Self {
        let mut variables = Arc::unwrap_or_clone(Self::of_daemon().variables);
        variables.extend(self.iter().map(|(name, value)| (name.clone(), value.clone())));
        Self { variables: Arc::new(variables), ..self.clone() }
    }

    /// Gives the value of `${name}`: from this environment first, then from the daemon's.
    pub fn lookup(&self, name: &str) -> Option<String> {
        self.get(name).map(str::to_owned).or_else(|| std::env::var(name).ok())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// Takes out of `PATH` the folders that lie in one of `roots`, by name or through a link.
    pub fn without_programs_in(self, roots: &[PathBuf]) -> Self {
        // In a session in the home folder, the user's own programs must still be found.
        let home = std::env::home_dir();
        let roots = roots.iter().filter(|root| home.as_ref() != Some(root));
        let is_outside = |path: &Path| !roots.clone().any(|root| path.starts_with(root));
        let is_kept = |folder: &&str| {
            let folder = Path::new(folder);
            folder.is_absolute()
                && is_outside(folder)
                && folder.canonicalize().is_ok_and(|real| is_outside(&real))
        };
        let mut kept: Vec<_> =
            self.get("PATH").unwrap_or_default().split(':').filter(is_kept).collect();
        // An empty `PATH` stands for the working directory.
        if kept.is_empty() {
            kept = vec!["/usr/bin", "/bin"];
        }
        let path = kept.join(":");
        self.with("PATH", &path)
    }

    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    pub fn attributes(&self) -> Option<&Attributes> {
        self.attributes.as_deref()
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        Arc::make_mut(&mut self.variables).insert(name.into(), value.into());
        self
    }

    pub fn with_all(mut self, variables: &Variables) -> Self {
        for (name, value) in variables {
            self = self.with(name, value);
        }
        self
    }

    pub fn without(self, names: &[String]) -> Self {
        self.retain(|name, _| !names.iter().any(|unwanted| unwanted == name))
    }

    /// Drops the variables that are named like credentials, and the logins in the addresses of
    /// package registries. The variables in `allowed` stay as they are.
    pub fn without_credentials(self, allowed: &[String]) -> Self {
        let is_allowed = |name: &str| allowed.iter().any(|kept| kept == name);
        let mut env = self.clone().retain(|name, _| !names_a_credential(name) || is_allowed(name));
        for (name, value) in self.iter().filter(|(_, value)| value.contains('@')) {
            let upper = name.to_ascii_uppercase();
            let is_registry = REGISTRY_WORDS.iter().any(|word| upper.contains(word));
            if is_registry && !is_allowed(name) && !names_a_credential(name) {
                env = env.with(name, &without_logins(value));
            }
        }
        env
    }

    pub fn retain(mut self, keep: impl Fn(&str, &str) -> bool) -> Self {
        // The variables are shared, so they are copied only if one has to go.
        if !self.iter().all(|(name, value)| keep(name, value)) {
            Arc::make_mut(&mut self.variables).retain(|name, value| keep(name, value));
        }
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.variables.iter()
    }
}

impl From<Variables> for Env {
    fn from(variables: Variables) -> Self {
        Self { variables: Arc::new(variables), attributes: None, was_sent: false }
    }
}

impl std::fmt::Debug for Env {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The variables may hold secrets.
        formatter.write_str("Env(..)")
    }
}

/// Whether a variable of this name usually holds a credential.
pub fn names_a_credential(name: &str) -> bool {
    // Git fails if one of the settings that `GIT_CONFIG_COUNT` counts has no name.
    if name == "PWD" || name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    let name = name.to_ascii_uppercase();
    name.split(|letter: char| !letter.is_ascii_alphabetic()).any(|part| {
        CREDENTIAL_WORDS.contains(&part)
            || CREDENTIAL_ENDINGS.iter().any(|ending| part.ends_with(ending))
    })
}

/// Removes `user:password@` from each web address in the text.
pub fn without_logins(text: &str) -> String {
    let mut clean = String::new();
    for part in text.split_inclusive("://") {
        let follows_scheme = clean.ends_with("http://") || clean.ends_with("https://");
        let authority = part.split(['/', ' ', '\n', '"']).next().unwrap_or_default();
        match authority.rfind('@') {
            Some(at) if follows_scheme => clean.push_str(&part[at + 1..]),
            _ => clean.push_str(part),
        }
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::names_a_credential;

    #[test]
    fn credentials_are_known_by_their_names() {
        let credentials = "AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID GITHUB_TOKEN PGPASSWORD \
            MYSQL_PWD npm_config__authToken API_KEY2 DB_PASS GH_PAT SSH_AUTH_SOCK";
        for name in credentials.split(' ') {
            assert!(names_a_credential(name), "{name}");
        }
        let others = "PATH PWD OLDPWD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM KEYBOARD MONKEY \
            GIT_CONFIG_KEY_0 GIT_ASKPASS MAX_TOKENS DATABASE_URL";
        for name in others.split(' ') {
            assert!(!names_a_credential(name), "{name}");
        }
    }
}
