//! The keys under `skills`, and the built-in skills that they switch.

use cxagent_protocol::ScriptKind;

use super::section::Section;
use super::value;

/// A skill whose text is in the manual.
#[derive(Debug, PartialEq)]
pub struct BuiltInSkill {
    pub name: &'static str,
    /// The skill's key under `skills.builtin`.
    key: &'static str,
    is_on_by_default: bool,
    /// What has to be switched on under `experimental`.
    pub(super) needs: Option<ScriptKind>,
    /// The first page is its text, and the others are saved for the model to look things up in.
    /// With none, it is the whole manual.
    pub pages: &'static [&'static str],
    pub description: &'static str,
}

const BUILT_IN: &[BuiltInSkill] = &[
    BuiltInSkill {
        name: "cxagent-docs",
        key: "docs",
        is_on_by_default: true,
        needs: None,
        pages: &[],
        description: "The manual of cxagent. Load it for any question about cxagent itself: its \
            config, commands, flags or errors",
    },
    BuiltInSkill {
        name: "cxagent-workflow-dev",
        key: "workflowDev",
        is_on_by_default: true,
        needs: Some(ScriptKind::Workflow),
        pages: &["workflows"],
        description: "Use when asked to write or mend a workflow: a script that directs several \
            sub-agents",
    },
    BuiltInSkill {
        name: "cxagent-automation-dev",
        key: "automationDev",
        is_on_by_default: true,
        needs: Some(ScriptKind::Automation),
        pages: &["automations"],
        description: "Use when asked to write or mend an automation: a script that acts on a \
            schedule, when a turn ends or when the user is needed",
    },
    BuiltInSkill {
        name: "cxagent-plugin-dev",
        key: "pluginDev",
        is_on_by_default: false,
        needs: Some(ScriptKind::Plugin),
        pages: &["plugins", "plugin-api"],
        description: "Use when asked to write or fix a cxagent plugin: Lua that adds a tool, a \
            slash command, a hook or a hint",
    },
];

#[derive(Clone, Debug, PartialEq)]
pub struct SkillsConfig {
    pub discovery: Discovery,
    /// The built-in skills whose key is true.
    pub(super) switched_on: Vec<&'static BuiltInSkill>,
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
            let mut switched_on = Vec::new();
            for skill in BUILT_IN {
                if section.get(skill.key, value::boolean).unwrap_or(skill.is_on_by_default) {
                    switched_on.push(skill);
                }
            }
            switched_on
        }),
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
