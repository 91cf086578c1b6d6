import assert from "node:assert/strict";
import { test } from "node:test";
import { blocksOf } from "../../src/page/markdown.js";

function html(text: string): string {
  return blocksOf(text)
    .map((block) => block.render())
    .join("");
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

test("a block keeps its source while later ones stream in", () => {
  const sources = (text: string) => blocksOf(text).map(({ source }) => source.trim());
  assert.deepEqual(sources("# A\n\n- b\n- c\n\n```js\nlet"), ["# A", "- b\n- c", "```js\nlet"]);
});
