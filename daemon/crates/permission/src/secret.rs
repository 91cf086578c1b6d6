//! Recognises the files that usually hold secrets.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use memchr::memmem;

const NAMES: [&str; 22] = [
    ".dev.vars",
    ".envrc",
    ".git-credentials",
    ".htpasswd",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".vault-token",
    "credentials.json",
    "credentials.toml",
    "id_dsa",
    "id_ecdsa",
    "id_ecdsa_sk",
    "id_ed25519",
    "id_ed25519_sk",
    "id_rsa",
    "kubeconfig",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "service-account.json",
];
const SUFFIXES: [&str; 8] =
    [".env", ".jks", ".key", ".keystore", ".p12", ".pfx", ".ppk", ".tfstate"];
/// The names of these files say nothing without their folders.
const PLACES: [&str; 4] =
    [".aws/credentials", ".config/gh/hosts.yml", ".docker/config.json", ".kube/config"];
/// A name with one of these words belongs to a file that only shows the form.
const TEMPLATE_WORDS: [&str; 8] =
    ["defaults", "dist", "example", "sample", "schema", "template", "tmpl", "tpl"];
/// This much of a file is searched for the signs of a secret.
const MAX_INSPECTED_BYTES: u64 = 64 * 1024;

/// Whether the file at this path usually holds secrets. It need not exist, as git may still have
/// it.
pub fn is_secret(path: &Path) -> bool {
    // A Python environment is often a folder named `.env`.
    is_secret_by(path, |signs| holds_any(path, signs)) && !path.is_dir()
}

/// The same for a file that has, or once had, this content.
pub fn holds_secret(path: &Path, content: &[u8]) -> bool {
    is_secret_by(path, |signs| has_any(content, signs))
}

fn is_secret_by(path: &Path, holds_any: impl Fn(&[&str]) -> bool) -> bool {
    let Some(name) = path.file_name() else { return false };
    let file_name = &*name.to_string_lossy();
    let name = file_name.to_ascii_lowercase();
    let name = without_backup_suffix(&name);
    // Most files of these two kinds hold only certificates or settings.
    if name.ends_with(".pem") {
        return holds_any(&["PRIVATE KEY"]);
    }
    if name == ".npmrc" {
        return holds_any(&["_auth", "_password"]);
    }
    let is_known = [".env.", ".env-", ".env_"].iter().any(|start| name.starts_with(start))
        || NAMES.contains(&name)
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || PLACES.iter().any(|place| place.ends_with(file_name) && path.ends_with(place));
    is_known && !is_template(name)
}

/// A backup holds what its original held.
fn without_backup_suffix(name: &str) -> &str {
    let suffixes = ["~", ".backup", ".bak", ".old", ".orig", ".save"];
    suffixes.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

/// A key such as `example.com.key` is no template, so the words count only for environment files.
/// Other templates, such as `secrets.yml.example`, have no secret file's name to begin with.
pub(super) fn is_template(name: &str) -> bool {
    let is_environment = name.starts_with(".env") || name.ends_with(".env");
    is_environment && name.split(['.', '-', '_']).any(|word| TEMPLATE_WORDS.contains(&word))
}

/// A file that can't be read here can't be shown by a tool either.
fn holds_any(path: &Path, signs: &[&str]) -> bool {
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => {}
        // A command could open the folder that is closed now.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return true,
        // Opening a named pipe would wait for a writer.
        _ => return false,
    }
    let mut start = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(MAX_INSPECTED_BYTES).read_to_end(&mut start));
    read.is_ok() && has_any(&start, signs)
}

fn has_any(content: &[u8], signs: &[&str]) -> bool {
    signs.iter().any(|sign| memmem::find(content, sign.as_bytes()).is_some())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn secret_files_are_told_from_templates_and_look_alikes() {
        let folder = tempfile::tempdir().unwrap();
        for (name, content, expected) in [
            (".env", "", true),
            (".env.production.local", "", true),
            ("Prod.ENV", "", true),
            ("id_ed25519", "", true),
            ("example.com.key", "", true),
            (".aws/credentials", "", true),
            ("server.pem", "-----BEGIN EC PRIVATE KEY-----", true),
            (".npmrc", "//example.com/:_authToken=abc", true),
            (".env~", "", true),
            (".env-prod", "", true),
            (".env_local", "", true),
            ("id_rsa.bak", "", true),
            ("terraform.tfstate.backup", "", true),
            (".env-example", "", false),
            (".env.example~", "", false),
            (".environment", "", false),
            (".env.example", "", false),
            (".env.local.sample", "", false),
            ("example.env", "", false),
            ("secrets.yml.example", "", false),
            ("id_ed25519.pub", "", false),
            ("src/env.rs", "", false),
            ("src/credentials", "", false),
            ("cacert.pem", "-----BEGIN CERTIFICATE-----", false),
            ("web/.npmrc", "save-exact=true", false),
            ("python/.env/pyvenv.cfg", "", false),
        ] {
            let file = folder.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, content).unwrap();
            assert_eq!(is_secret(&file), expected, "{name}");
        }
        assert!(!is_secret(&folder.path().join("python/.env")));
    }
}
