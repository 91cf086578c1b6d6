//! The files that make up a git repository, and those whose content git runs or obeys.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use cxagent_os::Env;
use parking_lot::Mutex;

use crate::path::{real_path, without_dots};

const MAX_CONFIG_BYTES: usize = 4 << 20;
const MAX_CACHED: usize = 1024;
/// The last parts of the keys whose values are commands.
const COMMAND_KEYS: &str = "askpass clean cmd command driver editor external fsmonitor helper \
                            pager process program smudge sshcommand textconv";

/// Starting git takes longer than all else that a command's sandbox needs, so its answer is kept.
static CONFIGS: LazyLock<Mutex<HashMap<PathBuf, Arc<Config>>>> = LazyLock::new(Mutex::default);

#[derive(Clone)]
pub struct Repository {
    /// The folder that holds `.git`.
    pub root: PathBuf,
    /// The git directory, and for a linked worktree also the one that it shares.
    pub git_dirs: Vec<PathBuf>,
    /// The hooks that git would run.
    pub hooks: Vec<PathBuf>,
    /// Folders of hooks, included config files, and scripts that these lead to. Each is listed as
    /// git names it, so it may be a link, or not exist.
    pub obeyed: Vec<PathBuf>,
}

/// The paths that a repository's config names.
#[derive(Default)]
struct Config {
    hooks_path: Option<PathBuf>,
    includes: Vec<PathBuf>,
    /// The words of commands, each of which may be a script.
    scripts: Vec<PathBuf>,
    /// The files that this was read from, as they were then.
    sources: Vec<(PathBuf, Stamp)>,
}

type Stamp = Option<(u64, u64, i64, i64)>;

impl Repository {
    /// Looks at the repository whose `.git` is in `root`.
    pub async fn at(root: &Path, env: &Env) -> Result<Self> {
        let entry = root.join(".git");
        let own = real_path(&follow(&entry, "gitdir:").unwrap_or(entry))?;
        let mut git_dirs = vec![own.clone()];
        let mut hooks_folder = own.join("hooks");
        if let Some(shared) = follow(&own.join("commondir"), "") {
            hooks_folder = shared.join("hooks");
            git_dirs.push(real_path(&shared)?);
        }
        let config = Config::cached(root, &git_dirs, env).await?;
        let mut obeyed = config.includes.clone();
        obeyed.extend(config.scripts.iter().filter(|script| script.is_file()).cloned());
        if let Some(chosen) = &config.hooks_path {
            hooks_folder.clone_from(chosen);
            // Husky's hooks in `.husky/_` only call those in `.husky`.
            if chosen.ends_with(".husky/_") {
                obeyed.extend(chosen.parent().map(Path::to_owned));
            }
        }
        let hooks = hooks_in(&hooks_folder);
        obeyed.extend(hooks.iter().filter(|hook| hook.is_symlink()).cloned());
        obeyed.push(hooks_folder);
        Ok(Self { root: root.to_owned(), git_dirs, hooks, obeyed })
    }
}

/// Whether git would take this folder for a bare repository.
pub fn is_git_dir(folder: &Path) -> bool {
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
}

/// Reads a file that holds the path of a git directory.
fn follow(pointer: &Path, prefix: &str) -> Option<PathBuf> {
    if !pointer.is_file() {
        return None;
    }
    let text = fs::read_to_string(pointer).ok()?;
    Some(pointer.parent()?.join(text.strip_prefix(prefix)?.trim()))
}

fn hooks_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    // No hook has a dot in its name, and every sample has.
    let is_hook = |path: &PathBuf| path.extension().is_none() && !path.is_dir();
    entries.map(|entry| entry.path()).filter(is_hook).collect()
}

fn stamp(file: &Path) -> Stamp {
    let metadata = file.metadata().ok()?;
    Some((metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
}

impl Config {
    async fn cached(root: &Path, git_dirs: &[PathBuf], env: &Env) -> Result<Arc<Self>> {
        let known = CONFIGS.lock().get(root).cloned();
        if let Some(known) = known
            && known.sources.iter().all(|(file, then)| stamp(file) == *then)
        {
            return Ok(known);
        }
        let config = Arc::new(Self::read(root, git_dirs, env).await?);
        let mut configs = CONFIGS.lock();
        if configs.len() >= MAX_CACHED {
            configs.clear();
        }
        configs.insert(root.to_owned(), config.clone());
        Ok(config)
    }

    async fn read(root: &Path, git_dirs: &[PathBuf], env: &Env) -> Result<Self> {
        let home = PathBuf::from(env.get("HOME").unwrap_or("/"));
        let mut config = Self::default();
        config.depend_on(home.join(".gitconfig"));
        config.depend_on(home.join(".config/git/config"));
        for git_dir in git_dirs {
            // An include may hold for one branch only.
            for name in ["config", "config.worktree", "HEAD"] {
                config.depend_on(git_dir.join(name));
            }
        }
        // Git leaves out the config of another user's repository, unless it is led there.
        let env = env.clone().with("GIT_DIR", &root.join(".git").to_string_lossy());
        let arguments = ["config", "--list", "--show-origin", "-z"];
        // If git is missing or can't read the config, the user's own git obeys none of it either.
        let listed = cxagent_os::git(root, &env, &arguments, MAX_CONFIG_BYTES).await?;
        ensure!(listed.dropped == 0, "the git config of {} is too large", root.display());
        let listing = String::from_utf8_lossy(&listed.stdout);
        let mut fields = listing.split('\0');
        while let (Some(origin), Some(setting)) = (fields.next(), fields.next()) {
            if let Some(file) = origin.strip_prefix("file:")
                && let Some((key, value)) = setting.split_once('\n')
            {
                config.add(root, &home, &root.join(file), key, value);
            }
        }
        Ok(config)
    }

    fn add(&mut self, root: &Path, home: &Path, file: &Path, key: &str, value: &str) {
        let place = |base: &Path, text: &str| match text.strip_prefix("~/") {
            Some(below) => home.join(below),
            None => without_dots(&base.join(text)),
        };
        self.depend_on(file.to_owned());
        let section = key.split('.').next().unwrap_or(key);
        let name = key.rsplit('.').next().unwrap_or(key);
        if key == "core.hookspath" && !value.is_empty() {
            self.hooks_path = Some(place(root, value));
        } else if matches!((section, name), ("include" | "includeif", "path")) {
            let included = place(file.parent().unwrap_or(root), value);
            self.depend_on(included.clone());
            self.includes.push(included);
        } else if COMMAND_KEYS.split(' ').any(|known| known == name) {
            let words = value.split([' ', '"', '\'', '!']).filter(|word| !word.is_empty());
            self.scripts.extend(words.map(|word| place(root, word)));
        }
    }

    fn depend_on(&mut self, file: PathBuf) {
        if self.sources.iter().all(|(known, _)| *known != file) {
            let now = stamp(&file);
            self.sources.push((file, now));
        }
    }
}
