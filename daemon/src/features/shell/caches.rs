//! Gives a contained command package caches of its project's own. What it wrote in the user's could
//! not be undone, and would be run in other projects.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cxagent_os::sandbox::Sandbox;
use cxagent_os::{Env, Scratch};

const CARGO: &str = "cargo";
const OTHERS: &str = "cache";

/// Each variable, with the folder that it names. Those that default to a place in `XDG_CACHE_HOME`
/// are listed too, since the user may have set them.
const VARIABLES: [(&str, &str); 15] = [
    ("CARGO_HOME", CARGO),
    ("XDG_CACHE_HOME", OTHERS),
    ("PIP_CACHE_DIR", "cache/pip"),
    ("UV_CACHE_DIR", "cache/uv"),
    ("UV_TOOL_DIR", "cache/uv-tools"),
    ("npm_config_cache", "cache/npm"),
    ("pnpm_config_store_dir", PNPM_STORE),
    ("YARN_GLOBAL_FOLDER", "cache/yarn-berry"),
    ("BUN_INSTALL_CACHE_DIR", "cache/bun"),
    ("GOCACHE", "cache/go-build"),
    ("GOPATH", "cache/go"),
    ("GOMODCACHE", "cache/go/pkg/mod"),
    ("GRADLE_USER_HOME", "cache/gradle"),
    ("NUGET_PACKAGES", "cache/nuget"),
    ("CCACHE_DIR", "cache/ccache"),
];
const PNPM_STORE: &str = "cache/pnpm-store";

/// Opens the caches to the command, and returns its environment. This blocks.
pub fn provide(
    sandbox: &mut Sandbox,
    mut env: Env,
    project: &Path,
    scratch: &Scratch,
) -> io::Result<Env> {
    let users_cargo = cargo_home(&env);
    let caches = scratch.caches_of(project, |new| {
        fs::create_dir(new.join(OTHERS))?;
        fs::create_dir(new.join(CARGO))?;
        match &users_cargo {
            Some(users) => copy_locked_crates(project, users, &new.join(CARGO)),
            None => Ok(()),
        }
    })?;
    // Their parent stays read-only, so that no command can replace them by links.
    sandbox.writable.extend([caches.join(CARGO), caches.join(OTHERS)]);
    if let Some(users) = &users_cargo {
        link_cargo_config(project, users, &caches.join(CARGO))?;
    }

    let mut variables = VARIABLES.to_vec();
    // Before version 11, pnpm reads npm's variables. But npm warns of this one.
    if project.join("pnpm-lock.yaml").exists() {
        variables.push(("npm_config_store_dir", PNPM_STORE));
    }
    for (variable, folder) in variables {
        // npm reads its variables in either case.
        env = env.retain(|name, _| !name.eq_ignore_ascii_case(variable));
        env = env.with(variable, &caches.join(folder).to_string_lossy());
    }
    // No hard link leads from one mount to another, and uv would warn of that.
    Ok(env.with("UV_LINK_MODE", "copy"))
}

pub fn cargo_home(env: &Env) -> Option<PathBuf> {
    match env.get("CARGO_HOME") {
        Some(folder) => Some(folder.into()),
        None => Some(Path::new(env.get("HOME")?).join(".cargo")),
    }
}

/// Lets cargo find the user's mirrors and other settings in its new home.
fn link_cargo_config(project: &Path, users: &Path, own: &Path) -> io::Result<()> {
    // Cargo also reads `.cargo` in each folder above the project, and would then double each list.
    if project.ancestors().any(|folder| folder.join(".cargo") == users) {
        return Ok(());
    }
    for name in ["config.toml", "config"] {
        if users.join(name).is_file()
            && let Err(error) = symlink(users.join(name), own.join(name))
            && error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(error);
        }
    }
    Ok(())
}

/// Copies what the user has fetched of the crates in `Cargo.lock`, so that a project which builds
/// for the user builds without the network. Python and Node.js keep theirs in the project.
fn copy_locked_crates(project: &Path, users: &Path, own: &Path) -> io::Result<()> {
    let lock_file = project.join("Cargo.lock");
    if !lock_file.is_file() {
        return Ok(());
    }
    let lock = fs::read_to_string(lock_file).unwrap_or_default();
    for registry in fs::read_dir(users.join("registry/index")).into_iter().flatten() {
        let registry = registry?.file_name();
        let index = Path::new("registry/index").join(&registry);
        let archives = Path::new("registry/cache").join(&registry);
        let mut files = vec![index.join("config.json")];
        for (name, version) in locked_crates(&lock) {
            files.push(index.join(".cache").join(index_path(name)));
            files.push(archives.join(format!("{name}-{version}.crate")));
        }
        for file in files.iter().filter(|file| users.join(file).is_file()) {
            fs::create_dir_all(own.join(file.parent().unwrap_or(file)))?;
            fs::copy(users.join(file), own.join(file))?;
        }
    }
    Ok(())
}

/// Cargo writes each name and version on two lines that follow each other.
fn locked_crates(lock: &str) -> impl Iterator<Item = (&str, &str)> {
    fn value<'a>(line: &'a str, key: &str) -> Option<&'a str> {
        let value = line.strip_prefix(key)?.strip_prefix(" = \"")?.strip_suffix('"')?;
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.+".contains(letter);
        let is_name = value.starts_with(char::is_alphanumeric) && !value.contains("..");
        if is_name && value.chars().all(is_plain) { Some(value) } else { None }
    }
    let pairs = lock.lines().zip(lock.lines().skip(1));
    pairs.filter_map(|(first, second)| Some((value(first, "name")?, value(second, "version")?)))
}

/// Gives the place of a crate in a registry's index. The name is ASCII.
fn index_path(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    match name.len() {
        length @ ..=2 => format!("{length}/{name}"),
        3 => format!("3/{}/{name}", &name[..1]),
        _ => format!("{}/{}/{name}", &name[..2], &name[2..4]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_file_names_only_places_in_the_index() {
        let names = ["a", "cc", "syn", "Inflector", "../up", "ab..c", "é", "", "a/b"];
        let lock = names.map(|name| format!("name = \"{name}\"\nversion = \"1.0.0\"\n")).concat();
        let paths: Vec<_> = locked_crates(&lock).map(|(name, _)| index_path(name)).collect();
        assert_eq!(paths, ["1/a", "2/cc", "3/s/syn", "in/fl/inflector"]);
    }
}
