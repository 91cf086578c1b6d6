//! The parser and the placing of hunks, without files.

use proptest::prelude::*;

use super::hunks;
use super::parse::{Action, parse};
use crate::features::files::testing::property_config;

fn patched(text: &str, body: &str) -> String {
    let patch = format!("*** Begin Patch\n*** Update File: a\n{body}\n*** End Patch\n");
    let Action::Update { hunks, .. } = parse(&patch).unwrap().remove(0).action else { panic!() };
    hunks::apply(text, &hunks).map_or_else(|miss| miss.to_string(), |patched| patched.text)
}

#[test]
fn a_hunk_lands_where_it_is_meant() {
    let classes =
        "class A:\n def run(x):\n  a\nclass BB:\n def run(x):\n  a\nclass B:\n def run(x):\n  a\n";
    assert_eq!(
        patched(classes, "@@ class B\n@@ def run\n-  a\n+  b"),
        format!("{}b\n", classes.strip_suffix("a\n").unwrap())
    );
    for (text, body, expected) in [
        ("def f():\n  a\n", "@@ def f():\n+  new", "def f():\n  new\n  a\n"),
        ("a\n", "+b", "a\nb\n"),
        ("a", "@@\n a\n+b", "a\nb"),
        ("", "+a", "a\n"),
        ("a\n", "-a", ""),
        ("a\na\n", "-a\n+b\n*** End of File", "a\nb\n"),
        ("a\na\n", "-a\n+b\n\n@@\n-a\n+c", "b\nc\n"),
        ("f\na\nf\na\n", "@@ f\n f\n-a\n+b", "f\nb\nf\na\n"),
        ("f\na\nb\n", "@@ f\n-a\n@@ f\n-b", "f\n"),
        ("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c", "a\n\nc\n"),
        (" a\na\n", "-a\n+b", " a\nb\n"),
        ("a  \nb\n", " a\n-b\n+c", "a  \nc\n"),
        ("\tif a:\n\t\tb\n", "   if a:\n-    b\n+    c", "\tif a:\n\t\tc\n"),
        ("a\n", "@@ g\n+b", "hunk 1 names `@@ g`, but no such line follows the hunks before it"),
        ("a\n", " a\n-x", "hunk 1 has the line `x`, which is not in the file"),
    ] {
        assert_eq!(patched(text, body), expected, "{body}");
    }
    assert!(patched("a\nb\n", "-b\n@@\n-a").contains("hunk 2 are not together"));
}

#[test]
fn a_bad_patch_is_refused_with_its_cause() {
    for (body, expected) in [
        ("*** Add File: a\n+cut", "end with the line"),
        ("*** End Patch", "1 to 100 files"),
        ("--- a\n*** End Patch", "bad line `--- a`"),
        ("*** Add File: a\ntext\n*** End Patch", "with `+`"),
        ("*** Delete File: a\n-text\n*** End Patch", "A deletion has no lines"),
        ("*** Update File: a\n@@\n*** End Patch", "no lines for a"),
        ("*** Update File: a\né\n*** End Patch", "bad line `é`"),
    ] {
        let error = parse(&format!("*** Begin Patch\n{body}")).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_here_document_around_a_patch_is_ignored() {
    let patch = "*** Begin Patch\n*** Add File: a\n+*** End Patch\n*** End Patch";
    let sections = parse(&format!("apply_patch <<'EOF'\n{patch}\nEOF\n")).unwrap();
    assert_eq!(sections[0].action, Action::Add("*** End Patch\n".into()));
}

proptest! {
    #![proptest_config(property_config())]

    #[test]
    fn the_fuzz_property_holds(
        text in "( ?[ab]?\n){0,6}\0((@@|@@ a|[ +-] ?[ab]?|\\*\\*\\* End of File|)\n){0,6}",
    ) {
        crate::fuzz::patch(&text);
    }
}
