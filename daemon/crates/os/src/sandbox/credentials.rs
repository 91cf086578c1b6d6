//! The places where well-known programs keep keys, tokens and passwords.

use std::fs;
use std::path::{Path, PathBuf};

use crate::env::Env;

#[rustfmt::skip]
const IN_HOME: &[&str] = &[
    // Keys and password managers
    ".ssh", ".gnupg", ".password-store", ".pki", ".vault-token", ".netrc", ".authinfo",
    ".git-credentials",
    // Clouds and clusters
    ".aws", ".azure", ".boto", ".s3cfg", ".oci", ".kube", ".docker/config.json", ".fly/config.yml",
    ".terraformrc", ".terraform.d/credentials.tfrc.json", ".pulumi/credentials.json",
    ".databrickscfg",
    // Package registries
    ".npmrc", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials",
    ".composer/auth.json", ".m2/settings-security.xml",
    // Databases
    ".pgpass", ".my.cnf", ".mylogin.cnf",
    // Models and agents
    ".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".claude.json",
    ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
    ".ollama/id_ed25519",
    // Browsers and mail
    ".mozilla", ".thunderbird", "snap/firefox", "snap/chromium",
];

#[rustfmt::skip]
const IN_CONFIG_HOME: &[&str] = &[
    "gh", "hub", "glab-cli", "git/credentials", "github-copilot", "gcloud", "doctl", "rclone",
    "containers/auth.json", "composer/auth.json", "pypoetry/auth.toml", "sops/age", "op",
    "1Password", "Bitwarden", "Bitwarden CLI", "google-chrome", "chromium", "BraveSoftware",
    "microsoft-edge", "mozilla",
];

const IN_DATA_HOME: &[&str] =
    &["keyrings", "kwalletd", "python_keyring", "uv/credentials", "opencode/auth.json"];

/// Variables that move a store, each with the store's place under the path that it holds.
const MOVED_BY: &[(&str, &str)] = &[
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("AZURE_CONFIG_DIR", ""),
    ("CARGO_HOME", "credentials.toml"),
    ("CLOUDSDK_CONFIG", ""),
    ("DOCKER_CONFIG", "config.json"),
    ("GH_CONFIG_DIR", ""),
    ("GNUPGHOME", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("KUBECONFIG", ""),
    ("NETRC", ""),
    ("PASSWORD_STORE_DIR", ""),
    ("PGPASSFILE", ""),
];

/// Gives the real paths of the stores that exist, for this environment's user and for the daemon's.
pub fn stores(env: &Env) -> Vec<PathBuf> {
    let homes = [env.get("HOME").map(PathBuf::from), std::env::home_dir()];
    let mut homes: Vec<_> = homes.into_iter().flatten().collect();
    homes.dedup();

    let mut places = vec![PathBuf::from("/run/secrets")];
    let mut add = |base: &Path, names: &[&str]| {
        places.extend(names.iter().map(|name| base.join(name)));
    };
    for home in &homes {
        add(home, IN_HOME);
        add(&home.join(".config"), IN_CONFIG_HOME);
        add(&home.join(".local/share"), IN_DATA_HOME);
    }
    for (variable, names) in [("XDG_CONFIG_HOME", IN_CONFIG_HOME), ("XDG_DATA_HOME", IN_DATA_HOME)]
    {
        if let Some(folder) = env.get(variable) {
            add(Path::new(folder), names);
        }
    }
    for (variable, name) in MOVED_BY {
        let Some(value) = env.get(variable) else { continue };
        // `KUBECONFIG` is a list.
        for path in std::env::split_paths(value) {
            places.push(if name.is_empty() { path } else { path.join(name) });
        }
    }
    for home in &homes {
        places.extend(ssh_keys(home));
    }
    // One look at the whole path is cheaper than resolving each part of it.
    places.retain(|place| place.is_absolute() && place.exists());
    places.iter().filter_map(|place| place.canonicalize().ok()).collect()
}

/// Lists the SSH keys, since they may be links that lead out of `.ssh`.
fn ssh_keys(home: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(home.join(".ssh")) else { return Vec::new() };
    let keys =
        entries.flatten().filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"id_"));
    keys.map(|entry| entry.path()).collect()
}
