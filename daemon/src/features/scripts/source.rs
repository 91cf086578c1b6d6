//! Reads a script's files once. What is digested, shown and run is always this one copy.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cxagent_core::config::DecodedText;
use ignore::WalkBuilder;
use sha2::{Digest, Sha256};

use crate::features::files::file;

pub const PLUGIN_MAIN: &str = "init.lua";
/// This limit is for all files of one script together.
const MAX_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The text of each file by its name, which for a plugin is the path in its folder.
    pub files: BTreeMap<String, String>,
    hash: Sha256,
    total_bytes: usize,
}

impl Source {
    pub fn from_text(name: &str, text: &str) -> Self {
        let mut source = Self::default();
        source.add(name, DecodedText::new(text.as_bytes().to_vec()));
        source
    }

    pub fn from_texts(files: &BTreeMap<String, String>) -> Self {
        let mut source = Self::default();
        for (name, text) in files {
            source.add(name, DecodedText::new(text.as_bytes().to_vec()));
        }
        source
    }

    pub fn read_file(path: &Path) -> Result<Self> {
        let mut source = Self::default();
        source.add_file(path.file_name().unwrap_or_default().as_ref(), path)?;
        Ok(source)
    }

    /// Reads all Lua files in a folder.
    pub fn read_plugin(folder: &Path) -> Result<Self> {
        let main = folder.with_extension("").join(PLUGIN_MAIN);
        ensure!(folder.is_dir(), "a plugin is a folder; move this file to {}", main.display());
        let mut source = Self::default();
        let mut walk = WalkBuilder::new(folder);
        walk.standard_filters(false).hidden(true).sort_by_file_path(Path::cmp);
        for (count, entry) in walk.build().enumerate() {
            let shown = folder.display();
            ensure!(count <= MAX_ENTRIES, "{shown} has over {MAX_ENTRIES} files; move some away");
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "lua") {
                let is_inside = path.canonicalize()?.starts_with(folder.canonicalize()?);
                ensure!(is_inside, "{} links out of its plugin; copy it in", path.display());
                source.add_file(path.strip_prefix(folder)?, &path)?;
            }
        }
        ensure!(source.files.contains_key(PLUGIN_MAIN), "{} lacks {PLUGIN_MAIN}", folder.display());
        Ok(source)
    }

    pub fn digest(&self) -> String {
        format!("{:x}", self.hash.clone().finalize())
    }

    fn add_file(&mut self, name: &Path, path: &Path) -> Result<()> {
        let content = path
            .canonicalize()
            .and_then(|real| DecodedText::read(file::open(&real)?, MAX_BYTES + 1))
            .with_context(|| format!("can't read {}", path.display()))?;
        self.add(&name.to_string_lossy(), content);
        ensure!(self.total_bytes <= MAX_BYTES, "{} takes the script over 1 MiB", path.display());
        Ok(())
    }

    fn add(&mut self, name: &str, DecodedText { text, bytes, .. }: DecodedText) {
        self.total_bytes += bytes.len();
        self.hash.update(format!("{name}\0{}\0", bytes.len()));
        self.hash.update(bytes);
        self.files.insert(name.into(), text.replace("\r\n", "\n"));
    }
}
