use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::*;

/// A project and a tracker. Files named `secret` are hidden.
struct Bench {
    folder: TempDir,
    root: PathBuf,
    tracker: Arc<Tracker>,
    limits: Limits,
    since: SystemTime,
}

impl Bench {
    fn new(setup: &str) -> Self {
        Self::with_limits(setup, Limits::default())
    }

    fn with_limits(setup: &str, limits: Limits) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let tracker = Tracker::new(folder.path().join("copies"), Vec::new(), limits);
        let bench = Self { folder, root, tracker, limits, since: SystemTime::UNIX_EPOCH };
        bench.sh(setup);
        bench
    }

    fn sh(&self, script: &str) {
        let status = Command::new("sh").args(["-ec", script]).current_dir(&self.root).status();
        assert!(status.unwrap().success(), "{script}");
    }

    fn viewer(&self, session: &str) -> Viewer {
        Viewer {
            session: session.into(),
            cwd: self.root.clone(),
            rules_key: String::new(),
            hides: Arc::new(|path| path.ends_with("secret")),
            protects: Arc::new(|path| path.iter().any(|name| name == ".vscode")),
            git: None,
        }
    }

    fn project_at(&self, root: &Path, session: &str) -> Arc<Project> {
        let place = Place { root: root.into(), family: self.root.clone() };
        self.tracker.project(&place, session).unwrap()
    }

    fn begin_at(&self, root: &Path, viewer: &Viewer) -> Result<Mark, Error> {
        let author = Author { session: viewer.session.clone(), run_id: None, since: self.since };
        self.tracker.begin(self.project_at(root, &viewer.session), author, viewer, &false.into())
    }

    fn begin(&self, session: &str) -> Mark {
        self.begin_at(&self.root, &self.viewer(session)).unwrap()
    }

    /// Runs a script as a command of the session `a`, and describes what it changed.
    fn run(&self, script: &str) -> String {
        let mark = self.begin("a");
        self.sh(script);
        mark.update().unwrap();
        self.take("a")
    }

    /// Empties a journal, and describes it as `path before>after`, with `?` if that is uncertain.
    fn take(&self, session: &str) -> String {
        let project = self.project_at(&self.root, session);
        let rows = project.journal(session, u32::MAX).unwrap();
        let side = |entry: &Option<Entry>| match entry {
            None => String::new(),
            Some(Entry { digest: Some(digest), kind, mode, .. }) => {
                let content = String::from_utf8(project.content(digest).unwrap()).unwrap();
                let sign = match kind {
                    Kind::Link => "@",
                    _ if mode & 0o100 != 0 => "*",
                    _ => "",
                };
                format!("{sign}{}", content.trim())
            }
            Some(entry) => format!("{:?}", entry.kind),
        };
        let mut lines = Vec::new();
        for Journaled { change, .. } in &rows {
            let path = change.path.strip_prefix(&self.root).unwrap().display();
            let doubt = if change.is_uncertain { "?" } else { "" };
            lines.push(format!("{path} {}>{}{doubt}", side(&change.before), side(&change.after)));
        }
        project.acknowledge(&rows).unwrap();
        lines.sort();
        lines.join(", ")
    }

    /// Leaves the mark in the store, as a crash does, and starts another tracker.
    fn crash(&mut self, mark: Mark) {
        let copies = self.folder.path().join("copies");
        self.sh("cp -a ../copies ../kept");
        drop(mark);
        self.tracker = Tracker::new(copies, Vec::new(), self.limits);
        self.sh("rm -r ../copies; mv ../kept ../copies");
    }

    fn has_stored(&self, text: &str) -> bool {
        let mut search = Command::new("grep");
        search.args(["-rqF", text]).arg(self.folder.path().join("copies"));
        search.status().unwrap().success()
    }
}

#[test]
fn each_kind_of_change_is_found_with_its_old_content() {
    let tree = "echo 1 >a; mkdir d; echo 2 >d/b";
    let ignoring =
        "mkdir -p .git/refs out; echo 1 >out/x; echo 2 >x.log; echo 'out/\n*.log' >.gitignore";
    for (setup, script, expected) in [
        (tree, "touch a d; cat a >c; rm c", ""),
        (tree, "cp -p a r; echo 3 >a; touch -r r a; rm r", "a 1>3"),
        (tree, "sed -i s/2/3/ d/b", "d/b 2>3"),
        (tree, "chmod +x a", "a 1>*1"),
        (tree, "chmod 700 d", "d Folder>Folder"),
        (tree, "mv d e", "d Folder>, d/b 2>, e >Folder, e/b >2"),
        (tree, "mkdir -p e/f", "e >Folder, e/f >Folder"),
        (tree, "rm -r d; ln -s /etc d", "d Folder>@/etc, d/b 2>"),
        (tree, "rm a; mkdir a; echo 3 >a/c", "a 1>Folder, a/c >3"),
        (tree, "rm -r d; mkdir d; echo 3 >d/c", "d/b 2>, d/c >3"),
        (tree, "rm a; mkfifo a", "a 1>"),
        (tree, "echo 3 >公共.cpp; echo 4 >$(printf '\\377')", "公共.cpp >3, \u{fffd} >4"),
        (tree, "ln d/b c; echo 3 >c", "c >3, d/b 2>3"),
        ("echo 1 >a; ln a ../other", "echo 2 >../other", "a 1>2"),
        (tree, "mkdir -p d/.git/x; echo 3 >d/c", "d/.git >Repository, d/c >3"),
        (tree, "mkdir -p node_modules/x", "node_modules >Ignored"),
        ("mkdir .git", "mkdir node_modules", "node_modules >Ignored"),
        ("mkdir .git; touch .git/HEAD", "mkdir node_modules", "node_modules >Folder"),
        (ignoring, "echo 3 >out/x; echo 3 >x.log; echo 3 >.git/HEAD", "x.log 2>3"),
        (ignoring, "rm -r out", "out Ignored>"),
        (ignoring, ": >.gitignore", ".gitignore out/\n*.log>"),
        (tree, "echo d >.gitignore; echo 3 >d/b", ".gitignore >d, d/b 2>3"),
        (tree, "mkfifo .gitignore; mkdir e", "e >Folder"),
        ("echo 1 >secret", "echo 22 >secret", "secret File>File"),
        ("truncate -s 5G big", "echo 1 >>big", "big File>File"),
    ] {
        assert_eq!(Bench::new(setup).run(script), expected, "{script}");
    }
}

#[test]
fn new_ignore_rules_hold_from_the_next_command_and_change_nothing_themselves() {
    let bench = Bench::new("mkdir d e; echo 1 >d/a; echo 1 >e/a; echo d >.gitignore");
    assert_eq!(bench.run("echo e >.gitignore"), ".gitignore d>e");
    let job = bench.begin("b");
    assert_eq!(bench.run("echo 2 >d/a; echo 2 >e/a"), "d/a 1>2?");
    drop(job);
    assert_eq!(bench.take("b"), "d/a 1>2?");
}

#[test]
fn a_moved_folder_is_still_watched_and_an_overflow_loses_nothing() {
    let bench = Bench::new("mkdir -p d/e; echo 1 >d/e/a");
    bench.run("mv d f");
    assert_eq!(bench.run("echo 2 >f/e/a"), "f/e/a 1>2");

    let mark = bench.begin("a");
    let queue = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    for _ in 0..queue.trim().parse::<u32>().unwrap() / 2 {
        fs::write(bench.root.join("noise"), "").unwrap();
        fs::remove_file(bench.root.join("noise")).unwrap();
    }
    bench.sh("echo 3 >f/e/a");
    mark.update().unwrap();
    assert_eq!(bench.take("a"), "f/e/a 2>3");
}

#[test]
fn a_change_is_certain_only_while_one_sessions_commands_run() {
    let bench = Bench::new("echo 0 >a");
    bench.run("true");
    bench.sh("echo 1 >a");
    let first = bench.begin("a");
    assert_eq!(bench.run("echo 2 >a"), "a 1>2");

    bench.sh("echo 3 >a");
    let rival = bench.begin("b");
    bench.sh("echo 4 >a");
    rival.update().unwrap();
    drop(rival);
    assert_eq!(bench.take("a"), "a 2>3, a 3>4?");
    assert_eq!(bench.take("b"), "a 3>4?");

    first.become_job().unwrap();
    bench.sh("echo 5 >a");
    assert_eq!(bench.run("echo 6 >a"), "a 4>5?, a 5>6");
}

#[test]
fn a_long_log_that_a_job_keeps_writing_is_not_copied_for_each_command() {
    let bench = Bench::new("truncate -s 2M log");
    let job = bench.begin("a");
    job.become_job().unwrap();
    for _ in 0..5 {
        bench.sh("echo line >>log");
        job.update().unwrap();
    }
    let rows = bench.project_at(&bench.root, "a").journal("a", 10).unwrap();
    let is_copied = |row: &Journaled| row.change.after.as_ref().unwrap().digest.is_some();
    assert_eq!(Vec::from_iter(rows.iter().map(is_copied)), [true, true, true, false, false]);
}

#[test]
fn what_others_change_during_the_first_copy_is_not_the_commands() {
    let bench = Bench::new("echo 1 >a; echo 1 >z");
    let file = bench.root.join("a");
    let is_done = std::sync::atomic::AtomicBool::new(false);
    // The rules are asked about `z` after `a` has been read.
    let hides: PathTest = Arc::new(move |path| {
        if path.ends_with("z") && !is_done.swap(true, std::sync::atomic::Ordering::Relaxed) {
            fs::write(&file, "2").unwrap();
            std::thread::sleep(Duration::from_millis(20));
        }
        false
    });
    let mark = bench.begin_at(&bench.root, &Viewer { hides, ..bench.viewer("a") }).unwrap();
    bench.sh("echo 3 >a");
    mark.update().unwrap();
    assert_eq!(bench.take("a"), "a 2>3");
}

#[test]
fn a_claimed_path_is_nobodys_change() {
    let bench = Bench::new("echo 1 >a");
    let mark = bench.begin("a");
    bench.sh("echo 2 >a");
    let claim = bench.tracker.claim([bench.root.join("a"), bench.root.join("d/e/b")].into());
    bench.sh("echo 3 >a; mkdir -p d/e; echo 1 >d/e/b");
    drop(claim);
    bench.sh("echo 4 >a");
    mark.update().unwrap();
    assert_eq!(bench.take("a"), "a 1>2, a 3>4");
}

#[test]
fn a_command_in_a_nested_project_is_a_rival_only_there() {
    let bench = Bench::new("mkdir inner");
    let outer = bench.begin("a");
    let inner = bench.begin_at(&bench.root.join("inner"), &bench.viewer("b")).unwrap();
    bench.sh("echo 1 >a; echo 1 >inner/b");
    inner.update().unwrap();
    drop(inner);
    bench.sh("echo 1 >inner/c");
    outer.update().unwrap();
    assert_eq!(bench.take("a"), "a >1, inner/b >1?, inner/c >1");
}

#[test]
fn the_only_copy_of_an_older_file_is_not_taken_for_the_commands_work() {
    let mut bench = Bench::new("mkdir out; echo 1 >out/a; echo 2 >b; echo out >.gitignore");
    bench.since = SystemTime::now() + Duration::from_secs(1);
    assert_eq!(bench.run("mv out/a a; mv b c"), "a >1?, b 2>, c >2");
}

#[test]
fn a_restart_finishes_the_mark() {
    let mut bench = Bench::new("echo 1 >a; echo 1 >b");
    let mark = bench.begin("a");
    bench.sh("echo 2 >a");
    mark.update().unwrap();
    bench.sh("rm b");
    bench.crash(mark);

    let recovered = bench.tracker.recover(|_| Arc::new(|_| false));
    assert_eq!(Vec::from_iter(&recovered[0].owed), ["a"]);
    assert_eq!(bench.take("a"), "a 1>2, b 1>");
    assert!(bench.tracker.recover(|_| Arc::new(|_| false)).is_empty());
}

#[test]
fn a_file_is_copied_only_for_a_session_that_may_read_it() {
    let bench = Bench::new("echo hunter2 >secret");
    bench.run("echo swordfish >secret");
    assert!(!bench.has_stored("hunter2") && !bench.has_stored("swordfish"));

    let viewer =
        Viewer { rules_key: "all".into(), hides: Arc::new(|_| false), ..bench.viewer("b") };
    let mark = bench.begin_at(&bench.root, &viewer).unwrap();
    assert!(bench.has_stored("swordfish"));
    bench.sh("rm secret");
    mark.update().unwrap();
    assert_eq!(bench.take("b"), "secret swordfish>");
}

#[test]
fn the_survey_follows_the_tree() {
    let bench =
        Bench::new("mkdir -p .git old d/.vscode; truncate -s 11M big; echo 'old\nnew' >.gitignore");
    bench.run("mkdir new; touch d/secret d/.git d/HEAD d/.vscode/x; truncate -s 11M built");
    let path = |name: &str| bench.root.join(name);
    let survey =
        |session| bench.project_at(&bench.root, session).survey(&bench.viewer(session)).unwrap();
    let ignored = |name, is_own| IgnoredFolder { path: path(name), is_own, was_users: false };
    let expected = Survey {
        hidden: vec![path("d/secret")],
        protected: vec![path("d/.vscode")],
        repositories: vec![path(".git"), path("d/.git")],
        heads: vec![path("d/HEAD")],
        uncopied: vec![path("big")],
        ignored: vec![ignored("new", true), ignored("old", false)],
    };
    assert_eq!(survey("a"), expected);
    assert_eq!(survey("b").uncopied, [path("big"), path("built")]);

    bench.sh("rm -r d big new old .git");
    assert_eq!(survey("a"), Survey::default());
}

#[test]
fn a_project_past_a_limit_is_refused_before_it_is_copied() {
    let limits = Limits { paths: 5, mebibytes: 1 };
    for (setup, cause) in [("touch d/1 d/2 d/3 d/4", "5 files"), ("truncate -s 2M d/a", "1 MiB")] {
        let bench = Bench::with_limits(&format!("mkdir d; echo needle >a; {setup}"), limits);
        let error = bench.begin_at(&bench.root, &bench.viewer("a")).err().unwrap().to_string();
        assert!(error.contains(cause) && !bench.has_stored("needle"), "{error}");

        bench.sh("echo d >.gitignore");
        let mark = bench.begin("a");
        bench.sh("rm a; mkdir e; touch e/1 e/2 e/3 e/4");
        assert!(mark.update().is_err());
        assert_eq!(bench.take("a"), "a needle>");
    }
}

#[test]
fn a_project_that_cannot_be_scanned_is_an_error_and_not_an_empty_tree() {
    let bench = Bench::new("echo 1 >a");
    let mark = bench.begin("a");
    bench.sh("mv ../project ../away");
    assert!(matches!(mark.update(), Err(Error::Unreadable { .. })));
    assert_eq!(bench.take("a"), "");
}

#[test]
fn copies_go_with_the_last_session_and_a_damaged_store_is_replaced() {
    let mut bench = Bench::new("echo 1 >a");
    drop([bench.begin("a"), bench.begin("b")]);
    let copies = bench.folder.path().join("copies");
    bench.tracker.remove_unused(|session| session == "b");
    assert_eq!(fs::read_dir(&copies).unwrap().count(), 1);
    bench.tracker.remove_unused(|_| false);
    assert_eq!(fs::read_dir(&copies).unwrap().count(), 0);

    let mark = bench.begin("a");
    bench.crash(mark);
    bench.sh("for file in ../copies/*/*; do seq 5000 >$file; done");
    assert_eq!(bench.run("echo 2 >a"), "a 1>2");
}

/// Each path's mode, and the content of a file or the target of a link.
type Picture = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn picture(folder: &Path) -> Picture {
    let mut all = Picture::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let mode = path.symlink_metadata().unwrap().permissions().mode() & 0o7777;
        let content = match fs::read_link(&path) {
            Ok(target) => target.into_os_string().into_vec(),
            Err(_) if path.is_dir() => {
                all.extend(picture(&path));
                Vec::new()
            }
            Err(_) => fs::read(&path).unwrap(),
        };
        all.insert(path, (mode, content));
    }
    all
}

#[test]
fn the_journal_leads_from_any_tree_to_the_next() {
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let bench = Bench::new("true");
        let mut known = Picture::new();
        for _ in 0..30 {
            let mark = bench.begin("a");
            for _ in 0..random.usize(1..8) {
                let mut name = || {
                    (0..random.usize(1..4))
                        .map(|_| ["a", "b", "c"][random.usize(..3)])
                        .collect::<PathBuf>()
                };
                let (path, other) = (bench.root.join(name()), bench.root.join(name()));
                // Many of these fail, which is as good as any other step.
                _ = match random.u8(..8) {
                    0 | 1 => fs::write(path, random.u8(..).to_string()),
                    2 | 3 => fs::create_dir_all(path),
                    4 => fs::rename(path, other),
                    5 => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(path)),
                    6 => std::os::unix::fs::symlink(other, path),
                    _ => fs::set_permissions(
                        path,
                        fs::Permissions::from_mode(0o700 | random.u32(..64)),
                    ),
                };
            }
            mark.update().unwrap();
            let project = bench.project_at(&bench.root, "a");
            let side = |entry: &Entry| {
                let content = entry.digest.as_ref().map(|digest| project.content(digest).unwrap());
                (entry.mode, content.unwrap_or_default())
            };
            let rows = project.journal("a", u32::MAX).unwrap();
            for Journaled { change, .. } in &rows {
                assert_eq!(
                    known.remove(&change.path),
                    change.before.as_ref().map(side),
                    "seed {seed}"
                );
                known.extend(change.after.as_ref().map(|after| (change.path.clone(), side(after))));
            }
            project.acknowledge(&rows).unwrap();
            assert_eq!(known, picture(&bench.root), "seed {seed}");
        }
    }
}
