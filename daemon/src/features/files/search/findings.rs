//! Puts what the threads of a search find into the order of the paths, and keeps only the first.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What is kept of a search: all its notes, and the first files that together pass its limit.
pub struct Findings<T> {
    limit: usize,
    files: BTreeMap<PathBuf, (T, usize)>,
    /// The matches in `files`.
    kept_matches: usize,
    notes: Vec<(PathBuf, T)>,
    pub rest: Rest,
}

/// What was found after the limit, and only counted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rest {
    pub files: usize,
    pub matches: usize,
}

impl<T> Findings<T> {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            files: BTreeMap::new(),
            kept_matches: 0,
            notes: vec![],
            rest: Rest::default(),
        }
    }

    /// Keeps something that the result speaks of, but that counts as no match.
    pub fn add_note(&mut self, path: PathBuf, item: T) {
        self.notes.push((path, item));
    }

    pub fn add_file(&mut self, path: PathBuf, item: T, matches: usize) {
        self.files.insert(path, (item, matches));
        self.kept_matches += matches;
        while let Some(last) = self.files.last_entry()
            && self.kept_matches - last.get().1 > self.limit
        {
            let (_, matches) = last.remove();
            self.kept_matches -= matches;
            self.rest.files += 1;
            self.rest.matches += matches;
        }
    }

    /// Whether nothing at or under this path can be among the first any more.
    pub fn is_too_late(&self, path: &Path) -> bool {
        self.kept_matches > self.limit
            && self.files.last_key_value().is_some_and(|(last, _)| path > last.as_path())
    }

    pub fn in_order(self) -> impl Iterator<Item = T> {
        let mut all = self.notes;
        all.extend(self.files.into_iter().map(|(path, (item, _))| (path, item)));
        all.sort_by(|(one, _), (other, _)| one.cmp(other));
        all.into_iter().map(|(_, item)| item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_arrival_changes_nothing() {
        let files = [("a/b", 2), ("a/c", 1), ("a.b", 3), ("b", 1), ("c/a", 4)];
        for seed in 0..50 {
            let mut shuffled = files;
            fastrand::Rng::with_seed(seed).shuffle(&mut shuffled);
            let mut findings = Findings::new(3);
            for (path, matches) in shuffled {
                findings.add_file(path.into(), path, matches);
            }
            findings.add_note("a/bb".into(), "note");
            assert_eq!(findings.rest, Rest { files: 2, matches: 5 });
            assert_eq!(["a", "b"].map(|path| findings.is_too_late(path.as_ref())), [false, true]);
            assert_eq!(findings.in_order().collect::<Vec<_>>(), ["a/b", "note", "a/c", "a.b"]);
        }
    }
}
