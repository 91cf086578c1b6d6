//! Reading text, images and what is neither.

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::stat::Mode;
use serde_json::json;

use crate::features::files::testing::{Fixture, call};

const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

#[tokio::test]
async fn numbers_lines_and_says_what_remains() {
    let cases: [(&[u8], usize, usize, &str); 12] = [
        (b"BMW L\xE4nge\n", 0, 0, "1\tBMW L\u{fffd}nge\n"),
        (
            b"%PDF-1.4\n",
            0,
            0,
            "file is a binary file (application/pdf). Its 9 bytes are not shown.",
        ),
        (b"\xFF\xFEa\0\r\0\n\0\xAC\x20", 0, 0, "1\ta\n2\t€\n"),
        (b"one\ntwo", 0, 0, "1\tone\n2\ttwo\n"),
        (b"\xEF\xBB\xBFone\r\n\r\n", 0, 0, "1\tone\n2\t\n"),
        (b"caf\xE9\n", 0, 0, "1\tcaf\u{fffd}\n"),
        (b"GIF is a format\n", 0, 0, "1\tGIF is a format\n"),
        (b"a\nb\nc\nd", 2, 1, "2\tb\n[2 more lines. Continue at offset 3.]"),
        (b"a\nb\n", 2, 1, "2\tb\n"),
        (b"a\nb\n", 3, 0, "Offset 3 is past the last line, 2."),
        (b"", 0, 0, "[The file is empty.]"),
        (b"a\0b", 0, 0, "file is a binary file. Its 3 bytes are not shown."),
    ];
    let fixture = Fixture::new();
    for (content, offset, limit, expected) in cases {
        fixture.write("file", content);
        let arguments = json!({"path": "file", "offset": offset, "limit": limit});
        assert_eq!(fixture.run("read_file", arguments).await.text, expected);
    }
}

#[tokio::test]
async fn pages_within_the_cap_and_skips_no_line() {
    let mut fixture = Fixture::new();
    fixture.workspace.output_cap = 1000;
    fixture.write("file", "a line of text\n".repeat(500));
    let mut offset = 1;
    while offset <= 500 {
        let page = fixture.run("read_file", json!({"path": "file", "offset": offset})).await.text;
        assert!(page.len() <= 1000 && page.starts_with(&format!("{offset}\t")));
        offset += page.matches("a line").count();
        assert!(offset > 500 || page.contains(&format!("[{} more line", 501 - offset)), "{page}");
        assert!(offset > 500 || page.ends_with(&format!("offset {offset}.]")), "{page}");
    }
}

#[tokio::test]
async fn cuts_a_long_line_between_characters_even_in_a_file_too_large_to_load() {
    let fixture = Fixture::new();
    fixture.write("file", "€".repeat(4_000_000) + "\nnext\n");
    let expected = "€".repeat(1333) + " [line cut; it has 12000001 bytes]";
    let output = fixture.run("read_file", json!({"path": "file"})).await;
    assert_eq!(output.text, format!("1\t{expected}\n2\tnext\n"));
}

#[tokio::test]
async fn sends_an_image_unless_a_provider_would_refuse_it() {
    let fixture = Fixture::new();
    let png = BASE64_STANDARD.decode(PNG).unwrap();
    fixture.write("dot", &png);
    let images = fixture.run("read_file", json!({"path": "dot"})).await.images;
    assert_eq!((images[0].media_type.as_str(), images[0].base64.as_str()), ("image/png", PNG));

    let wide = [&png[..16], &90_000_000u32.to_be_bytes(), &png[20..]].concat();
    let heavy = [png.as_slice(), &vec![0; 11_000_000]].concat();
    for (content, fault) in [(&wide[..], "smaller"), (&heavy, "smaller"), (&png[..12], "damaged")] {
        fixture.write("bad", content);
        let output = fixture.run("read_file", json!({"path": "bad"})).await;
        assert!(output.images.is_empty() && output.text.contains(fault), "{}", output.text);
    }
}

#[tokio::test]
async fn names_what_it_does_not_read() {
    let fixture = Fixture::new();
    nix::unistd::mkfifo(&fixture.path("fifo"), Mode::S_IRWXU).unwrap();
    for (path, expected) in [
        ("fifo", "it is a FIFO"),
        ("/dev/zero", "it is a device"),
        ("absent", "absent does not exist"),
    ] {
        let output = fixture.run("read_file", json!({"path": path})).await;
        assert!(output.is_error && output.text.contains(expected), "{}", output.text);
    }
}

#[tokio::test]
async fn lists_a_folder_without_what_is_hidden() {
    let fixture = Fixture::new();
    for name in ["b", "a/inner", "private"] {
        fixture.write(name, "");
    }
    let output = fixture.run("read_file", json!({"path": "~/project"})).await;
    assert_eq!(output.text, "This is a folder. Entries: 2\na/\nb\n");
}

#[tokio::test]
async fn a_cancelled_read_shows_nothing() {
    let fixture = Fixture::new();
    let call = call();
    fixture.write("file", "text");
    call.cancel.cancel();
    assert_eq!(fixture.run_as(call, "read_file", json!({"path": "file"})).await.text, "Cancelled.");
}
