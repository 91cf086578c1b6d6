//! Decides which of a project's settings are in force. It is a pure function of [`Inputs`].

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_permission::PathPattern;
use cxagent_protocol::{ProjectFile, ProjectSetting, SettingState};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::files::{Scope, SettingsFile};
use super::keys::{self, Kind, Merged, Parsed};
use super::records::Record;
use super::setting::{self, ROOT, Split, title};
use super::summary;
use crate::config::contents::FileContents;
use crate::config::foreign::Format;
use crate::config::project_layer::{ProjectLayer, Setting};
use crate::config::{Config, Snapshot};

const DENY: &str = "permissions.deny";
const ASK: &str = "permissions.ask";

/// All that a review depends on, besides the person's config.
#[derive(Default, PartialEq)]
pub struct Inputs {
    pub root: PathBuf,
    /// The path from the root to the working directory.
    pub subfolder: PathBuf,
    /// The main checkout of a worktree, and otherwise the root. The record is for this folder.
    pub main: PathBuf,
    pub files: Vec<SettingsFile>,
    pub record: Record,
    /// The records of other projects that the working directory lies in. Their guarding rules hold,
    /// or an agent could shed them by making or removing a `.git`.
    pub enclosing: Vec<(PathBuf, Record)>,
    /// Why a record can't be read.
    pub failure: Option<String>,
}

pub struct Review {
    /// The person's config with the settings that are in force.
    pub snapshot: Arc<Snapshot>,
    pub root: PathBuf,
    pub files: Vec<ProjectFile>,
    /// The settings of the last approval that are gone from the files, each with its file.
    pub former: Vec<(String, ProjectSetting)>,
    /// Stands for the exact settings in the project's files.
    pub digest: String,
    pub is_declined: bool,
    pub(super) main: PathBuf,
    pub(super) subfolder: PathBuf,
    pub(super) present: Vec<Setting>,
}

impl Review {
    pub(super) fn new(personal: Arc<Snapshot>, inputs: &Inputs) -> Self {
        let mut reviewer = Reviewer {
            inputs,
            personal: &personal.config,
            merged: Merged {
                config: Config::clone(&personal.config),
                layer: ProjectLayer::default(),
            },
            files: Vec::new(),
            blockers: inputs.failure.iter().cloned().collect(),
        };
        let present = reviewer.read_files();
        reviewer.apply_present(&present);
        reviewer.apply_removed(&present);
        reviewer.apply_enclosing();

        let Reviewer { merged: Merged { config, mut layer }, files, blockers, .. } = reviewer;
        let present: Vec<_> = present.into_iter().map(|(setting, _)| setting).collect();
        let digest = format!("{:x}", Sha256::digest(json!(present).to_string()));
        layer.observations.folder = inputs.main.clone();
        layer.notice = summary::notice(&files);
        if !blockers.is_empty() {
            layer.blocker = Some(blockers.join("\n"));
        }
        let (config, project) = (Arc::new(config), Arc::new(layer));
        Self {
            snapshot: Arc::new(Snapshot { config, project, ..Snapshot::clone(&personal) }),
            root: inputs.root.clone(),
            files,
            former: former(&inputs.record, &present),
            is_declined: inputs.record.declined.as_ref() == Some(&digest),
            digest,
            main: inputs.main.clone(),
            subfolder: inputs.subfolder.clone(),
            present,
        }
    }

    pub fn needs_approval(&self) -> bool {
        self.files.iter().any(summary::needs_approval)
    }
}

fn former(record: &Record, present: &[Setting]) -> Vec<(String, ProjectSetting)> {
    let present: HashSet<_> = present.iter().collect();
    let gone = record.approved.iter().chain(&record.withdrawn).filter(|old| !present.contains(old));
    gone.map(|old| (old.file.clone(), describe(old, SettingState::Kept))).collect()
}

fn describe(setting: &Setting, state: SettingState) -> ProjectSetting {
    ProjectSetting { key: title(setting), value: setting.value.clone(), state }
}

struct Reviewer<'a> {
    inputs: &'a Inputs,
    personal: &'a Config,
    merged: Merged,
    files: Vec<ProjectFile>,
    blockers: Vec<String>,
}

/// A valid setting, with the config that has only it. An import has none.
type Present = (Setting, Option<Config>);

impl Reviewer<'_> {
    /// Gives the project's own settings, and applies the rules of the other files.
    fn read_files(&mut self) -> Vec<Present> {
        let inputs = self.inputs;
        let mut present = Vec::new();
        for file in &inputs.files {
            let Some(split) = self.split(file) else { continue };
            match &file.scope {
                Scope::Project => {
                    self.file(&file.name).unsupported.extend(split.unsupported);
                    for setting in split.settings {
                        if let Some(own) = self.check(&setting) {
                            present.push((setting, Some(own)));
                        }
                    }
                }
                Scope::Subfolder(folder) => {
                    let note =
                        "the file is below the project's root, so only deny and ask rules hold";
                    self.file(&file.name).unsupported.push(note.into());
                    self.apply_only(&[DENY, ASK], file, folder, split);
                }
                Scope::Personal(folder) => {
                    if split.settings.iter().any(|setting| setting.key != DENY) {
                        let note = "only deny rules hold until you run `cxagent config import`";
                        self.file(&file.name).unsupported.push(note.into());
                    }
                    self.apply_only(&[DENY], file, folder, split);
                }
            }
        }
        present.extend(inputs.record.imports.iter().map(|import| (import.clone(), None)));
        present
    }

    fn split(&mut self, file: &SettingsFile) -> Option<Split> {
        let text = match &file.contents {
            FileContents::Text(text) => Ok(text.as_str()),
            FileContents::Unreadable { reason } => Err(reason.clone()),
            FileContents::Missing => return None,
        };
        let may_hold_guards = file.format.may_hold_guards(text.as_ref().ok().copied());
        let translation = text.and_then(|text| file.format.translate(text, ROOT));
        let is_native = file.format == Format::Native;
        let problem = match translation.and_then(|ours| setting::split(&file.name, ours, is_native))
        {
            Ok(split) => return Some(split),
            Err(problem) => problem,
        };
        if may_hold_guards {
            let path = file.path.display();
            self.blockers.push(format!(
                "{path}: {problem}. It may hold deny rules, so nothing runs until you fix it."
            ));
        }
        self.file(&file.name).problem = Some(problem);
        None
    }

    /// Reads a setting, and lists what is wrong with it.
    fn check(&mut self, setting: &Setting) -> Option<Config> {
        let (own, problems) = setting::parse_for_project(setting, self.personal);
        if !problems.is_empty() {
            self.file(&setting.file).unsupported.extend(problems);
        }
        own
    }

    /// Applies the rules under these keys of a file that is not the project's own. Nothing of such
    /// a file is stored, so only a person may let the agent edit it.
    fn apply_only(&mut self, keys: &[&str], file: &SettingsFile, folder: &Path, split: Split) {
        let lost = split.unsupported.into_iter().filter(|text| text.starts_with("the deny rule"));
        for sentence in lost {
            self.file(&file.name).unsupported.push(sentence);
        }
        let mut rules = split.settings;
        rules.retain(|setting| keys.contains(&setting.key.as_str()));
        for rule in &rules {
            if let Some(own) = self.check(rule) {
                self.merge(rule, own, &[folder]);
                self.list(rule, SettingState::InForce);
            }
        }
        if let (Some(rule), Some(path)) = (rules.pop(), PathPattern::quote(&file.path)) {
            let value = format!("write_file({path})").into();
            let guard = Setting { key: ASK.into(), value, ..rule };
            self.merge(&guard, Config::default(), &[folder]);
        }
    }

    /// What is approved comes first, so that it can't undo a restriction that came later.
    fn apply_present(&mut self, present: &[Present]) {
        let record = &self.inputs.record;
        let approved: HashSet<_> = record.approved.iter().collect();
        let held: HashSet<_> = record.held.iter().collect();
        for (setting, own) in present {
            if let (true, Some(own)) = (approved.contains(setting), own) {
                self.merge_own(setting, own.clone());
            }
        }
        for (setting, own) in present {
            let state = match own {
                _ if approved.contains(setting) => SettingState::InForce,
                Some(own) if self.kind(setting, own) == Some(Kind::Restriction) => {
                    self.merge_own(setting, own.clone());
                    if !held.contains(setting) {
                        self.merged.layer.observations.new_restrictions.push(setting.clone());
                    }
                    SettingState::InForce
                }
                _ => SettingState::Waiting,
            };
            self.list(setting, state);
        }
    }

    /// Keeps the guards that are gone from the files, and notes the grants that are.
    fn apply_removed(&mut self, present: &[Present]) {
        let Inputs { record, root, main, .. } = self.inputs;
        let mut seen: HashSet<_> = present.iter().map(|(setting, _)| setting).collect();
        let approved = record.approved.iter().map(|setting| (setting, true));
        let held = record.held.iter().map(|setting| (setting, false));
        for (setting, is_approved) in approved.chain(held) {
            let Some(key) = keys::find(&setting.key).filter(|_| seen.insert(setting)) else {
                continue;
            };
            let Some(own) = setting::parse_for_project(setting, self.personal).0 else { continue };
            let kind = (key.kind)(&own, &self.merged.config);
            let is_broken =
                |file: &ProjectFile| file.path == setting.file && file.problem.is_some();
            if kind == Kind::Restriction || (kind == Kind::Guard && is_approved) {
                self.merge_own(setting, own);
                self.list(setting, SettingState::Kept);
            } else if is_approved && root == main && !self.files.iter().any(is_broken) {
                // A worktree may be on an older branch, which says nothing about the project.
                self.merged.layer.observations.withdrawn.push(setting.clone());
            }
        }
    }

    fn apply_enclosing(&mut self) {
        let inputs = self.inputs;
        for (folder, record) in &inputs.enclosing {
            let stored = record.approved.iter().chain(&record.held);
            for rule in stored.filter(|setting| [DENY, ASK].contains(&setting.key.as_str())) {
                let file = folder.join(&rule.file).display().to_string();
                let rule = Setting { file, ..rule.clone() };
                self.merge(&rule, Config::default(), &[folder]);
                self.list(&rule, SettingState::InForce);
            }
        }
    }

    fn kind(&self, setting: &Setting, own: &Config) -> Option<Kind> {
        keys::find(&setting.key).map(|key| (key.kind)(own, &self.merged.config))
    }

    fn merge_own(&mut self, setting: &Setting, own: Config) {
        let Inputs { root, main, .. } = self.inputs;
        let roots = [root.as_path(), main];
        self.merge(setting, own, if root == main { &roots[..1] } else { &roots });
    }

    fn merge(&mut self, setting: &Setting, own: Config, roots: &[&Path]) {
        if let Some(key) = keys::find(&setting.key) {
            (key.merge)(&mut self.merged, Parsed { setting, own, roots });
        }
    }

    fn list(&mut self, setting: &Setting, state: SettingState) {
        self.file(&setting.file).settings.push(describe(setting, state));
    }

    /// The listing of a file, which is added if there is none.
    fn file(&mut self, name: &str) -> &mut ProjectFile {
        let index = self.files.iter().position(|file| file.path == name).unwrap_or_else(|| {
            self.files.push(ProjectFile { path: name.into(), ..ProjectFile::default() });
            self.files.len() - 1
        });
        &mut self.files[index]
    }
}
