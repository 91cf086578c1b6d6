//! Markdown, whole and as it streams, and reports.

use super::markdown::render;
use super::reply::Reply;
use crate::output::Line;

const DOCUMENT: &str = "\
# Plan

Use **bold**, `code` and [the docs](https://docs.rs), or <https://crates.io>.
A second line.

1. First item that is long enough to wrap
   - nested

2. Second
- [x] done

> Quoted
>
> twice

```rust
fn main() {

\tprintln!(\"日本語\", too, long, to, fit);
}
```
---

| Name | Size |
|---|--:|
| a.rs | 12 |
| a much longer name than fits here | 3 |

Vec<T> stays.
";

fn text(rows: &[Line]) -> String {
    rows.iter().map(|row| row.paint(false).trim_end().to_owned() + "\n").collect()
}

#[test]
fn markdown_snapshot() {
    let expected = "\
Plan

Use bold, code and the docs
(https://docs.rs), or
https://crates.io.
A second line.

1. First item that is long
   enough to wrap
   • nested

2. Second
☑ done

▎ Quoted
▎
▎ twice

  fn main() {

      println!(\"日本語\", too,
        long, to, fit);
  }
──────────────────────────────

Name                      Size
────────────────────────  ────
a.rs                        12
a much longer name than      3
fits here

Vec<T> stays.
";
    assert_eq!(text(&render(DOCUMENT, 30)), expected);
}

#[test]
fn a_table_that_is_too_wide_becomes_a_list() {
    let table = "|first|second|\n|-|-|\n|one thing|another|\n|x|y|";
    assert_eq!(
        text(&render(table, 16)),
        "first: one thing\nsecond: another\n\nfirst: x\nsecond: y\n"
    );
}

#[test]
fn a_long_row_of_a_report_goes_on_under_its_column() {
    let output = "glob  Find files by their name or path.\nA sentence that is too long for a row.";
    let expected = "\
▌ /tools
  glob  Find files by their
        name or path.
  A sentence that is too long
  for a row.
";
    assert_eq!(text(&super::command("/tools", output, &[], 30)), expected);
}

/// Feeds it in pieces of random sizes.
fn streamed(source: &str, width: usize, random: &mut fastrand::Rng) -> (Vec<Line>, Reply) {
    let mut reply = Reply::default();
    let mut rows = Vec::new();
    let mut rest = source;
    while !rest.is_empty() {
        let (piece, later) = rest.split_at(rest.ceil_char_boundary(random.usize(1..30)));
        rows.extend(reply.push(piece, width));
        rest = later;
    }
    (rows, reply)
}

#[test]
fn a_reply_looks_the_same_however_it_streams() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let source = if seed % 2 == 0 { DOCUMENT.into() } else { DOCUMENT.replace('\n', "\r\n") };
        let (mut rows, reply) = streamed(&source, 30, &mut random);
        assert!(rows.len() > 20);
        rows.extend(reply.finish(&source, 30));
        assert_eq!(text(&rows), text(&Reply::default().finish(DOCUMENT, 30)), "seed {seed}");
    }
}

#[test]
fn any_text_fits_its_width_and_keeps_every_word_once() {
    let marks =
        ["\n", "\n\n", " ", "```\n", "- ", "> ", "# ", "*", "`", "    ", "日本", "\x1b", "\r\n"];
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let piece = |index| {
            format!("{}§{index:02} ", marks[random.usize(..marks.len())].repeat(random.usize(1..3)))
        };
        let source: String = (0..40).map(piece).collect();
        let width = random.usize(20..60);
        let (mut rows, reply) = streamed(&source, width, &mut random);
        rows.extend(reply.finish(&source, width));
        assert!(rows.iter().all(|row| row.width() <= width), "{source:?}");
        assert_eq!(text(&rows).matches('§').count(), 40, "{source:?}");
    }
}

#[test]
fn little_stays_live_of_a_long_block() {
    for (start, piece) in
        [("```\n", "code\n"), ("", "- item\n"), ("", "word "), ("", "x"), ("", "A line.\n")]
    {
        let source = format!("{start}{}", piece.repeat(20_000 / piece.len()));
        let (_, reply) = streamed(&source, 80, &mut fastrand::Rng::with_seed(1));
        assert!(reply.live(80).len() < 140, "{piece:?}");
    }
}
