//! The links that a search did not follow, for the note that ends its result.

use ignore::DirEntry;

use crate::features::files::target::Target;

const MAX_NAMED_LINKS: usize = 5;

#[derive(Default)]
pub struct Links {
    /// These links lead out of the searched folder, so what they lead to was not searched.
    outward: Vec<String>,
    /// These links lead to a place that the search covers under its real name.
    inward: Vec<String>,
}

impl Links {
    /// A dangling link hides nothing, and is left out.
    pub fn add(&mut self, link: &DirEntry, root: &Target) {
        let Ok(real) = link.path().canonicalize() else { return };
        let names = if real.starts_with(&root.real) { &mut self.inward } else { &mut self.outward };
        if names.len() <= MAX_NAMED_LINKS {
            names.push(format!("{:.200}", root.show(link.path()).to_string()));
        }
    }

    /// Inward links are named only if nothing was found, as a glob may have meant their names.
    pub fn note(&self, found_nothing: bool) -> Option<String> {
        let mut names = self.outward.clone();
        if found_nothing {
            names.extend_from_slice(&self.inward);
        }
        if names.is_empty() {
            return None;
        }
        let more = if names.len() > MAX_NAMED_LINKS { " and more" } else { "" };
        names.truncate(MAX_NAMED_LINKS);
        Some(format!(
            "[Links not followed: {}{more}. To search one, give it as path.]",
            names.join(", ")
        ))
    }
}

pub fn leads_to_folder(entry: &DirEntry) -> bool {
    entry.path_is_symlink() && entry.path().is_dir()
}
