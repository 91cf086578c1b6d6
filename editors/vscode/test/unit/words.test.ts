import assert from "node:assert/strict";
import { test } from "node:test";
import { revealed, withoutLinks } from "../../src/shared/phrases.js";
import { mentionsIn, placeOf, splitAtPaths, wordToComplete } from "../../src/shared/words.js";

test("mentions are found, and addresses are none", () => {
  assert.deepEqual(mentionsIn('@a.rs and @"b c.txt", me@example.com @a.rs'), ["a.rs", "b c.txt"]);
});

test("a command completes only at the start, and a mention anywhere", () => {
  const words = ["/un", "a /un", "/usr/bin", "see @sr", "me@ex", "@a "].map((text) =>
    wordToComplete(text, text.length),
  );
  assert.deepEqual(words, ["/un", undefined, undefined, "@sr", undefined, undefined]);
});

test("paths are told from prose", () => {
  const text =
    "In (src/a.rs:3:4), main.py:7 and /tmp/é.txt. Not and/or, Node.js, 1/2.5 or https://a.b/c.html";
  const paths = splitAtPaths(text).filter((_, index) => index % 2);
  assert.deepEqual(paths, ["src/a.rs:3:4", "main.py:7", "/tmp/é.txt"]);
  assert.equal(splitAtPaths(text).join(""), text);
});

test("a link names a line and a column", () => {
  assert.deepEqual(placeOf("a.rs:3:4"), { path: "a.rs", line: 3, column: 4 });
  assert.deepEqual(placeOf("a.rs#L3-L9"), { path: "a.rs", line: 3, column: undefined });
  assert.deepEqual(placeOf("a.rs"), { path: "a.rs", line: undefined, column: undefined });
});

test("characters that hide or reorder text are spelt out", () => {
  assert.equal(revealed("ls\u202E\r\tx\n"), "ls‹U+202E›‹U+000D›\tx\n");
});

test("a notification gets no link", () => {
  assert.equal(withoutLinks("[a](command:b)"), "[a] (command:b)");
});
