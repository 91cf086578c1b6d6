//! Brings a person's own settings over from other agents. It only ever adds to what they have.

pub(super) mod draft;
mod instructions;
mod secrets;
mod servers;
pub(super) mod sources;

use anyhow::{Context, Result, bail, ensure};
use cxagent_os::Env;
use cxagent_protocol::paths::Paths;
use cxagent_protocol::{ImportedFile, ImportedSetting};
use serde_json::{Value, json};

use self::draft::Draft;
use self::instructions::Instructions;
use self::sources::Source;
use super::contents::FileContents;
use super::editing::{EDITING, replace};
use super::foreign::OtherAgent;
use super::hooks::HANDLER_KEYS;
use super::keys::parse;
use super::project::setting::{self, title};
use super::project_layer::Setting;

/// Lists what each of the other agents' files adds, and writes that unless it is a dry run.
pub fn import(paths: &Paths, env: &Env, is_dry_run: bool) -> Result<Vec<ImportedFile>> {
    let _editing = EDITING.lock();
    let path = paths.config_file();
    let unusable = || format!("fix {} first", path.display());
    let old = match FileContents::read(&path) {
        FileContents::Text(text) => text,
        FileContents::Missing if is_dry_run => {
            r#"{"providers": {"mock": {"kind": "mock"}}}"#.into()
        }
        FileContents::Missing => bail!("there is no config yet; run `cxagent setup` first"),
        FileContents::Unreadable { reason } => bail!("{}: {reason}", unusable()),
    };
    let mut draft = Draft::new(&old).with_context(unusable)?;
    let mut instructions = Instructions::read(&paths.config_dir, env);

    let mut files = Vec::new();
    for agent in OtherAgent::ALL {
        let Some(folder) = agent.folder(|name| env.lookup(name)) else { continue };
        files.extend(add_settings(&mut draft, agent, sources::read(agent, &folder, env)));
        files.extend(instructions.add_those_of(agent, &folder));
    }

    let new = draft.text();
    let (_, findings) = parse(&new);
    ensure!(findings.errors.is_empty(), "nothing is imported: {}", findings.errors.join("; "));
    if !is_dry_run {
        if new != old {
            replace(&path, &new)?;
        }
        instructions.write()?;
    }
    Ok(files)
}

/// Adds the settings of one agent's files.
pub(super) fn add_settings(
    draft: &mut Draft,
    agent: OtherAgent,
    sources: Vec<Source>,
) -> Vec<ImportedFile> {
    let mut files = Vec::new();
    let mut has_all_deny_rules = true;
    for Source { path, translation, may_hold_guards } in sources {
        let mut file = ImportedFile { path, ..ImportedFile::default() };
        match translation.and_then(|ours| setting::split("", ours, false)) {
            Ok(split) => {
                file.notes = split.unsupported;
                for setting in split.settings.into_iter().flat_map(one_for_each_hook) {
                    let is_deny_rule = setting.key == "permissions.deny";
                    if let Err(reason) = add_setting(draft, setting, &mut file) {
                        file.notes.push(reason);
                        has_all_deny_rules &= !is_deny_rule;
                    }
                }
            }
            Err(problem) => {
                file.problem = Some(problem);
                has_all_deny_rules &= !may_hold_guards;
            }
        }
        // The translators' notes quote the rules that they leave out.
        for note in file.notes.iter_mut().filter(|note| secrets::occur_in(note)) {
            *note = "a setting is left out, and is not shown since it may hold a secret".into();
        }
        files.push(file);
    }
    // Until an agent is marked, its deny rules are read where they lie.
    if has_all_deny_rules && let Some(file) = files.iter_mut().find(|file| !file.added.is_empty()) {
        let (key, value) = ("permissions.imported", Value::from(agent.name()));
        if draft.push(&["permissions", "imported"], &value) {
            file.added.push(ImportedSetting { key: key.into(), value });
        }
    }
    files
}

/// Takes a group of hooks apart, so that each is judged alone.
fn one_for_each_hook(setting: Setting) -> Vec<Setting> {
    let (Some(handlers), "hooks") = (setting.value["hooks"].as_array(), setting.key.as_str())
    else {
        return vec![setting];
    };
    let mut settings = Vec::new();
    for handler in handlers {
        let value = match &setting.value["matcher"] {
            Value::Null => json!({"hooks": [handler]}),
            matcher => json!({"matcher": matcher, "hooks": [handler]}),
        };
        settings.push(Setting { value, ..setting.clone() });
    }
    settings
}

/// An error is the sentence that says why the setting is left out.
fn add_setting(
    draft: &mut Draft,
    mut setting: Setting,
    file: &mut ImportedFile,
) -> Result<(), String> {
    let key = title(&setting);
    let mut notes = Vec::new();
    match setting.key.as_str() {
        "mcp" => notes = servers::adapt(&mut setting)?,
        "agents" if secrets::has_known_token(&setting.value.to_string()) => {
            return Err(format!("{key} is left out, since its text seems to hold a secret"));
        }
        "agents" => {}
        _ if secrets::occur_in_value(&setting.value) => {
            return Err(format!("an entry of {key} is left out, since it seems to hold a secret"));
        }
        _ => {}
    }
    let (own, problems) = setting::parse(&setting, draft.config());
    let own = own.ok_or_else(|| problems.join("; "))?;
    notes.extend(problems);
    // The config would warn about the other keys for ever.
    if let Some(Value::Object(handler)) = setting.value.pointer_mut("/hooks/0") {
        handler.retain(|key, _| HANDLER_KEYS.contains(&key.as_str()));
    }
    if draft.add(&setting, &own)? {
        file.added.push(ImportedSetting { key, value: setting.value });
        file.notes.extend(notes);
    }
    Ok(())
}
