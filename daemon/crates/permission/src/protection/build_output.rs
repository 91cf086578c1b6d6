//! Tells the ignored folders that a build makes again from those that hold somebody's data.

use std::path::Path;

const NAMES: &str = ".angular .astro .build .dart_tool .docusaurus .eggs .expo .gradle .hypothesis \
    .next .nox .nuxt .nyc_output .output .stack-work .svelte-kit .tox .turbo .venv .vite \
    __pypackages__ _build _site bower_components build coverage DerivedData dist \
    dist-newstyle elm-stuff htmlcov node_modules obj playwright-report Pods storybook-static \
    target test-results venv zig-out __pycache__ cache .cache .eslintcache";
/// Where these are not ignored, they often hold what somebody wrote.
const VAGUE_NAMES: [&str; 4] = ["bin", "deps", "out", "vendor"];
const PREFIXES: [&str; 2] = ["build-", "cmake-build-"];
const SUFFIXES: [&str; 3] = [".egg-info", "_cache", "-cache"];
/// A tool leaves one of these in a folder that it fills, whatever that is called.
const MARKERS: [&str; 3] = ["CACHEDIR.TAG", "CMakeCache.txt", "pyvenv.cfg"];

pub fn is_build_output(folder: &Path) -> bool {
    has_telling_name(folder)
        || VAGUE_NAMES.iter().any(|name| folder.ends_with(name))
        || MARKERS.iter().any(|marker| folder.join(marker).is_file())
}

pub fn has_telling_name(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    NAMES.split(' ').any(|known| known == name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}
