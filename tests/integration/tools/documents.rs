//! Notebooks and PDFs.

use super::*;

const NOTEBOOK: &str = r##"{
 "cells": [
  {"cell_type": "markdown", "metadata": {}, "source": "# Caf\u00e9"},
  {
   "cell_type": "code",
   "outputs": [
    {"output_type": "stream", "text": ["total\n"]},
    {"output_type": "display_data", "data": {"image/png": "iVBORw0KGgo"}}
   ],
   "source": [
    "total = 1\n",
    "print(\"total\")"
   ]
  },
  {"cell_type": "code", "outputs": [], "source": []}
 ],
 "metadata": {"kernel": "python3", "scale": 1.50}
}
"##;

#[test]
fn a_notebook_is_read_as_cells() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("a.ipynb", NOTEBOOK);
    daemon.write("torn.ipynb", "{\"cells\": [");

    assert_eq!(
        output(&session, "read_file", json!({"path": "a.ipynb"})),
        "1\t[cell 1: markdown]\n2\t# Café\n3\t[cell 2: code]\n4\ttotal = 1\n5\tprint(\"total\")\n\
         6\t[output]\n7\ttotal\n8\t[image/png is not shown]\n9\t[cell 3: code]\n10\t\n"
    );
    assert_eq!(output(&session, "read_file", json!({"path": "torn.ipynb"})), "1\t{\"cells\": [\n");
}

#[test]
fn a_notebook_is_edited_as_it_was_read_and_stays_a_notebook() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let two_lines = "\"total = 1\\n\",\n    \"print(\\\"total\\\")\"";
    for (pattern, replacement, change) in [
        ("1\nprint(\"total\")", "\"x\"", Some((two_lines, r#""total = \"x\"""#))),
        ("total", "n", Some((two_lines, "\"n = 1\\n\",\n    \"print(\\\"n\\\")\""))),
        ("Café", "Tea\nTime", Some((r"Caf\u00e9", r"Tea\nTime"))),
        ("python3", "julia", Some(("python3", "julia"))),
        ("python3", "\"", None),
        ("[cell 2: code]\n", "", None),
        ("Café", "Café\n[cell 9: code]\nnew", None),
    ] {
        daemon.write("a.ipynb", NOTEBOOK);
        let arguments =
            json!({"path": "a.ipynb", "pattern": pattern, "replacement": replacement, "all": true});
        let result = finished(&session, "replace_in_file", arguments);
        let expected = change.map_or(NOTEBOOK.into(), |(old, new)| NOTEBOOK.replace(old, new));
        assert_eq!(daemon.read("a.ipynb"), expected, "{result}");
        assert_eq!(result["isError"], change.is_none());
    }

    let text = output(&session, "read_file", json!({"path": "a.ipynb"}));
    let refusal = output(&session, "write_file", json!({"path": "a.ipynb", "content": text}));
    assert_contains(refusal, "would damage it");
    assert_eq!(daemon.read("a.ipynb"), NOTEBOOK);
}

#[test]
fn a_notebook_with_a_byte_order_mark_is_one_and_keeps_the_mark() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let marked = format!("\u{feff}{NOTEBOOK}");
    daemon.write("a.ipynb", &marked);

    let text = output(&session, "read_file", json!({"path": "a.ipynb"}));
    let edit = json!({"path": "a.ipynb", "pattern": "Café", "replacement": "Tea"});
    output(&session, "replace_in_file", edit);

    assert_contains(text, "[cell 1: markdown]");
    assert_eq!(daemon.read("a.ipynb"), marked.replace(r"Caf\u00e9", "Tea"));
}

/// A PDF with a page for each of these streams of drawing operators.
fn pdf(pages: &[&str]) -> String {
    let kids: Vec<_> = (0..pages.len()).map(|index| format!("{} 0 R", 4 + 2 * index)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{}] /Count {} >>", kids.join(" "), pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
    ];
    for page in pages {
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 200 200] /Contents {} 0 R \
             /Resources << /Font << /F 3 0 R >> >> >>",
            objects.len() + 2
        ));
        objects.push(format!("<< /Length {} >>\nstream\n{page}\nendstream", page.len()));
    }
    let size = objects.len() + 1;
    let mut file = "%PDF-1.4\n".to_owned();
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (index, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    let start = file.len();
    format!("{file}{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n")
}

#[test]
fn a_pdf_is_read_as_text_or_the_cause_is_named() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let two_lines = "BT /F 12 Tf 10 150 Td (First line) Tj 0 -20 Td (Second) Tj ET";
    for (content, expected) in [
        (
            pdf(&["BT /Unknown 12 Tf (a) Tj ET", two_lines]),
            "1\t[page 1 of 2]\n2\t[This page could not be read.]\n\
             3\t[page 2 of 2]\n4\tFirst line\n5\tSecond\n",
        ),
        (pdf(&["0 0 10 10 re f"]), "no text was found in it"),
        ("%PDF-1.4\nand no more".into(), "it is damaged"),
    ] {
        daemon.write("a.pdf", content);
        assert_contains(output(&session, "read_file", json!({"path": "a.pdf"})), expected);
    }
}
