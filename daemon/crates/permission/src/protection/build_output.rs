//! Tells the ignored folders that a build makes again from those that hold somebody's data.

use std::fs;
use std::path::Path;

const NAMES: &str = ".angular .astro .build .dart_tool .docusaurus .eggs .expo .gradle .hypothesis \
    .next .nox .nuxt .nyc_output .output .stack-work .svelte-kit .tox .turbo .venv .vite \
    __pypackages__ _build _site bower_components build coverage DerivedData dist \
    dist-newstyle elm-stuff htmlcov node_modules obj playwright-report Pods storybook-static \
    target test-results venv zig-out __pycache__ cache .cache .eslintcache";
/// Where these are not ignored, they often hold what somebody wrote.
const VAGUE_NAMES: [&str; 4] = ["bin", "deps", "out", "vendor"];
const PREFIXES: [&str; 4] = [".venv-", "build-", "cmake-build-", "venv-"];
const SUFFIXES: [&str; 3] = [".egg-info", "_cache", "-cache"];
/// A tool leaves one of these in a folder that it fills, whatever that is called.
const MARKERS: [&str; 3] = ["CACHEDIR.TAG", "CMakeCache.txt", "pyvenv.cfg"];
const ENVIRONMENT_PARTS: [&str; 5] = ["etc", "include", "lib", "lib64", "share"];
const MAX_RULES_BYTES: u64 = 4096;

pub fn is_build_output(folder: &Path) -> bool {
    has_telling_name(folder)
        || VAGUE_NAMES.iter().any(|name| folder.ends_with(name))
        || MARKERS.iter().any(|marker| folder.join(marker).is_file())
        || (ENVIRONMENT_PARTS.iter().any(|part| folder.ends_with(part))
            && folder.with_file_name("pyvenv.cfg").is_file())
}

/// A cache that has a `.gitignore` of its own is not ignored itself. Only what is in it is.
pub fn is_in_cache(path: &Path, project: &Path) -> bool {
    let rules = path.with_file_name(".gitignore");
    path.parent().is_some_and(|folder| folder != project && has_telling_name(folder))
        && rules.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_RULES_BYTES)
        && fs::read_to_string(rules).is_ok_and(|rules| rules.lines().any(|rule| rule == "*"))
}

pub fn has_telling_name(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    NAMES.split(' ').any(|known| known == name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}
