//! Finds the scripts that a working directory sees, and knows which of them may run.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cxagent_core::agent::Core;
use cxagent_core::config::experimental_key;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::repository::repository_root;
use cxagent_protocol::{ScriptKind, ScriptPlace, code};

use super::source::Source;

/// The names and texts of the workflows that come with the program.
const SHIPPED_WORKFLOWS: &[(&str, &str)] =
    &[("review-changes", include_str!("prompts/review-changes.rhai"))];
/// A script in a later place hides one of the same name in an earlier place.
const PLACES: &[ScriptPlace] = &[ScriptPlace::Personal, ScriptPlace::Project];
/// An approval must quote at least this much of the digest.
const MIN_DIGEST_CHARS: usize = 12;

/// The scripts of one kind.
pub struct Catalog<'a> {
    core: &'a Core,
    kind: ScriptKind,
    /// The repository's root, or else the working directory.
    root: &'a Path,
}

pub struct Script {
    pub kind: ScriptKind,
    pub name: String,
    pub place: ScriptPlace,
    pub path: Option<PathBuf>,
    /// A script that can't be read is listed too, with this error.
    pub source: anyhow::Result<Source>,
    pub is_approved: bool,
}

enum Location {
    Shipped { text: &'static str },
    OnDisk { place: ScriptPlace, path: PathBuf },
}

impl<'a> Catalog<'a> {
    /// Fails if this kind of script is switched off.
    pub fn new(core: &'a Core, kind: ScriptKind, cwd: &'a Path) -> Result<Self> {
        require_switch(core, kind)?;
        Ok(Self { core, kind, root: repository_root(cwd).unwrap_or(cwd) })
    }

    pub fn all(&self) -> Result<Vec<Script>> {
        self.in_places(PLACES)
    }

    /// Reads the scripts as if the other places had none.
    pub fn in_places(&self, places: &[ScriptPlace]) -> Result<Vec<Script>> {
        let locations = self.locate(places)?;
        locations.into_iter().map(|(name, location)| self.read(name, location)).collect()
    }

    pub fn find(&self, name: &str) -> Result<Script> {
        let mut locations = self.locate(PLACES)?;
        if let Some(location) = locations.remove(name) {
            return self.read(name.to_owned(), location);
        }
        let others: Vec<String> = locations.into_keys().collect();
        let fix = if others.is_empty() {
            format!("write one in {}", self.folder(ScriptPlace::Project).display())
        } else {
            format!("there are: {}", others.join(", "))
        };
        Err(Error::not_found(format!("there is no {} {name:?}; {fix}", self.kind)))
    }

    /// Approves a script, if it still is what the person saw.
    pub fn approve(&self, name: &str, seen_digest: &str) -> Result<Script> {
        let script = self.find(name)?;
        let digest = script.source()?.digest();
        if seen_digest.len() < MIN_DIGEST_CHARS || !digest.starts_with(seen_digest) {
            let kind = self.kind;
            return Err(Error::invalid(format!(
                "that is not the digest of the {kind} {name} as it is now; read it again with \
                 `/{kind}s show {name}`"
            )));
        }
        if !script.is_approved {
            let key = self.approval_key(name);
            self.core.folders.approve(self.root, key, digest).map_err(storage_error)?;
        }
        Ok(Script { is_approved: true, ..script })
    }

    pub fn folder(&self, place: ScriptPlace) -> PathBuf {
        let name = format!("{}s", self.kind);
        if place == ScriptPlace::Project {
            self.root.join(".cxagent").join(name)
        } else {
            self.core.paths.config_dir.join(name)
        }
    }

    /// Returns where each script is, by its name.
    fn locate(&self, places: &[ScriptPlace]) -> Result<BTreeMap<String, Location>> {
        let mut locations = BTreeMap::new();
        if self.kind == ScriptKind::Workflow {
            for &(name, text) in SHIPPED_WORKFLOWS {
                locations.insert(name.to_owned(), Location::Shipped { text });
            }
        }
        for &place in places {
            let folder = self.folder(place);
            let paths = list_folder(&folder).map_err(|error| {
                Error::config(format!("can't read {}: {error}", folder.display()))
            })?;
            for path in paths {
                if let Some(name) = self.script_name(&path) {
                    locations.insert(name, Location::OnDisk { place, path });
                }
            }
        }
        Ok(locations)
    }

    /// Returns `None` for a path that is no script.
    fn script_name(&self, path: &Path) -> Option<String> {
        let name = path.file_name()?.to_str()?;
        if name.starts_with('.') {
            return None;
        }
        if self.kind != ScriptKind::Plugin {
            return name.strip_suffix(".rhai").map(str::to_owned);
        }
        // A loose Lua file is listed, so that its author learns why it does nothing.
        if path.is_dir() || name.ends_with(".lua") { Some(name.to_owned()) } else { None }
    }

    fn read(&self, name: String, location: Location) -> Result<Script> {
        let kind = self.kind;
        match location {
            Location::Shipped { text } => {
                let source = Ok(Source::from_text(&format!("{name}.rhai"), text));
                let place = ScriptPlace::Shipped;
                Ok(Script { kind, name, place, path: None, source, is_approved: true })
            }
            Location::OnDisk { place, path } => {
                let source = if kind == ScriptKind::Plugin {
                    Source::read_plugin(&path)
                } else {
                    Source::read_file(&path)
                };
                let mut is_approved = true;
                if place == ScriptPlace::Project {
                    let digest = self.approved_digest(&name)?;
                    is_approved =
                        source.as_ref().is_ok_and(|source| digest == Some(source.digest()));
                }
                Ok(Script { kind, name, place, path: Some(path), source, is_approved })
            }
        }
    }

    fn approved_digest(&self, name: &str) -> Result<Option<String>> {
        let folder = self.core.folders.lookup(self.root).map_err(storage_error)?;
        Ok(folder.approved.get(&self.approval_key(name)).cloned())
    }

    fn approval_key(&self, name: &str) -> String {
        format!("{}s/{name}", self.kind)
    }
}

impl Script {
    /// Returns the source, if it could be read.
    pub fn source(&self) -> Result<&Source> {
        self.source.as_ref().map_err(|error| Error::invalid(format!("{error:#}")))
    }

    /// Returns the source, if it may run.
    pub fn approved_source(&self) -> Result<&Source> {
        let source = self.source()?;
        if !self.is_approved {
            let Self { kind, name, .. } = self;
            let refusal = format!(
                "the {kind} {name} is new or was edited; a person must read and approve it with \
                 `/{kind}s approve {name}` or `cxagent {kind}s approve {name}`"
            );
            return Err(Error::new(code::FORBIDDEN, refusal));
        }
        Ok(source)
    }
}

/// Fails unless the config switches this kind of script on.
pub fn require_switch(core: &Core, kind: ScriptKind) -> Result<()> {
    if core.config().config.experimental.contains(&kind) {
        Ok(())
    } else {
        Err(switched_off(core, kind))
    }
}

pub fn switched_off(core: &Core, kind: ScriptKind) -> Error {
    let key = experimental_key(kind);
    let file = core.paths.config_file();
    let fix = format!("set experimental.{key} to true in {}", file.display());
    Error::new(code::SWITCHED_OFF, format!("{kind}s are switched off; {fix}"))
}

/// Turns a fault in a script into the error of a method.
pub fn invalid_script(error: anyhow::Error) -> Error {
    Error::invalid(format!("{error:#}"))
}

fn storage_error(error: anyhow::Error) -> Error {
    Error::new(code::STORAGE, format!("{error:#}"))
}

/// A folder that doesn't exist counts as empty.
fn list_folder(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match folder.read_dir() {
        Ok(entries) => entries.map(|entry| Ok(entry?.path())).collect(),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}
