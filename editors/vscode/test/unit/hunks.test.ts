import assert from "node:assert/strict";
import { test } from "node:test";
import { hunkAt, hunksOf, withFormatOf, withoutHunk } from "../../src/shared/hunks.js";

/** Gives texts with mixed endings, and some without a last one. The seed is fixed. */
function* texts(count: number): Generator<string> {
  let seed = 7;
  const below = (limit: number) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
  for (let made = 0; made < count; made++) {
    const line = () => `${"abcd"[below(4)]}${["\n", "\r\n"][below(2)]}`;
    const start = below(4) === 0 ? "\uFEFF" : "";
    yield start + Array.from({ length: below(9) }, line).join("") + (below(3) === 0 ? "z" : "");
  }
}

test("taking back every hunk gives the old bytes", () => {
  const all = [...texts(500)];
  for (const [index, before] of all.entries()) {
    const after = all[index + 1] ?? "";
    assert.equal(hunksOf(before, after).reduceRight(withoutHunk, after), before);
  }
});

test("one hunk goes back alone", () => {
  const after = "A\r\nb\r\nC\r\nD";
  const undone = hunksOf("a\r\nb\r\nc", after).map((hunk) => withoutHunk(after, hunk));
  assert.deepEqual(undone, ["a\r\nb\r\nC\r\nD", "A\r\nb\r\nc"]);
});

test("a hunk is found from its lines, and a removal from those beside it", () => {
  const hunks = hunksOf("a\nb\nc\ngone\nd\ne\n", "A\nb\nc\nd\ne\n");
  const starts = [0, 1, 2, 3, 4].map((line) => hunkAt(hunks, line)?.start);
  assert.deepEqual(starts, [0, undefined, 3, 3, undefined]);
});

test("a text that was only opened in an editor keeps its bytes", () => {
  for (const text of texts(500)) {
    assert.equal(withFormatOf(text, text.replace("\uFEFF", "").replaceAll("\r\n", "\n")), text);
  }
});

test("only the edited lines get the editor's ending", () => {
  assert.equal(
    withFormatOf("\uFEFFa\r\nb\nc\r\nd", "a\nB\nnew\nc\nd\n"),
    "\uFEFFa\r\nB\nnew\nc\r\nd\n",
  );
});
