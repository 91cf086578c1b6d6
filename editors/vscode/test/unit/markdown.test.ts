import assert from "node:assert/strict";
import { test } from "node:test";
import { htmlOf, piecesOf } from "../../src/page/markdown.js";

function html(text: string): string {
  return htmlOf(text, { isStreaming: false });
}

function links(text: string): string[] {
  return [...html(text).matchAll(/data-link="([^"]*)"/g)].map(([, link = ""]) => link);
}

test("hostile text gives no active element or attribute", () => {
  const hostile = [
    "<script>1</script> <img src=x onerror=1> <a href=x>a</a>",
    '![a](http://127.0.0.1/a.png "b") [![a](a.png)](http://127.0.0.1/)',
    '[a](<x" onclick="1>) `a/b.c"><img>`',
    '```"><img>\n</code><img>\n```\n```html\n<img src=x>\n```',
    "| a |\n|:-:|\n| <b> |",
  ];
  for (const [tag] of html(hostile.join("\n\n")).matchAll(/<[^>]*>/g)) {
    const bare = tag.replace(
      / (class|role|tabindex|title|aria-label|data-link)="[^"]*"| data-copy/g,
      "",
    );
    assert.match(bare, /^<\/?(p|a|div|pre|code|span|button|table|thead|tbody|tr|th|td)>$/);
  }
});

test("only web addresses and paths are links", () => {
  assert.deepEqual(
    links("[a](command:x) [b](COMMAND:x) <vscode://x/y> [c](javascript:1) [d](data:text/html,x)"),
    [],
  );
  assert.deepEqual(
    links("[a](a.rs:3) http://127.0.0.1/a.html `b.py` `console.log` [`c/d.rs`](<e f.rs>)"),
    ["a.rs:3", "http://127.0.0.1/a.html", "b.py", "e f.rs"],
  );
});

test("a streaming text is cut only between its blocks, and its finished pieces stay", () => {
  const text = "# A\r\n\n- b\n- c\n\n```js\nlet a;\n\nlet b;\n```\n\nWords.\n\n".repeat(100);
  let pieces: string[] = [];
  for (let end = 0; end < text.length + 7; end += 7) {
    const finished = pieces.slice(0, -1);
    pieces = piecesOf(text.slice(0, end), pieces);
    assert.deepEqual(pieces.slice(0, finished.length), finished);
  }
  assert.ok(pieces.length > 3);
  assert.equal(pieces.map(html).join(""), html(text));
  assert.deepEqual(piecesOf("Another", pieces), ["Another"]);
});
