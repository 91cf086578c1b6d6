//! What each release promised still holds. Its folder under `releases/` never changes.
//!
//! A release adds its own with `cargo test --test integration record_this_version -- --ignored`.

mod format_2;
mod older_daemon;
mod scenario;
mod state;
mod surface;
mod transcript;

use std::fs;
use std::path::{Path, PathBuf};

use self::transcript::Transcript;
use crate::support::*;

const RELEASES: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/compatibility/releases");

fn releases() -> Vec<PathBuf> {
    let all: Vec<_> = fs::read_dir(RELEASES).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!all.is_empty());
    all
}

#[test]
fn every_released_name_is_still_there() {
    let present = surface::of(&scenario::daemon().started());
    for release in releases() {
        let released = fs::read_to_string(release.join("surface.txt")).unwrap();
        let lost: Vec<_> = released.lines().filter(|line| !present.contains(*line)).collect();
        assert!(lost.is_empty(), "{} had these: {lost:#?}", release.display());
    }
}

#[test]
fn the_sample_config_of_every_release_still_loads() {
    for release in releases() {
        let daemon = Daemon::prepare();
        fs::copy(release.join("config.json"), daemon.paths.config_file()).unwrap();

        let report = daemon.started().call("config/get", json!({}));

        assert_has(&report, json!({"exists": true, "errors": [], "warnings": []}));
    }
}

#[test]
fn the_calls_of_every_release_get_the_same_answers() {
    for release in releases() {
        Transcript::replay(&scenario::daemon().started(), &release.join("calls.jsonl"));
    }
}

#[test]
fn what_every_release_stored_opens_whole_and_can_be_worked_on() {
    for release in releases() {
        let daemon = scenario::daemon();
        state::restore(&release.join("state"), &daemon);
        scenario::leave_files(&daemon);
        daemon.launch();

        Transcript::replay_exactly(&daemon, &release.join("stored.jsonl"));
        scenario::work_on(&daemon);
    }
}

#[test]
#[ignore = "it writes the files that later versions are held to"]
fn record_this_version() {
    let release = Path::new(RELEASES).join(env!("CARGO_PKG_VERSION"));
    fs::create_dir(&release).expect("a released version is never recorded again");

    fs::write(release.join("config.json"), include_str!("../../../config.sample.json")).unwrap();
    let names = surface::of(&scenario::daemon().started());
    let lines: String = names.iter().map(|name| format!("{name}\n")).collect();
    fs::write(release.join("surface.txt"), lines).unwrap();
    let daemon = scenario::daemon().started();
    Transcript::record(&daemon, &release.join("calls.jsonl"), scenario::use_the_daemon);
    daemon.restart();
    Transcript::record(&daemon, &release.join("stored.jsonl"), scenario::read_what_is_stored);
    daemon.stop();
    state::save(&daemon, &release.join("state"));
}
