//! A path that a call names.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use cxagent_core::tool::{ToolError, Workspace};
use cxagent_permission::real_path;

use super::look_alike;

/// Linux takes no longer path than this.
const MAX_PATH_BYTES: usize = 4096;

/// A path from the arguments of a call, together with the real path that it leads to.
#[derive(Clone)]
pub struct Target {
    /// The path without links, which the gate judges and the tool opens.
    pub real: PathBuf,
    /// The path as the call gave it, made absolute.
    named: PathBuf,
    cwd: PathBuf,
}

impl Target {
    /// An empty `path` is the working directory.
    pub fn new(path: &str, workspace: &Workspace) -> Result<Self, ToolError> {
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            return Err(format!("A path has at most {MAX_PATH_BYTES} bytes, and no NUL.").into());
        }
        let named = match (Path::new(path).strip_prefix("~"), workspace.env.get("HOME")) {
            (Ok(rest), Some(home)) => workspace.cwd.join(home).join(rest),
            _ => workspace.cwd.join(path),
        };
        let named = match Path::new(path).strip_prefix("$TMPDIR") {
            Ok(rest) => workspace.temp_dir.join(rest),
            Err(_) => workspace.in_own_tmp(&named).unwrap_or(named),
        };
        let real = real_path(&named).map_err(|error| format!("Cannot resolve {path}: {error}."))?;
        Ok(Self { real, named, cwd: workspace.cwd.clone() })
    }

    /// Resolves the path of a file that a call will write. It refuses a file whose edit could not
    /// be undone, or would collide with unsaved changes in an editor.
    pub fn for_writing(path: &str, workspace: &Workspace) -> Result<Self, ToolError> {
        if path.is_empty() || path.ends_with('/') {
            return Err("`path` must name a file, such as src/main.py.".into());
        }
        let target = Self::new(path, workspace)?;
        if !target.is_recordable() {
            return Err(ToolError::new(format!(
                "{target} has a path that is not UTF-8, so an edit could not be recorded or \
                 undone. Ask the user to rename it."
            )));
        }
        if workspace.unsaved.contains(&target.real) {
            return Err(ToolError::unsaved(&target));
        }
        Ok(target)
    }

    /// Refuses if a link has changed since the gate saw the path, as it may while an ask waits.
    pub fn verify(&self) -> Result<(), ToolError> {
        if real_path(&self.named).is_ok_and(|real| real == self.real) {
            return Ok(());
        }
        Err(format!("{self} now leads somewhere else, so nothing was done. Look at it again.")
            .into())
    }

    /// How a model or a person is shown a real path: relative, if it is in the working directory.
    pub fn show<'a>(&self, real: &'a Path) -> std::path::Display<'a> {
        match real.strip_prefix(&self.cwd) {
            Ok(relative) if relative.as_os_str().is_empty() => Path::new(".").display(),
            Ok(relative) => relative.display(),
            Err(_) => real.display(),
        }
    }

    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// Whether the call named a link, and not the file that it leads to.
    pub fn is_link(&self) -> bool {
        self.named.is_symlink()
    }

    /// Whether the log can hold the path. JSON has no form for one that is not UTF-8.
    pub fn is_recordable(&self) -> bool {
        self.real.to_str().is_some()
    }

    /// If the path doesn't exist but one that looks the same does, gives sentences that name it.
    pub fn suggest_look_alike(&self) -> Option<String> {
        let found = look_alike::find(&self.real)?;
        if found.to_str().is_none() {
            let suggestion = "A name on the disk looks the same, but is not UTF-8. Only a shell \
                command can name it.";
            return Some(suggestion.into());
        }
        let name = self.show(&found).to_string();
        Some(format!(
            "A name on the disk looks the same, but has other characters. Use {name}, which in \
             JSON is {}.",
            look_alike::json_escaped(&name)
        ))
    }

    /// Explains why the tool could not do `verb` to this path.
    pub fn io_error(&self, verb: &str, error: &io::Error) -> ToolError {
        if error.kind() != io::ErrorKind::NotFound {
            return ToolError::new(format!("Cannot {verb} {self}: {error}."));
        }
        let hint = match self.suggest_look_alike() {
            Some(suggestion) => suggestion,
            None => format!("The working directory is {}.", self.cwd.display()),
        };
        ToolError::new(format!("{self} does not exist. {hint}"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.show(&self.real).fmt(formatter)
    }
}
