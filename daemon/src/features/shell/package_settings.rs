//! Shows a contained command the settings of the user's package managers, such as a mirror, without
//! the credentials that these files also hold.

use std::path::{Path, PathBuf};
use std::{fs, io};

use cxagent_core::config::{DecodedText, with_plain_line_ends};
use cxagent_os::sandbox::Sandbox;
use cxagent_os::{Env, Scratch, names_a_credential};

use super::caches::cargo_home;

const IN_HOME: [&str; 5] = [".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".pip/pip.conf"];
const IN_CONFIG_HOME: [&str; 4] = ["pip/pip.conf", "uv/uv.toml", "pnpm/rc", "go/env"];
const OF_MACHINE: [&str; 2] = ["/etc/pip.conf", "/etc/uv/uv.toml"];
const MOVED_BY: [&str; 4] =
    ["PIP_CONFIG_FILE", "UV_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig"];

/// Puts a copy without credentials in the place of each file that has any, or is hidden. This blocks.
pub fn add_stand_ins(sandbox: &mut Sandbox, env: &Env, scratch: &Scratch) -> io::Result<()> {
    for file in files(env) {
        if !file.is_absolute() || !file.is_file() {
            continue;
        }
        let (Ok(file), Ok(bytes)) = (file.canonicalize(), fs::read(&file)) else { continue };
        // The user has opened the file, or it is the project's own.
        if sandbox.writable.iter().any(|folder| file.starts_with(folder)) {
            continue;
        }
        let text = with_plain_line_ends(&DecodedText::new(bytes).text);
        let clean = without_credentials(&text);
        if clean != text || sandbox.hidden.contains(&file) {
            sandbox.stand_ins.push((file, scratch.file_with(&clean)?));
        }
    }
    Ok(())
}

fn files(env: &Env) -> Vec<PathBuf> {
    let mut files = OF_MACHINE.map(PathBuf::from).to_vec();
    files.extend(MOVED_BY.iter().filter_map(|name| env.get(name)).map(PathBuf::from));
    if let Some(home) = env.get("HOME").map(Path::new) {
        files.extend(IN_HOME.map(|name| home.join(name)));
        let config_home = env.get("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
        files.extend(IN_CONFIG_HOME.map(|name| config_home.join(name)));
    }
    if let Some(cargo) = cargo_home(env) {
        files.extend([cargo.join("config.toml"), cargo.join("config")]);
    }
    files
}

/// All these formats have a setting on each line, as `key=value`, `key: value`, `"key" value`
/// or `key "value"`.
fn without_credentials(text: &str) -> String {
    let sets_credential = |line: &&str| {
        let mut settings = line.split(['{', ',']);
        // A line that opens a list or a table can't go without its end.
        !line.trim_end().ends_with(['[', '{'])
            && settings.any(|setting| key(setting).is_some_and(names_a_credential))
    };
    let kept = text.split_inclusive('\n').filter(|line| !sets_credential(line));
    cxagent_os::without_logins(&kept.collect::<String>())
}

fn key(setting: &str) -> Option<&str> {
    let setting = setting.trim_start();
    let end = ["=", ": ", "\" ", " \""].iter().filter_map(|sign| setting.find(sign)).min()?;
    // npm puts a registry's address or a scope before the key.
    setting[..end].rsplit(':').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_stay_and_credentials_go() {
        for (text, expected) in [
            ("registry=https://m.test/\n//m.test/:_authToken=abc\n", "registry=https://m.test/\n"),
            ("@auth:registry=https://auth.test\n", "@auth:registry=https://auth.test\n"),
            ("_auth = abc\n; _password=old\nfund=false", "fund=false"),
            ("index-url = https://me:p@ss@m.test/a@b\n", "index-url = https://m.test/a@b\n"),
            ("[registry]\ntoken = \"abc\"\n", "[registry]\n"),
            ("m = { url = \"https://m.test\", token = \"abc\" }\n", ""),
            ("npmAuthToken: abc\nnodeLinker: pnp\n", "nodeLinker: pnp\n"),
            ("\"//m.test/:_authToken\" \"abc\"\n", ""),
            ("_authToken \"abc\"\nemail \"me\"\n", "email \"me\"\n"),
            ("a=https://a.test,https://me:p,w@b.test\n", "a=https://a.test,https://b.test\n"),
            ("credential-provider = [\n\"a\"]\n", "credential-provider = [\n\"a\"]\n"),
        ] {
            assert_eq!(without_credentials(text), expected);
        }
    }
}
