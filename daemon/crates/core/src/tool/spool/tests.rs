//! Excerpts, and the files that hold whole outputs.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::Variables;
use proptest::prelude::*;
use tempfile::TempDir;

use super::{KEPT_BYTES, Spool, cap, line_cap};
use crate::tool::workspace::Workspace;

struct Fixture {
    workspace: Workspace,
    _root: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let real = root.path().canonicalize().unwrap();
        fs::create_dir(real.join("project")).unwrap();
        let workspace = Workspace {
            cwd: real.join("project"),
            env: Variables::from([("HOME".into(), real.display().to_string())]).into(),
            keys: Arc::default(),
            output_cap: 50_000,
            output_dir: real.join("outputs"),
            shell_timeout: Duration::from_secs(120),
            unsaved: Vec::new(),
            jobs: Arc::default(),
            agent: "test".into(),
            has_job_tool: false,
            jobs_end_with_run: false,
            enclosure: Arc::default(),
            temp_dir: real.join("tmp"),
            has_own_tmp: false,
            scratch: cxagent_os::Scratch::new(&real),
            limits: Default::default(),
        };
        Self { workspace, _root: root }
    }
}

/// The seed is fixed, so that a failure repeats.
fn property_config() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

#[test]
fn a_text_that_fits_makes_no_file() {
    let fixture = Fixture::new();
    assert_eq!(cap("one\ntwo".into(), &fixture.workspace, "call"), "one\ntwo");
    assert!(!fixture.workspace.output_dir.exists());
}

#[test]
fn a_cut_keeps_both_ends_counts_the_rest_and_names_the_file() {
    let fixture = Fixture::new();
    let text: String = (0..50_000).map(|number| format!("{number}\n")).collect();
    let result = cap(text.clone(), &fixture.workspace, "call");
    let file = fixture.workspace.output_dir.join("call.txt");
    let (head, rest) = result.split_once('[').unwrap();
    let (note, tail) = rest.split_once("]\n").unwrap();
    assert!(text.starts_with(head) && text.ends_with(tail) && head.len().min(tail.len()) > 24_000);
    let missing = text.len() - head.len() - tail.len();
    let total = text.len();
    let place = format!("The whole output is in {}", file.display());
    assert_eq!(note, format!("{missing} of {total} bytes are not shown. {place}"));
    assert_eq!(fs::read_to_string(file).unwrap(), text);
}

#[test]
fn a_flood_is_bounded_in_memory_and_on_disk() {
    let fixture = Fixture::new();
    let mut spool = Spool::new(&fixture.workspace, "call");
    spool.push("first\n");
    for round in 0..100 {
        spool.push(&"€\n".repeat(50_000));
        assert!(spool.head.len() + spool.tail.len() <= 3 * KEPT_BYTES);
        if round % 9 == 0 {
            spool.save().unwrap();
        }
    }
    spool.push("last\n");
    assert!(spool.excerpt("[end]").ends_with("€\nlast\n[end]"));
    let saved = fs::read_to_string(spool.path()).unwrap();
    let (head, rest) = saved.split_once("\n[").unwrap();
    let (dropped, tail) = rest.split_once(" bytes were dropped here.]\n").unwrap();
    assert!(head.starts_with("first\n€") && tail.ends_with("€\nlast\n"));
    assert!(head.len() + tail.len() <= 2 * KEPT_BYTES);
    assert_eq!(head.len() + dropped.parse::<usize>().unwrap() + tail.len(), 20_000_011);
}

#[test]
fn a_file_that_cannot_be_written_is_not_named() {
    let fixture = Fixture::new();
    fs::write(&fixture.workspace.output_dir, "").unwrap();
    let result = cap("x".repeat(60_000), &fixture.workspace, "call");
    assert!(result.contains("could not be saved") && !result.contains("call.txt"), "{result}");
}

proptest! {
    #![proptest_config(property_config())]

    #[test]
    fn a_result_keeps_to_both_caps(
        runs in prop::collection::vec(("[a€😀\n]{1,3}", 0..900usize), 0..6),
        output_cap in 1000..4000usize,
    ) {
        let fixture = Fixture::new();
        let workspace = Workspace { output_cap, ..fixture.workspace.clone() };
        let text: String = runs.iter().map(|(piece, count)| piece.repeat(*count)).collect();
        let result = cap(text.clone(), &workspace, "call");
        prop_assert!(result.len() <= output_cap);
        prop_assert!(result.lines().all(|line| line.len() <= line_cap(output_cap) + 12));
        prop_assert!(result == text || result.contains("bytes are not shown"));
        prop_assert_eq!(result.chars().next(), text.chars().next());
    }
}
