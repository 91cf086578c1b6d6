//! Loads the CA certificates to trust.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// A fault counts only if no certificate at all is found.
#[derive(Default)]
struct Found {
    certificates: Vec<CertificateDer<'static>>,
    first_fault: Option<String>,
}

pub fn of_system() -> Result<Vec<CertificateDer<'static>>> {
    let loaded = rustls_native_certs::load_native_certs();
    let first_fault = loaded.errors.first().map(ToString::to_string);
    Found { certificates: loaded.certs, first_fault }.require("the system has")
}

pub fn at(file: Option<&Path>, folders: &[PathBuf]) -> Result<Vec<CertificateDer<'static>>> {
    let mut found = Found::default();
    if let Some(file) = file {
        found.add_file(file);
    }
    for folder in folders {
        found.add_folder(folder);
    }
    // A folder has most certificates under several names.
    found.certificates.sort_unstable_by(|a, b| a[..].cmp(&b[..]));
    found.certificates.dedup();
    found.require("SSL_CERT_FILE and SSL_CERT_DIR give")
}

impl Found {
    fn add_folder(&mut self, folder: &Path) {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) => return self.note(folder, error),
        };
        for entry in entries {
            match entry {
                Ok(entry) if entry.path().is_file() => self.add_file(&entry.path()),
                Ok(_) => {}
                Err(error) => self.note(folder, error),
            }
        }
    }

    fn add_file(&mut self, path: &Path) {
        let bytes = match fs::read(path) {
            Ok(bytes) => bytes,
            Err(error) => return self.note(path, error),
        };
        // In a bundle that `cat` made, each part may start with a byte order mark.
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace('\u{feff}', "");
        for certificate in CertificateDer::pem_reader_iter(text.as_bytes()) {
            match certificate {
                Ok(certificate) => self.certificates.push(certificate),
                Err(error) => self.note(path, error),
            }
        }
    }

    fn note(&mut self, path: &Path, fault: impl Display) {
        self.first_fault.get_or_insert_with(|| format!("can't read {}: {fault}", path.display()));
    }

    fn require(self, source: &str) -> Result<Vec<CertificateDer<'static>>> {
        if self.certificates.is_empty() {
            let cause = self.first_fault.map(|fault| format!(": {fault}")).unwrap_or_default();
            bail!("{source} no certificate{cause}");
        }
        Ok(self.certificates)
    }
}
