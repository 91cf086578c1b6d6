//! Which scripts of a kind a folder sees, and which of them may run.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use cxagent_core::agent::Core;
use cxagent_core::config::experimental_key;
use cxagent_core::session::{Error, Result};
use cxagent_permission::repository_root;
use cxagent_protocol::{ScriptKind, ScriptPlace, code};

use super::source::Source;

const SHIPPED: &[(ScriptKind, &str, &str)] =
    &[(ScriptKind::Workflow, "review-changes", include_str!("prompts/review-changes.rhai"))];
/// The later one wins.
const PLACES: &[ScriptPlace] = &[ScriptPlace::Personal, ScriptPlace::Project];
const SHORT_DIGEST: usize = 12;

pub struct Catalog<'a> {
    core: &'a Core,
    kind: ScriptKind,
    /// The repository's root, else the working directory.
    root: &'a Path,
}

pub struct Script {
    pub kind: ScriptKind,
    pub name: String,
    pub place: ScriptPlace,
    pub path: Option<PathBuf>,
    /// An error says why it can't be read.
    pub source: Result<Source, String>,
    pub is_approved: bool,
}

impl<'a> Catalog<'a> {
    /// Fails if this kind is switched off.
    pub fn of(core: &'a Core, kind: ScriptKind, cwd: &'a Path) -> Result<Self> {
        require_switch(core, kind)?;
        Ok(Self { core, kind, root: repository_root(cwd).unwrap_or(cwd) })
    }

    pub fn all(&self) -> Result<Vec<Script>> {
        self.within(PLACES)
    }

    /// As if the other places had no scripts.
    pub fn within(&self, places: &[ScriptPlace]) -> Result<Vec<Script>> {
        self.names(places)?.into_iter().map(|(name, found)| self.read(name, found)).collect()
    }

    pub fn find(&self, name: &str) -> Result<Script> {
        let mut names = self.names(PLACES)?;
        let Some(found) = names.remove(name) else {
            let kind = self.kind;
            let folder = self.folder(ScriptPlace::Project);
            let others = names.into_keys().collect::<Vec<_>>().join(", ");
            let fix = if others.is_empty() {
                format!("write one in {}", folder.display())
            } else {
                format!("there are: {others}")
            };
            return Err(Error::not_found(format!("there is no {kind} {name:?}; {fix}")));
        };
        self.read(name.into(), found)
    }

    /// Approves the script, if it still is what the person saw.
    pub fn approve(&self, name: &str, seen_digest: &str) -> Result<Script> {
        let script = self.find(name)?;
        let digest = script.source.as_ref().map_err(Error::invalid)?.digest();
        if seen_digest.len() < SHORT_DIGEST || !digest.starts_with(seen_digest) {
            let kind = self.kind;
            return Err(Error::invalid(format!(
                "that is not the digest of the {kind} {name} as it is now; read it again with \
                 `/{kind}s show {name}`"
            )));
        }
        if !script.is_approved {
            self.core.folders.approve(self.root, self.key(name), digest).map_err(storage)?;
        }
        Ok(Script { is_approved: true, ..script })
    }

    fn names(&self, places: &[ScriptPlace]) -> Result<BTreeMap<String, Found>> {
        let shipped = SHIPPED.iter().filter(|(kind, ..)| *kind == self.kind);
        let mut names: BTreeMap<_, _> =
            shipped.map(|(_, name, text)| (name.to_string(), Found::Shipped(text))).collect();
        for &place in places {
            let folder = self.folder(place);
            let paths: Vec<_> = match folder.read_dir() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                listed => listed.and_then(|entries| entries.map(|it| Ok(it?.path())).collect()),
            }
            .map_err(|error| Error::config(format!("can't read {}: {error}", folder.display())))?;
            let named = |path: PathBuf| Some((self.name_of(&path)?, Found::At(place, path)));
            names.extend(paths.into_iter().filter_map(named));
        }
        Ok(names)
    }

    fn name_of(&self, path: &Path) -> Option<String> {
        let name = path.file_name()?.to_str().filter(|name| !name.starts_with('.'))?;
        match self.kind {
            // A loose file is listed, so that its author learns why it does nothing.
            ScriptKind::Plugin => (path.is_dir() || name.ends_with(".lua")).then(|| name.into()),
            _ => name.strip_suffix(".rhai").map(Into::into),
        }
    }

    fn read(&self, name: String, found: Found) -> Result<Script> {
        let (place, path, source) = match found {
            Found::Shipped(text) => {
                (ScriptPlace::Shipped, None, Ok(Source::of_text(&format!("{name}.rhai"), text)))
            }
            Found::At(place, path) => {
                let source = match self.kind {
                    ScriptKind::Plugin => Source::of_plugin(&path),
                    _ => Source::of_file(&path),
                };
                (place, Some(path), source.map_err(|error| format!("{error:#}")))
            }
        };
        let is_approved = place != ScriptPlace::Project || {
            let stored = self.core.folders.lookup(self.root).map_err(storage)?;
            let approved = stored.approved.get(&self.key(&name));
            source.as_ref().is_ok_and(|source| approved == Some(&source.digest()))
        };
        Ok(Script { kind: self.kind, name, place, path, source, is_approved })
    }

    pub fn folder(&self, place: ScriptPlace) -> PathBuf {
        let base = match place {
            ScriptPlace::Project => &self.root.join(".cxagent"),
            _ => &self.core.paths.config_dir,
        };
        base.join(format!("{}s", self.kind))
    }

    fn key(&self, name: &str) -> String {
        format!("{}s/{name}", self.kind)
    }
}

enum Found {
    Shipped(&'static str),
    At(ScriptPlace, PathBuf),
}

impl Script {
    /// Its source, if that may run.
    pub fn runnable(&self) -> Result<&Source> {
        let Self { kind, name, .. } = self;
        let source = self.source.as_ref().map_err(Error::invalid)?;
        let refusal = format!(
            "the {kind} {name} is new or was edited; a person must read and approve it with \
             `/{kind}s approve {name}` or `cxagent {kind}s approve {name}`"
        );
        self.is_approved.then_some(source).ok_or_else(|| Error::new(code::FORBIDDEN, refusal))
    }
}

pub fn require_switch(core: &Core, kind: ScriptKind) -> Result<()> {
    if core.config().config.experimental.contains(&kind) {
        return Ok(());
    }
    let switch = experimental_key(kind);
    let file = core.paths.config_file();
    let fix = format!("set experimental.{switch} to true in {}", file.display());
    Err(Error::new(code::SWITCHED_OFF, format!("{kind}s are switched off; {fix}")))
}

fn storage(error: anyhow::Error) -> Error {
    Error::new(code::STORAGE, format!("{error:#}"))
}
