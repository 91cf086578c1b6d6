//! The keys under `skills`, and the built-in skills that they switch.

use super::section::Section;
use super::{Config, value};

/// A skill whose text is in the manual.
pub struct BuiltInSkill {
    pub name: &'static str,
    /// The page that it loads. Without one, it is the whole manual.
    pub page: Option<&'static str>,
    /// Its key under `skills.builtin`, and that key's default.
    switch: (&'static str, bool),
    /// Whether the feature that it describes is on.
    applies: fn(&Config) -> bool,
    pub description: &'static str,
}

/// A row is all that a built-in skill needs.
const BUILT_IN: &[BuiltInSkill] = &[BuiltInSkill {
    name: "cxagent-docs",
    page: None,
    switch: ("docs", true),
    applies: |_| true,
    description: "The manual of cxagent. Load it for any question about cxagent itself: \
        its config, commands, flags or errors",
}];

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
        let switched_on = &self.skills.switched_on;
        BUILT_IN.iter().filter(|skill| switched_on.contains(&skill.name) && (skill.applies)(self))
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
