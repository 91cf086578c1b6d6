//! Which part of the code may use which; `docs/architecture.md` gives the reasons.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The daemon's modules, lowest first.
const LAYERS: &str = "process store permission config skills provider session tools mcp agent \
    subagent service script commands rpc app fuzz";

#[test]
fn a_layer_of_the_daemon_uses_only_those_below_it() {
    let level = |name: &str| LAYERS.split(' ').position(|layer| layer == name);
    let source = Path::new(ROOT).join("daemon/src");
    let mut faults = Vec::new();
    for file in rust_files(&source).iter().filter(|file| !file.ends_with("lib.rs")) {
        let module = file.strip_prefix(&source).unwrap().with_extension("");
        let module: Vec<_> = module.iter().filter(|name| *name != "mod").collect();
        let layer = module[0].to_str().unwrap();
        assert!(level(layer).is_some(), "give {layer} its place among the layers");
        for used in outside_names(fs::read_to_string(file).unwrap().parse().unwrap(), module.len())
        {
            let is_allowed = match used.as_str() {
                "jsonrpsee" => layer == "rpc",
                used => level(used).is_some() && level(used) <= level(layer),
            };
            if !is_allowed {
                faults.push(format!("{} uses {used}", file.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_client_knows_the_daemon_only_through_the_protocol() {
    for (package, expected) in [("client", &["cxagent-protocol"][..]), ("protocol", &[])] {
        let manifest = fs::read_to_string(format!("{ROOT}/{package}/Cargo.toml")).unwrap();
        let keys = manifest.lines().filter_map(|line| line.split(['.', ' ']).next());
        let ours: Vec<_> = keys.filter(|key| key.starts_with("cxagent")).collect();
        assert_eq!(ours, expected, "the dependencies of {package}");
    }
}

#[test]
fn every_way_to_name_a_layer_is_seen() {
    for (code, expected) in [
        ("use crate::app::Start; // crate::rpc", "app"),
        ("use crate::{app::{self, Start}, rpc};", "app rpc"),
        ("pub(crate) fn run() { call(crate::agent::run(\"crate::app\")) }", "agent"),
        ("use super::sibling; use super::super::rpc;", "rpc"),
        ("mod tests { use super::super::sibling; use super::super::super::app; }", "app"),
        ("use jsonrpsee::types;", "jsonrpsee"),
    ] {
        assert_eq!(outside_names(code.parse().unwrap(), 2).join(" "), expected, "{code}");
    }
}

/// The names at the crate's root that code uses, `depth` modules below it, and `jsonrpsee`.
fn outside_names(code: TokenStream, depth: usize) -> Vec<String> {
    let is = |token: &TokenTree, text: &str| {
        !matches!(token, TokenTree::Group(_)) && token.to_string() == text
    };
    let tokens: Vec<_> = code.into_iter().filter(|token| !is(token, ":")).collect();
    let mut names = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let before = || tokens[..index].iter().rev();
        let at_root = before().take(1).any(|token| is(token, "crate"))
            || before().take_while(|token| is(token, "super")).count() == depth;
        match token {
            TokenTree::Group(group) if at_root => {
                let list: Vec<_> = group.stream().into_iter().collect();
                let paths = list.split(|token| is(token, ","));
                names.extend(paths.filter_map(<[_]>::first).map(TokenTree::to_string));
            }
            TokenTree::Group(group) => {
                let is_module = before().nth(1).is_some_and(|token| is(token, "mod"));
                names.extend(outside_names(group.stream(), depth + usize::from(is_module)));
            }
            name if at_root || is(name, "jsonrpsee") => names.push(name.to_string()),
            _ => {}
        }
    }
    names
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| rust_files(&entry.unwrap().path())).collect()
    } else {
        Vec::from_iter(path.extension().is_some_and(|ending| ending == "rs").then(|| path.into()))
    }
}
