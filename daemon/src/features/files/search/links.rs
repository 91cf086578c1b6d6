//! The links that a search did not follow, for the note that ends its result.

use ignore::DirEntry;

use crate::features::files::target::Target;

const MAX_NAMED: usize = 5;

#[derive(Default)]
pub struct Links {
    /// What these lead to was not searched.
    outward: Vec<String>,
    /// These lead to a place that the search covers under its real name.
    inward: Vec<String>,
}

impl Links {
    /// A dangling link hides nothing, and is not noted.
    pub fn note(&mut self, link: &DirEntry, root: &Target) {
        let Ok(real) = link.path().canonicalize() else { return };
        let names = if real.starts_with(&root.real) { &mut self.inward } else { &mut self.outward };
        if names.len() <= MAX_NAMED {
            names.push(format!("{:.200}", root.show(link.path()).to_string()));
        }
    }

    /// Inward links are named only if nothing was found, as a glob may have meant their names.
    pub fn remark(&self, is_fruitless: bool) -> Option<String> {
        let mut names = self.outward.clone();
        if is_fruitless {
            names.extend_from_slice(&self.inward);
        }
        if names.is_empty() {
            return None;
        }
        let more = if names.len() > MAX_NAMED { " and more" } else { "" };
        names.truncate(MAX_NAMED);
        Some(format!(
            "[Links not followed: {}{more}. To search one, give it as path.]",
            names.join(", ")
        ))
    }
}

pub fn leads_to_folder(entry: &DirEntry) -> bool {
    entry.path_is_symlink() && entry.path().is_dir()
}
