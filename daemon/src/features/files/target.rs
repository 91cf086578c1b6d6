//! A path that a call names.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use cxagent_core::tool::Workspace;
use cxagent_permission::real_path;

use super::look_alike;

/// As long a path as Linux takes.
const MAX_PATH: usize = 4096;

#[derive(Clone)]
pub struct Target {
    /// What the gate judges and the tool opens.
    pub real: PathBuf,
    named: PathBuf,
    cwd: PathBuf,
}

impl Target {
    /// An empty `path` is the working directory.
    pub fn new(path: &str, workspace: &Workspace) -> Result<Self, String> {
        if path.len() > MAX_PATH || path.contains('\0') {
            return Err(format!("A path has at most {MAX_PATH} bytes, and no NUL."));
        }
        let named = match (Path::new(path).strip_prefix("~"), workspace.env.get("HOME")) {
            (Ok(rest), Some(home)) => workspace.cwd.join(home).join(rest),
            _ => workspace.cwd.join(path),
        };
        let real = real_path(&named).map_err(|error| format!("Cannot resolve {path}: {error}."))?;
        Ok(Self { real, named, cwd: workspace.cwd.clone() })
    }

    /// Refuses if a link has changed since the gate saw the path, as it may while an ask waits.
    pub fn verify(&self) -> Result<(), String> {
        if real_path(&self.named).is_ok_and(|real| real == self.real) {
            return Ok(());
        }
        Err(format!("{self} now leads somewhere else, so nothing was done. Look at it again."))
    }

    /// How a model or a person is shown a real path: relative, if it is in the working directory.
    pub fn show<'a>(&self, real: &'a Path) -> std::path::Display<'a> {
        match real.strip_prefix(&self.cwd) {
            Ok(relative) if relative.as_os_str().is_empty() => Path::new(".").display(),
            Ok(relative) => relative.display(),
            Err(_) => real.display(),
        }
    }

    /// Whether the log can hold the path. JSON has no form for one that is not UTF-8.
    pub fn is_recordable(&self) -> bool {
        self.real.to_str().is_some()
    }

    /// For a path that doesn't exist: sentences that name the one that was probably meant.
    pub fn offer_look_alike(&self) -> Option<String> {
        let found = look_alike::find(&self.real)?;
        if found.to_str().is_none() {
            return Some("A name on the disk looks the same, but is not UTF-8. Only a shell command can name it.".into());
        }
        let name = self.show(&found).to_string();
        Some(format!(
            "A name on the disk looks the same, but has other characters. Use {name}, which in \
             JSON is {}.",
            look_alike::spelled(&name)
        ))
    }

    pub fn cannot(&self, verb: &str, error: &io::Error) -> String {
        match error.kind() {
            io::ErrorKind::NotFound => match self.offer_look_alike() {
                Some(offer) => format!("{self} does not exist. {offer}"),
                None => format!(
                    "{self} does not exist. The working directory is {}.",
                    self.cwd.display()
                ),
            },
            _ => format!("Cannot {verb} {self}: {error}."),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.show(&self.real).fmt(formatter)
    }
}
