//! The keys under `skills`, and the built-in skills that they switch.

use cxagent_protocol::ScriptKind;

use super::model::Config;
use super::section::Section;
use super::value;

/// A skill whose text is in the manual.
pub struct BuiltInSkill {
    pub name: &'static str,
    /// Its key under `skills.builtin`, and that key's default.
    switch: (&'static str, bool),
    /// What has to be switched on under `experimental`.
    needs: Option<ScriptKind>,
    /// The first page is its text, and the others are saved for the model to look things up in.
    /// With none, it is the whole manual.
    pub pages: &'static [&'static str],
    pub description: &'static str,
}

#[rustfmt::skip]
const BUILT_IN: &[BuiltInSkill] = &[
    BuiltInSkill { name: "cxagent-docs", switch: ("docs", true), needs: None, pages: &[], description: "The manual of cxagent. Load it for any question about cxagent itself: its config, commands, flags or errors" },
    BuiltInSkill { name: "cxagent-workflow-dev", switch: ("workflowDev", true), needs: Some(ScriptKind::Workflow), pages: &["workflows"], description: "Use when asked to write or mend a workflow: a script that directs several sub-agents" },
    BuiltInSkill { name: "cxagent-automation-dev", switch: ("automationDev", true), needs: Some(ScriptKind::Automation), pages: &["automations"], description: "Use when asked to write or mend an automation: a script that acts on a schedule, when a turn ends or when the user is needed" },
    BuiltInSkill { name: "cxagent-plugin-dev", switch: ("pluginDev", false), needs: Some(ScriptKind::Plugin), pages: &["plugins", "plugin-api"], description: "Use when asked to write or fix a cxagent plugin: Lua that adds a tool, a slash command, a hook or a hint" },
];

#[derive(Clone, Debug, PartialEq)]
pub struct SkillsConfig {
    pub discovery: Discovery,
    /// The names of the built-in skills whose switch is on.
    switched_on: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Discovery {
    #[default]
    Layered,
    Single,
}

pub(super) fn read(section: &mut Section) -> SkillsConfig {
    let modes = [Discovery::Layered, Discovery::Single];
    SkillsConfig {
        discovery: section.get("discovery", value::one_of(&modes)).unwrap_or_default(),
        switched_on: section.section("builtin", |section| {
            let is_on = |BuiltInSkill { switch: (key, default), .. }: &&BuiltInSkill| {
                section.get(key, value::boolean).unwrap_or(*default)
            };
            BUILT_IN.iter().filter(is_on).map(|skill| skill.name).collect()
        }),
    }
}

impl Config {
    pub fn built_in_skills(&self) -> impl Iterator<Item = &'static BuiltInSkill> {
        BUILT_IN.iter().filter(|skill| {
            self.skills.switched_on.contains(&skill.name)
                && skill.needs.is_none_or(|kind| self.experimental.contains(&kind))
        })
    }
}

impl std::fmt::Display for Discovery {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Layered => "layered",
            Self::Single => "single",
        })
    }
}
