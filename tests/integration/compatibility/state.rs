//! Copies of a state directory, which hold a placeholder for the test's folder.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use rusqlite::Connection;

use crate::support::*;

pub const ROOT: &str = "/cxagent-root";
const DATABASES: [&str; 2] = ["cxagent.db", "history.db"];
const FOLDERS: &str = "folders.json";

pub fn save(daemon: &Daemon, copy: &Path) {
    relocate(&daemon.paths.state_dir, daemon.root.to_str().unwrap(), copy, ROOT);
}

pub fn restore(copy: &Path, daemon: &Daemon) {
    let state = &daemon.paths.state_dir;
    relocate(copy, ROOT, state, daemon.root.to_str().unwrap());

    // Trust is bound to the very folder, so it must be handed to this test's.
    let mut stored: Value = fs::read_to_string(state.join(FOLDERS)).unwrap().parse().unwrap();
    let folder = daemon.workspace.metadata().unwrap();
    let born = folder.created().ok().map(|time| time.duration_since(UNIX_EPOCH).unwrap());
    stored["folders"][daemon.workspace.to_str().unwrap()]["identity"] =
        json!({"inode": folder.ino(), "born": born});
    fs::write(state.join(FOLDERS), stored.to_string()).unwrap();
}

fn relocate(from: &Path, old_root: &str, to: &Path, new_root: &str) {
    fs::create_dir_all(to).unwrap();
    let folders = fs::read_to_string(from.join(FOLDERS)).unwrap();
    fs::write(to.join(FOLDERS), folders.replace(old_root, new_root)).unwrap();
    for name in DATABASES {
        fs::copy(from.join(name), to.join(name)).unwrap();
        let database = Connection::open(to.join(name)).unwrap();
        let updates = "SELECT format('UPDATE %s SET %s = replace(%s, ?1, ?2)', t.name, c.name, c.name)
            FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.type = 'TEXT'";
        let mut updates = database.prepare(updates).unwrap();
        for update in
            updates.query_map([], |row| row.get::<_, String>(0)).unwrap().collect::<Vec<_>>()
        {
            database.execute(&update.unwrap(), [old_root, new_root]).unwrap();
        }
        database.execute_batch("VACUUM").unwrap();
    }
}
