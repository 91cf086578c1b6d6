//! Stored trust and rules, on folders that each test makes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use cxagent_protocol::Effect;
use tempfile::TempDir;

use super::Folders;
use crate::rule::Rule;

/// The store, and the folder `project` with `project/sub`, beside `project-2`.
fn store() -> (Folders, PathBuf, TempDir) {
    let root = tempfile::tempdir().unwrap();
    for folder in ["project/sub", "project-2"] {
        fs::create_dir_all(root.path().join(folder)).unwrap();
    }
    (Folders::new(root.path()), root.path().join("project"), root)
}

fn rule(text: &str) -> Rule {
    text.parse().unwrap()
}

fn texts(rules: &[Rule]) -> Vec<String> {
    rules.iter().map(Rule::to_string).collect()
}

#[test]
fn an_edit_of_the_file_counts_at_once_even_if_its_size_stays() {
    let (folders, project, root) = store();
    let file = root.path().join("folders.json");
    let denied = || texts(&folders.lookup(&project).unwrap().deny);
    folders.add(&project, Effect::Deny, &rule("grep")).unwrap();
    assert_eq!(denied(), ["grep"]);

    fs::write(&file, fs::read_to_string(&file).unwrap().replace("\"grep", "\"glob")).unwrap();
    assert_eq!(denied(), ["glob"]);
    fs::remove_file(&file).unwrap();
    assert!(denied().is_empty());
}

#[test]
fn the_nearest_decision_on_trust_counts() {
    let (folders, project, root) = store();
    let trusted = |path: &str| folders.lookup(&root.path().join(path)).unwrap().trusted;
    folders.trust(&project, true).unwrap();
    let others = ["project/sub", "project-2", ""];
    assert_eq!(others.map(trusted), [Some(true), None, None]);

    folders.trust(&project.join("sub"), false).unwrap();
    assert_eq!(["project", "project/sub"].map(trusted), [Some(true), Some(false)]);
}

#[test]
fn rules_cover_subfolders_and_are_stored_once() {
    let (folders, project, root) = store();
    let sub = project.join("sub");
    let make = rule("run_shell(make *)");
    folders.add(&project, Effect::Allow, &make).unwrap();
    folders.add(&project, Effect::Allow, &make).unwrap();
    folders.add(&sub, Effect::Deny, &rule("read_file(.env)")).unwrap();

    let stored = Folders::new(root.path()).lookup(&sub).unwrap();
    assert_eq!(texts(&stored.allow), ["run_shell(make *)"]);
    assert_eq!(stored.allow[0].folder(), Some(project.as_path()));
    assert_eq!(texts(&stored.deny), ["read_file(.env)"]);
    assert!(folders.lookup(&project).unwrap().deny.is_empty());
    assert_eq!(folders.file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    assert!(!folders.remove(&sub, &[Effect::Deny], &make).unwrap());
    assert!(folders.remove(&sub, &[Effect::Allow], &make).unwrap());
    assert!(folders.all().unwrap().allow.is_empty());
}

#[test]
fn a_folder_that_is_made_again_has_lost_its_trust_and_allow_rules() {
    let (folders, project, root) = store();
    folders.trust(&project, true).unwrap();
    folders.add(&project, Effect::Allow, &rule("run_shell")).unwrap();
    fs::rename(&project, root.path().join("old")).unwrap();
    fs::create_dir(&project).unwrap();
    assert_eq!(folders.lookup(&project).unwrap().trusted, None);

    folders.trust(&project, true).unwrap();
    assert!(folders.lookup(&project).unwrap().allow.is_empty());
}

#[test]
fn what_restricts_outlasts_the_folder() {
    let (folders, project, root) = store();
    let sub = project.join("sub");
    let worktree = root.path().join("project-2");
    folders.trust(&project, true).unwrap();
    folders.trust(&sub, false).unwrap();
    folders.add(&sub, Effect::Deny, &rule("web_fetch")).unwrap();
    folders.add(&project, Effect::Deny, &rule("read_file(notes)")).unwrap();
    folders.link_worktree(&worktree, &project).unwrap();
    for folder in [&sub, &worktree] {
        fs::rename(folder, folder.with_extension("old")).unwrap();
        fs::create_dir(folder).unwrap();
    }

    for _ in ["before the entries are written again", "and after"] {
        let stored = folders.lookup(&sub).unwrap();
        assert_eq!(stored.trusted, Some(false));
        assert_eq!(texts(&stored.deny), ["read_file(notes)", "web_fetch"]);
        let stored = folders.lookup(&worktree).unwrap();
        assert_eq!(stored.trusted, None);
        assert!(stored.deny.iter().any(|rule| rule.folder() == Some(worktree.as_path())));
        for folder in [&sub, &worktree] {
            folders.add(folder, Effect::Allow, &rule("grep")).unwrap();
        }
    }
}

#[test]
fn an_unreadable_store_is_an_error_and_is_left_alone() {
    let (folders, project, _root) = store();
    for (content, hint) in [
        ("", "repair"),
        ("{\"version\": 1, \"folders\": {", "repair"),
        ("{\"version\": 1, \"folders\": []}", "repair"),
        ("{\"version\": 2, \"folders\": []}", "newer cxagent"),
    ] {
        fs::write(&folders.file, content).unwrap();
        let error = folders.lookup(&project).unwrap_err().to_string();
        assert!(error.contains(hint) && error.contains("folders.json"), "{error}");
        assert!(folders.trust(&project, true).is_err());
        assert_eq!(fs::read_to_string(&folders.file).unwrap(), content);
    }
}

#[test]
fn changes_at_the_same_time_are_all_kept() {
    let (folders, project, _root) = store();
    let add = |index| folders.add(&project, Effect::Deny, &rule(&format!("tool_{index}"))).unwrap();
    std::thread::scope(|scope| {
        for index in 0..8 {
            scope.spawn(move || add(index));
        }
    });
    assert_eq!(folders.lookup(&project).unwrap().deny.len(), 8);
}
