//! The methods on skills and on the manual.

use std::path::PathBuf;

use macro_rules_attribute::apply;

/// Reports on the skills of a session or of a folder. Give one of the two.
#[apply(params)]
pub struct ListSkills {
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
}

#[apply(shape)]
pub struct SkillReport {
    #[serde(flatten)]
    pub found: Skills,
    /// The same for people.
    pub text: String,
}

#[apply(shape)]
pub struct Skills {
    /// In the order of their names.
    pub skills: Vec<SkillInfo>,
    /// Files and folders that can't be used.
    pub skipped: Vec<SkippedFile>,
    /// Valid skills that lost to another. A built-in one has its name as its path.
    pub superseded: Vec<SkippedFile>,
    /// The strongest first.
    pub dirs: Vec<SkillDirectory>,
}

#[apply(shape)]
pub struct SkillInfo {
    pub name: String,
    pub description: String,
    pub scope: SkillScope,
    /// Null for a built-in skill.
    #[serialize_always]
    pub path: Option<PathBuf>,
    /// Whether its text is in the session's context.
    pub in_force: bool,
    /// The model isn't told of it, and loads it only when a prompt names it.
    pub unlisted: bool,
    /// What its author should know, such as a `name` that is ignored.
    pub notes: Vec<String>,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum SkillScope {
    #[default]
    Project,
    Personal,
    #[serde(rename = "builtin")]
    BuiltIn,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(shape)]
pub struct SkippedFile {
    pub path: PathBuf,
    pub reason: String,
}

#[apply(shape)]
pub struct SkillDirectory {
    pub path: PathBuf,
    pub state: DirectoryState,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum DirectoryState {
    Selected,
    /// It has skills, but another directory comes first.
    Superseded,
    /// It has no valid skill.
    Empty,
    #[default]
    Missing,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// Gives the text that the `skill` tool has for a name, in a session or in a folder. It is never
/// cut, and it puts nothing in force.
#[apply(params)]
pub struct GetSkill {
    pub name: String,
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
}

#[apply(shape)]
pub struct SkillText {
    pub name: String,
    /// A built-in skill has none.
    pub path: Option<PathBuf>,
    pub text: String,
}

/// Lists the pages of the manual.
#[apply(params)]
pub struct ListDocs {}

#[apply(shape)]
pub struct DocsPages {
    pub pages: Vec<DocsPage>,
}

#[apply(shape)]
pub struct DocsPage {
    /// Its address.
    pub name: String,
    pub title: String,
    pub summary: String,
    pub bytes: u64,
    /// What may follow `#` in its address.
    pub headings: Vec<String>,
}

/// Gives a part of the manual as Markdown.
#[apply(params)]
pub struct GetDocs {
    /// `PAGE`, `PAGE#HEADING` or `?WORDS`. Without it, the contents.
    pub address: Option<String>,
}

#[apply(shape)]
pub struct DocsText {
    /// In its full form, such as `cxagent-docs/skills#loading`.
    pub address: String,
    pub text: String,
}

/// Finds the sections of the manual that have all the words.
#[apply(params)]
pub struct SearchDocs {
    pub query: String,
}

#[apply(shape)]
pub struct DocsHits {
    /// The best first, and at most 8.
    pub hits: Vec<DocsHit>,
    pub corrections: Vec<Correction>,
}

#[apply(shape)]
pub struct DocsHit {
    pub address: String,
    pub snippet: String,
}

/// A word that the manual lacks, and those that were searched for in its place.
#[apply(shape)]
pub struct Correction {
    pub word: String,
    pub to: Vec<String>,
}
