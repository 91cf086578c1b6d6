//! The few paths of a project that need care. They are held in memory, so that no command waits for
//! a walk.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::activity::PathTest;
use crate::entry::{Entry, Kind};
use crate::error::Result;
use crate::store::Tree;
use crate::tracked::GitFiles;

/// The results of this many sets of rules are kept.
const MAX_VIEWS: usize = 16;

/// A session, with its rules about paths.
#[derive(Clone)]
pub struct Viewer {
    pub session: String,
    pub cwd: PathBuf,
    /// Viewers with the same key must give the same answers.
    pub rules_key: String,
    /// Says what the session may not read. No copy of that is made for it.
    pub hides: PathTest,
    /// Says what the session's commands may not write.
    pub protects: PathTest,
    /// This is `None` outside a repository.
    pub git: Option<GitFiles>,
}

/// What stands out in a project. Nothing inside a `.git` is listed. Inside an ignored folder, only
/// what git tracks is listed, and only as hidden or uncopied.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Survey {
    /// The topmost paths that the viewer hides.
    pub hidden: Vec<PathBuf>,
    /// The topmost paths that the viewer protects, apart from the repositories.
    pub protected: Vec<PathBuf>,
    /// All that is named `.git`, at any depth.
    pub repositories: Vec<PathBuf>,
    /// All that is named `HEAD`, which can make git take its folder for a repository.
    pub heads: Vec<PathBuf>,
    /// The files that have no copy, such as large and unreadable ones. It leaves out those that a
    /// command of the viewer's session made, and small ones that the viewer hides.
    pub uncopied: Vec<PathBuf>,
    pub ignored: Vec<IgnoredFolder>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IgnoredFolder {
    pub path: PathBuf,
    /// Whether a command of the viewer's session made it.
    pub is_own: bool,
    /// Whether it was an ordinary folder first, and no session made it.
    pub was_users: bool,
}

/// What is known of all entries together.
#[derive(Default)]
pub struct Summary {
    pub entries: u64,
    pub copied_bytes: u64,
    notable: BTreeMap<PathBuf, Entry>,
    /// The most recently used comes first.
    views: VecDeque<View>,
}

/// The paths that one set of rules picks.
struct View {
    viewer: Viewer,
    hidden: BTreeSet<PathBuf>,
    protected: BTreeSet<PathBuf>,
    /// The hidden paths that are files.
    hidden_files: BTreeSet<PathBuf>,
}

impl Summary {
    pub fn load(tree: &Tree) -> Result<Self> {
        let mut summary = Self::default();
        tree.visit(|path, entry| summary.update(path, None, Some(entry)))?;
        Ok(summary)
    }

    pub fn update(&mut self, path: &Path, old: Option<&Entry>, new: Option<&Entry>) {
        if let Some(old) = old {
            self.entries = self.entries.saturating_sub(1);
            self.copied_bytes = self.copied_bytes.saturating_sub(old.copied_bytes());
            self.notable.remove(path);
        }
        if let Some(new) = new {
            self.entries += 1;
            self.copied_bytes += new.copied_bytes();
            let is_ordinary = new.kind == Kind::Folder || (new.digest.is_some() && !new.is_linked);
            if !is_ordinary || path.ends_with("HEAD") {
                self.notable.insert(path.into(), new.clone());
            }
        }
        for view in &mut self.views {
            view.update(path, new);
        }
    }

    pub fn ignored_folder_around<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is_ignored = |entry: &Entry| entry.kind == Kind::Ignored;
        path.ancestors().filter(|folder| self.notable.get(*folder).is_some_and(is_ignored)).last()
    }

    pub fn is_in_ignored_folder(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| self.ignored_folder_around(folder).is_some())
    }

    /// The files with more than one name.
    pub fn linked(&self) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        self.notable.iter().filter(|(_, entry)| entry.is_linked)
    }

    /// The files that lack a copy though the viewer may read them, or have one though it may not.
    pub fn miscopied(&mut self, tree: &Tree, viewer: &Viewer) -> Result<BTreeSet<PathBuf>> {
        let (view, notable) = self.view(tree, viewer)?;
        let mut uncopied = BTreeSet::new();
        for (path, entry) in notable {
            if entry.kind == Kind::File && entry.digest.is_none() {
                uncopied.insert(path.clone());
            }
        }
        let mut miscopied = &uncopied ^ &view.hidden_files;
        miscopied.retain(|path| !notable.get(path).is_some_and(Entry::is_large));
        Ok(miscopied)
    }

    pub fn survey(&mut self, tree: &Tree, viewer: &Viewer) -> Result<Survey> {
        let (view, notable) = self.view(tree, viewer)?;
        let mut survey = Survey {
            hidden: topmost(&view.hidden),
            protected: topmost(&view.protected),
            ..Survey::default()
        };
        for (path, entry) in notable {
            if path.ends_with("HEAD") {
                survey.heads.push(path.clone());
            }
            let is_own = entry.maker.as_deref() == Some(viewer.session.as_str());
            match entry.kind {
                Kind::Repository => survey.repositories.push(path.clone()),
                Kind::File if entry.digest.is_none() && !is_own => {
                    if entry.is_large() || !view.hidden_files.contains(path) {
                        survey.uncopied.push(path.clone());
                    }
                }
                Kind::Ignored => {
                    let was_users = entry.was_listed && entry.maker.is_none();
                    survey.ignored.push(IgnoredFolder { path: path.clone(), is_own, was_users });
                }
                Kind::File | Kind::Link | Kind::Folder => {}
            }
        }
        // The outermost ignored folder alone decides what a command may do in it.
        survey.ignored.retain(|folder| !self.is_in_ignored_folder(&folder.path));
        survey.protected.retain(|path| !self.is_in_ignored_folder(path));
        survey.heads.retain(|path| !self.is_in_ignored_folder(path));
        Ok(survey)
    }

    /// Finds the viewer's view. The first use of a set of rules goes through all entries.
    fn view(&mut self, tree: &Tree, viewer: &Viewer) -> Result<(&View, &BTreeMap<PathBuf, Entry>)> {
        let known = self.views.iter().position(|view| view.viewer.rules_key == viewer.rules_key);
        let view = match known.and_then(|position| self.views.remove(position)) {
            Some(view) => view,
            None => View::load(tree, viewer)?,
        };
        self.views.truncate(MAX_VIEWS - 1);
        self.views.push_front(view);
        Ok((&self.views[0], &self.notable))
    }
}

impl View {
    fn load(tree: &Tree, viewer: &Viewer) -> Result<Self> {
        let mut view = Self {
            viewer: viewer.clone(),
            hidden: BTreeSet::new(),
            protected: BTreeSet::new(),
            hidden_files: BTreeSet::new(),
        };
        tree.visit(|path, entry| view.update(path, Some(entry)))?;
        Ok(view)
    }

    fn update(&mut self, path: &Path, entry: Option<&Entry>) {
        self.hidden.remove(path);
        self.hidden_files.remove(path);
        self.protected.remove(path);
        let Some(entry) = entry else { return };
        if (self.viewer.hides)(path) {
            self.hidden.insert(path.into());
            if entry.kind == Kind::File {
                self.hidden_files.insert(path.into());
            }
        }
        if entry.kind != Kind::Repository && (self.viewer.protects)(path) {
            self.protected.insert(path.into());
        }
    }
}

fn topmost(paths: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let mut tops: Vec<PathBuf> = Vec::new();
    for path in paths {
        if !tops.last().is_some_and(|top| path.starts_with(top)) {
            tops.push(path.clone());
        }
    }
    tops
}
