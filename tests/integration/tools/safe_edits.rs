//! Edits that could lose something, or do other than the model thinks.

use std::fs;
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::*;

const ACL: &str = "system.posix_acl_access";

fn replace(session: &Session, path: &str, pattern: &str, replacement: &str) -> Value {
    let arguments = json!({"path": path, "pattern": pattern, "replacement": replacement});
    finished(session, "replace_in_file", arguments)
}

fn write(session: &Session, path: &str, content: &str) -> String {
    output(session, "write_file", json!({"path": path, "content": content}))
}

/// The kernel's form of `user::rw- user:ME:rw- group::r-- mask::rw- other::---`.
fn acl() -> Vec<u8> {
    let me = nix::unistd::getuid().as_raw();
    let entries: [(u16, u16, u32); 5] =
        [(1, 6, !0), (2, 6, me), (4, 4, !0), (16, 6, !0), (32, 0, !0)];
    let mut bytes = 2u32.to_le_bytes().to_vec();
    for (tag, rights, id) in entries {
        bytes.extend(tag.to_le_bytes());
        bytes.extend(rights.to_le_bytes());
        bytes.extend(id.to_le_bytes());
    }
    bytes
}

fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 100];
    let length = getxattr(path, name, &mut value[..]).ok()?;
    Some(value[..length].to_vec())
}

#[test]
fn acls_and_attributes_survive_an_edit_and_its_undo() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let shared = daemon.write("shared", "one\n");
    let plain = daemon.write("plain", "one\n");
    setxattr(&shared, ACL, &acl(), XattrFlags::empty()).unwrap();
    setxattr(&shared, "user.origin", b"here", XattrFlags::empty()).unwrap();
    setxattr(&daemon.workspace, "system.posix_acl_default", &acl(), XattrFlags::empty()).unwrap();
    let check = |content: &str| {
        assert_eq!([daemon.read("shared"), daemon.read("plain")], [content, content]);
        assert_eq!(attribute(&shared, ACL), Some(acl()));
        assert_eq!(attribute(&shared, "user.origin"), Some(b"here".to_vec()));
        assert_eq!(attribute(&plain, ACL), None);
    };

    let first = replace(&session, "shared", "one", "two");
    replace(&session, "plain", "one", "two");
    check("two\n");

    session.call("session/rewind", json!({"turnId": first["turnId"]}));
    check("one\n");
}

#[test]
fn a_file_is_overwritten_only_once_it_has_been_read() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("file", "one\nmine\n");
    daemon.write("empty", "");

    assert_contains(write(&session, "file", "lost"), "you have not read it");
    // Neither of these shows the file.
    replace(&session, "file", "one", "two");
    output(&session, "read_file", json!({"path": "file", "offset": 9}));
    assert_contains(write(&session, "file", "lost"), "you have not read it");
    assert_eq!(daemon.read("file"), "two\nmine\n");

    output(&session, "read_file", json!({"path": "file"}));
    assert_eq!(write(&session, "file", "new"), "Overwrote file.");
    assert_eq!(write(&session, "empty", "new"), "Overwrote empty.");

    session.command("/clear");
    daemon.model.expect_rebuild();
    assert_contains(write(&session, "file", "lost"), "you have not read it");
}

#[test]
fn an_added_line_stays_in_its_block() {
    let daemon = Daemon::start();
    daemon.write("a.py", "def f():\n    if a:\n        b()\n");

    let result = replace(&daemon.session(), "a.py", "    b()", "    b()\n    e()");

    assert_eq!(daemon.read("a.py"), "def f():\n    if a:\n        b()\n        e()\n");
    assert!(result["output"].text().ends_with("\n4\t        e()"), "{result}");
}

#[test]
fn replacing_all_shows_the_changed_lines() {
    let daemon = Daemon::start();
    daemon.write("a.c", "#if WIN\nint a;\n#elif CYGWIN\n");
    let arguments = json!({"path": "a.c", "pattern": "WIN", "replacement": "DOS", "all": true});

    assert_eq!(
        output(&daemon.session(), "replace_in_file", arguments),
        "Replaced 2 matches, 1 of them within a longer word, in a.c. The changed lines:\n\
         1\t#if DOS\n3\t#elif CYGDOS"
    );
}

#[test]
fn utf_8_is_never_mixed_into_another_encoding() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let file = daemon.write("file", b"H\xF6he\r\nwidth\r\n");
    output(&session, "read_file", json!({"path": "file"}));

    assert_contains(replace(&session, "file", "width", "Länge")["output"].text(), "not UTF-8");
    for content in ["Höhe\nwidth\n", "H\u{fffd}he\nLänge\n", "H\u{fffd}he\r\nlength\r\n"] {
        assert_contains(write(&session, "file", content), "not UTF-8");
    }
    assert_eq!(fs::read(&file).unwrap(), b"H\xF6he\r\nwidth\r\n");

    replace(&session, "file", "width", "length");
    assert_eq!(fs::read(&file).unwrap(), b"H\xF6he\r\nlength\r\n");
}

#[test]
fn a_small_edit_of_a_huge_line_has_a_short_diff() {
    let daemon = Daemon::start();
    // Both versions of the line together are over the 512 KiB of a whole diff.
    let half = "x".repeat(150_000);
    daemon.write("file", format!("{half}A{half}"));

    let result = replace(&daemon.session(), "file", "A", "B");

    assert!(result.to_string().len() < 2000);
    assert_contains(result["diff"].text(), "+[… 149900 bytes …]xx");
    assert_contains(result["diff"].text(), "xBx");
    assert!(daemon.read("file") == format!("{half}B{half}"));
}
