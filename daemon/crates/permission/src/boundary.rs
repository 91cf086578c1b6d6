//! A policy laid over the file system: where a path lies, and which rules cover it.
//!
//! Only the making of a [`Boundary`] and the questions about secret files look at the disk.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use cxagent_os::Env;
use cxagent_os::sandbox::Sandbox;
use cxagent_protocol::OnAsk;

use crate::path::{project_root, real_path, without_dots};
use crate::policy::Policy;
use crate::rule::{Pattern, READ_FILE, Rule};
use crate::secret;

/// Folders and files that other programs run or obey.
pub const PROTECTED: [&str; 9] = [
    ".git",
    ".cxagent",
    ".agents",
    ".claude",
    ".codex",
    ".mcp.json",
    ".opencode",
    ".vscode",
    ".idea",
];

pub struct Boundary {
    pub policy: Policy,
    /// The root of the repository, or the working directory outside one.
    pub(crate) project: PathBuf,
    /// The config and state directories, and the socket.
    private: Vec<PathBuf>,
    outputs: PathBuf,
    skills: PathBuf,
    /// Further protected paths, such as the targets of protected links, each with its name.
    linked: Vec<(&'static str, PathBuf)>,
    /// Where the working directory's `.env` really is, if it is a link.
    pub(crate) linked_secret: Option<PathBuf>,
    writable: Vec<PathBuf>,
    allow: Vec<Anchored>,
    deny: Vec<Anchored>,
    ask: Vec<Anchored>,
    reviewable: Vec<Anchored>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Inside,
    Outside,
    /// A write under the folder of this name.
    Protected(&'static str),
    /// In the config or state directory, or the environment of a process.
    Private,
}

/// A rule, with the places at which its path pattern starts.
struct Anchored {
    rule: Rule,
    starts: Vec<PathBuf>,
}

impl Boundary {
    pub fn new(policy: Policy) -> io::Result<Self> {
        let mut boundary = Self::for_reading(policy)?;
        let mut folders = vec![&boundary.policy.cwd, &boundary.project];
        folders.dedup();
        for name in PROTECTED {
            for link in folders.iter().map(|folder| folder.join(name)) {
                if link.is_symlink()
                    && let Ok(target) = real_path(&link)
                {
                    boundary.linked.push((name, target));
                }
            }
        }
        Ok(boundary)
    }

    /// Leaves out where protected links lead, which matters only to a write.
    pub(crate) fn for_reading(policy: Policy) -> io::Result<Self> {
        let cwd = &policy.cwd;
        let project = project_root(cwd);

        let config_file = policy.config_dir.join("config.json");
        let private = [&policy.config_dir, &config_file, &policy.state_dir, &policy.socket];
        let private: Vec<_> = private
            .into_iter()
            .chain(&policy.also_private)
            .map(|path| real_path(path))
            .collect::<Result<_, _>>()?;

        let mut writable = vec![project.to_owned()];
        writable.extend(shared_git_dir(project));
        for folder in &policy.writable {
            writable.push(real_path(&cwd.join(folder))?);
        }
        writable.retain(|folder| !private.iter().any(|private| folder.starts_with(private)));

        let narrowly =
            |rules: &[Rule]| rules.iter().map(|rule| Anchored::narrowly(rule, cwd)).collect();
        Ok(Self {
            project: project.to_owned(),
            outputs: real_path(&policy.output_dir)?,
            skills: private[0].join("skills"),
            private,
            linked: Vec::new(),
            linked_secret: linked_secret(&cwd.join(".env")),
            writable,
            allow: narrowly(&policy.allow),
            deny: policy.deny.iter().map(|rule| Anchored::widely(rule, cwd, project)).collect(),
            ask: policy.ask.iter().map(|rule| Anchored::widely(rule, cwd, project)).collect(),
            reviewable: narrowly(&policy.reviewable),
            policy,
        })
    }

    pub fn place(&self, path: &Path, writes: bool) -> Place {
        if self.is_temporary(path) || (!writes && path.starts_with(&self.outputs)) {
            return Place::Inside;
        }
        let is_skill = !writes && path.starts_with(&self.skills);
        if !is_skill && self.private.iter().any(|private| path.starts_with(private)) {
            return Place::Private;
        }
        // The daemon's environment holds the API keys.
        if path.starts_with("/proc") && path.ends_with("environ") {
            return Place::Private;
        }
        if writes && let Some(name) = self.protected_folder(path) {
            return Place::Protected(name);
        }
        let is_inside = path.starts_with(&self.policy.cwd)
            || (self.policy.is_contained() && path.starts_with(&self.project));
        if is_inside { Place::Inside } else { Place::Outside }
    }

    /// Whether this lies in the session's temp folder.
    pub fn is_temporary(&self, path: &Path) -> bool {
        self.policy.temp_dir.as_ref().is_some_and(|folder| path.starts_with(folder))
    }

    pub fn project(&self) -> &Path {
        &self.project
    }

    /// Gives an environment for the daemon's own calls, which finds no program that a command wrote.
    pub fn safe_env(&self, env: &Env) -> Env {
        env.clone().without_programs_in(&self.writable)
    }

    /// Protects one more path. The name completes "is under".
    pub fn protect(&mut self, name: &'static str, path: &Path) -> io::Result<()> {
        self.linked.push((name, real_path(path)?));
        Ok(())
    }

    /// Whether `sandbox.writable` names this path, or a folder of its own above it.
    pub fn is_opened(&self, path: &Path) -> bool {
        let opens =
            |folder: &PathBuf| path.starts_with(folder) && !self.project.starts_with(folder);
        self.writable.iter().any(opens)
    }

    fn protected_folder(&self, path: &Path) -> Option<&'static str> {
        // A repository may itself lie in such a folder, as other agents' worktrees do.
        let names = path.strip_prefix(&self.project).unwrap_or(path);
        let is_in = |folder: &&str| names.iter().any(|name| name.eq_ignore_ascii_case(folder));
        if let Some(name) = PROTECTED.into_iter().find(is_in) {
            return Some(name);
        }
        let (name, _) = self.linked.iter().find(|(_, target)| path.starts_with(target))?;
        Some(name)
    }

    /// Gives the config or state directory, if it lies under this folder.
    pub fn private_under(&self, folder: &Path) -> Option<&PathBuf> {
        self.private.iter().find(|private| private.starts_with(folder))
    }

    /// Finds the deny rule that covers this tool on this path.
    pub fn denial(&self, tool: &str, path: &Path) -> Option<&Rule> {
        let found = self.deny.iter().find(|deny| {
            deny.covers(tool, path) || (deny.rule.covers(tool) && deny.matches_a_name(path))
        });
        found.map(|deny| &deny.rule)
    }

    /// Does the same, but passes over a rule against the whole tool, which says nothing of paths.
    pub fn path_denial(&self, tool: &str, path: &Path) -> Option<&Rule> {
        let mut denying = self.path_denials(tool);
        let found = denying.find(|deny| deny.covers(tool, path) || deny.matches_a_name(path));
        found.map(|deny| &deny.rule)
    }

    /// Lists the places at which the patterns of this tool's deny rules start.
    pub fn denied_starts(&self, tool: &str) -> Vec<PathBuf> {
        self.path_denials(tool).flat_map(|deny| deny.starts.clone()).collect()
    }

    fn path_denials(&self, tool: &str) -> impl Iterator<Item = &Anchored> {
        self.deny.iter().filter(move |deny| deny.rule.covers(tool) && !deny.starts.is_empty())
    }

    /// Whether an ask rule singles out this path for reading.
    pub fn asks_to_read(&self, path: &Path) -> bool {
        let mut asking =
            self.ask.iter().filter(|ask| ask.rule.covers(READ_FILE) && !ask.starts.is_empty());
        asking.any(|ask| ask.covers(READ_FILE, path) || ask.matches_a_name(path))
    }

    pub fn allows(&self, tool: &str, path: &Path) -> bool {
        self.allow.iter().any(|allow| allow.covers(tool, path))
    }

    pub fn is_secret(&self, path: &Path) -> bool {
        secret::is_secret(path) || self.linked_secret.as_deref() == Some(path)
    }

    /// With `--yes`, every ask for a secret file would be granted, so searches leave none out.
    /// The edit mode `contained` keeps its promise all the same.
    pub fn withholds_secrets(&self) -> bool {
        self.policy.on_ask != OnAsk::Allow || self.policy.is_contained()
    }

    /// Whether this is a secret file that the tool may not show without an approval.
    pub fn withholds(&self, tool: &str, path: &Path) -> bool {
        self.withholds_secrets() && self.is_secret(path) && !self.allows(tool, path)
    }

    pub fn is_reviewable(&self, tool: &str, path: &Path) -> bool {
        self.reviewable.iter().any(|reviewable| reviewable.covers(tool, path))
    }

    pub fn sandbox(&self, read_only: bool) -> Sandbox {
        let contained = self.policy.is_contained();
        Sandbox {
            writable: if read_only { Vec::new() } else { self.writable.clone() },
            hidden: self.private.clone(),
            readable: vec![self.outputs.clone(), self.skills.clone()],
            // Where a container is the boundary, its network takes the place of the session's own.
            network: !read_only
                && (self.policy.network || (contained && !self.policy.has_namespaces)),
            loopback: !read_only,
            ..Sandbox::default()
        }
    }
}

impl Anchored {
    /// Anchors an allow rule. A link in the project must not lead it elsewhere.
    fn narrowly(rule: &Rule, cwd: &Path) -> Self {
        let mut starts = Vec::new();
        if let Pattern::Path(pattern) = rule.pattern() {
            starts.push(without_dots(&rule.folder().unwrap_or(cwd).join(&pattern.start)));
            if pattern.start.is_absolute()
                && let Ok(real) = real_path(&pattern.start)
            {
                starts.push(real);
            }
        }
        Self { rule: rule.clone(), starts }
    }

    /// Anchors a deny rule, which follows links and also starts at the project's root.
    fn widely(rule: &Rule, cwd: &Path, project: &Path) -> Self {
        let mut starts = Vec::new();
        if let Pattern::Path(pattern) = rule.pattern() {
            let bases = match rule.folder() {
                Some(folder) => vec![folder],
                None => vec![cwd, project],
            };
            for base in bases {
                let start = base.join(&pattern.start);
                starts.push(without_dots(&start));
                if let Ok(real) = real_path(&start) {
                    starts.push(real);
                }
            }
        }
        Self { rule: rule.clone(), starts }
    }

    fn covers(&self, tool: &str, path: &Path) -> bool {
        self.rule.covers(tool)
            && match self.rule.pattern() {
                Pattern::Any => true,
                Pattern::Path(pattern) => {
                    self.starts.iter().any(|start| pattern.covers(start, path))
                }
                Pattern::Command(_)
                | Pattern::Origin(_)
                | Pattern::Domain(_)
                | Pattern::AgentType(_) => false,
            }
    }

    /// A bare name counts at any depth, but not in the folders that lead to the rule's own.
    fn matches_a_name(&self, path: &Path) -> bool {
        let (Pattern::Path(pattern), Some(start)) = (self.rule.pattern(), self.starts.first())
        else {
            return false;
        };
        let is_shared = |(left, right): &(Component, Component)| left == right;
        let shared = path.components().zip(start.components()).take_while(is_shared).count();
        path.iter().skip(shared).any(|name| pattern.matches_name(name))
    }
}

/// The tools know a file only by its real path, which may have any name.
fn linked_secret(link: &Path) -> Option<PathBuf> {
    if !link.is_symlink() {
        return None;
    }
    let real = real_path(link).ok()?;
    let is_template = secret::is_template(&real.file_name()?.to_string_lossy());
    if real.is_file() && !is_template { Some(real) } else { None }
}

/// Finds the `.git` folder of the repository of which `root` is a linked worktree.
pub fn shared_git_dir(root: &Path) -> Option<PathBuf> {
    let pointer = root.join(".git");
    let read = |file: &Path| if file.is_file() { fs::read_to_string(file).ok() } else { None };
    let pointer_text = read(&pointer)?;
    let own = root.join(pointer_text.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    // A sandboxed command can rewrite the pointer, so it counts only if git's record points back.
    let record = read(&own.join("gitdir"))?;
    let back = own.join(record.trim()).canonicalize().ok()?;
    let worktrees = own.parent()?;
    let shared = worktrees.parent()?;
    let is_repository = worktrees.ends_with("worktrees") && shared.join("HEAD").is_file();
    if is_repository && back == pointer { Some(shared.to_owned()) } else { None }
}
