//! The files that an editor must not attach by itself.

use super::*;

#[test]
fn secret_and_denied_files_are_withheld_also_through_a_link() {
    let daemon = Daemon::start_with(json!({"permissions": {"deny": ["read_file(private/**)"]}}));
    let session = daemon.session();
    session.call("session/configure", json!({"deny": ["read_file(own.txt)"]}));
    std::os::unix::fs::symlink(daemon.write(".env", "A=1"), daemon.workspace.join("link")).unwrap();
    let outside = daemon.workspace.with_file_name("outside.txt");
    let paths = json!(["a.txt", ".env", "link", "private/new.txt", "own.txt", outside]);

    let of_session = session.call("file/check", json!({"paths": paths}));
    let of_folder = daemon.call("file/check", json!({"cwd": daemon.workspace, "paths": paths}));

    let names = |reply: &Value| each(reply["withheld"].list(), "path");
    assert_eq!(names(&of_session), json!([".env", "link", "private/new.txt", "own.txt"]));
    assert_eq!(names(&of_folder), json!([".env", "link", "private/new.txt"]));
    assert_contains(of_folder["withheld"][2]["reason"].text(), "read_file(private/**)");
}
