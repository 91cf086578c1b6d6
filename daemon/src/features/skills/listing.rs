//! Fits the list of skills into the prompt, and finds those that it has no room to describe.

use std::cmp::Reverse;

use cxagent_core::session::{Section, tokens};
use cxagent_protocol::{SkillInfo, SkillScope};

/// The name of the prompt's section on skills, and the start of the names of its entries.
pub const SKILL_LIST: &str = "skill list";
const ASSUMED_WINDOW_TOKENS: u64 = 50_000;
/// Descriptions shrink in a few steps, so that one more skill seldom changes the other entries.
const DESCRIPTION_CHARS: [usize; 3] = [300, 150, 70];
const MAX_HITS: usize = 10;
const HIT_DESCRIPTION_CHARS: usize = 200;

/// Lists every skill with its whole description. Each entry is a section, so a change costs a note
/// of one line.
pub fn whole(skills: &[&SkillInfo]) -> Vec<Section> {
    if skills.is_empty() {
        return Vec::new();
    }
    entries(include_str!("prompts/heading.md"), skills, usize::MAX)
}

/// Lists the skills within a tenth of the window: with shorter descriptions if need be, or else
/// with as many names as fit.
pub fn within_window(skills: &[&SkillInfo], window: Option<u64>) -> Vec<Section> {
    let max_bytes = tokens::to_bytes(window.unwrap_or(ASSUMED_WINDOW_TOKENS) / 10);
    let sections = whole(skills);
    if size(&sections) <= max_bytes {
        return sections;
    }
    let heading = concat!(include_str!("prompts/heading.md"), include_str!("prompts/search.md"));
    for max_chars in DESCRIPTION_CHARS {
        let sections = entries(heading, skills, max_chars);
        if size(&sections) <= max_bytes {
            return sections;
        }
    }
    let names = names(skills, max_bytes.saturating_sub(heading.len()));
    vec![Section::new(SKILL_LIST, &format!("{heading}{names}"))]
}

/// The bytes that these sections add to the prompt.
pub fn size(sections: &[Section]) -> usize {
    sections.iter().map(|section| section.text.len() + "\n\n".len()).sum()
}

/// Describes the skills that have the most of these words, in their name above all.
pub fn search(skills: &[&SkillInfo], query: &str) -> String {
    let query = query.to_lowercase();
    let words = query.split(|letter: char| !letter.is_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let count_in = |text: &str| {
        let text = text.to_lowercase();
        words.iter().filter(|word| text.contains(**word)).count()
    };
    let mut hits = Vec::new();
    for skill in skills {
        let found = count_in(&format!("{} {}", skill.name, skill.description));
        if found > 0 || words.is_empty() {
            hits.push((Reverse((found, count_in(&skill.name))), skill));
        }
    }
    if hits.is_empty() {
        return "No skill has any of those words. Search with others, as in \"?pdf form\".".into();
    }
    hits.sort_by_key(|(rank, _)| *rank);
    let mut text = "These skills fit best. Load one by its name.".to_owned();
    for (_, skill) in hits.iter().take(MAX_HITS) {
        text.push('\n');
        text.push_str(&entry(skill, HIT_DESCRIPTION_CHARS));
    }
    if hits.len() > MAX_HITS {
        text += &format!("\n[{} more. Search with further words.]", hits.len() - MAX_HITS);
    }
    text
}

fn entries(heading: &str, skills: &[&SkillInfo], max_chars: usize) -> Vec<Section> {
    let mut sections = vec![Section::new(SKILL_LIST, heading)];
    for skill in skills {
        let name = format!("{SKILL_LIST}: {}", skill.name);
        sections.push(Section::new(name, &entry(skill, max_chars)));
    }
    sections
}

fn entry(SkillInfo { name, description, .. }: &SkillInfo, max_chars: usize) -> String {
    match description.char_indices().nth(max_chars) {
        Some((cut, _)) => format!("- {name}: {}…", &description[..cut]),
        None => format!("- {name}: {description}"),
    }
}

/// Personal skills come last, since they are the least likely to be about this project.
fn names(skills: &[&SkillInfo], max_bytes: usize) -> String {
    let mut skills = skills.to_vec();
    skills.sort_by_key(|skill| {
        (skill.scope != SkillScope::BuiltIn, skill.scope != SkillScope::Project)
    });
    let longest_ending = format!("and {} more.\n\n", skills.len());
    let mut text = String::new();
    for (listed, skill) in skills.iter().enumerate() {
        let item = format!("{}, ", skill.name);
        if text.len() + item.len() + longest_ending.len() > max_bytes {
            return format!("{text}and {} more.", skills.len() - listed);
        }
        text.push_str(&item);
    }
    text.trim_end_matches(", ").to_owned()
}
