//! What a read-only command reads.

#[derive(Debug, Default)]
pub struct Reading {
    pub paths: Vec<String>,
    /// Where the command shows the content of files that it doesn't name.
    pub searches: Vec<Search<String>>,
}

/// A folder in which a command shows files without naming them, as `grep -r` and `git diff` do.
#[derive(Debug)]
pub struct Search<Root> {
    pub root: Root,
    pub coverage: Coverage,
}

/// Which files under its root a search reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coverage {
    /// The files that are neither hidden nor ignored.
    Visible,
    All,
    /// All files, and those behind links.
    Linked,
    /// The files that the repository tracks.
    Tracked,
}

impl Reading {
    pub fn of(paths: &[&str]) -> Self {
        Self { paths: paths.iter().map(ToString::to_string).collect(), searches: Vec::new() }
    }
}
