#!/usr/bin/env python3
"""Makes the README's picture: two terminals on one real session.

usage: scripts/picture.py CONFIG.json [PROMPT]

It runs the debug build under tmux, with the model of that config, and draws both screens once
the agent asks for permission. Everything else lives in a temporary folder.
"""

import html
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COLUMNS, ROWS = 66, 30
CELL, LINE, MARGIN, BAR = 8.4, 18, 14, 30
GROUND, INK = "#16161a", "#dcdcdc"
PATIENCE = 900

START, JOIN = "cxagent --edits always-ask", "cxagent attach"
PROMPT = "Create a file hello.py that prints the word hello."


@dataclass(frozen=True)
class Pen:
    color: str = INK
    bold: bool = False
    dim: bool = False
    italic: bool = False
    inverse: bool = False


def main(config: str, prompt: str = PROMPT) -> None:
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "hello").mkdir()
        (home / "config").mkdir()
        shutil.copy(config, home / "config/config.json")
        os.chdir(home / "hello")
        os.environ["PATH"] = f"{ROOT / 'target/debug'}:{os.environ['PATH']}"
        os.environ |= {"HOME": name, "CXAGENT_CONFIG_DIR": str(home / "config")}
        try:
            screens = perform(prompt)
        finally:
            tmux("kill-server")
            subprocess.run(["cxagent", "daemon", "stop"], check=True)
    (ROOT / "docs/terminal.svg").write_text(picture(screens, COLUMNS))


def perform(prompt: str) -> dict[str, str]:
    """Returns each terminal's screen, by the command that it runs."""
    size = ["-x", str(COLUMNS), "-y", str(ROWS)]
    tmux("new-session", "-d", "-s", "one", *size, START)
    screen_with("one", "Trust this folder?")
    tmux("send-keys", "-t", "one", "y")
    screen_with("one", "always-ask")
    tmux("new-session", "-d", "-s", "two", *size, JOIN)
    screen_with("two", "2 clients")
    tmux("send-keys", "-t", "one", prompt, "Enter")
    screen_with("two", "Esc cancels")
    tmux("send-keys", "-t", "two", "then add a test for it")
    print(f"If the model only talks, insist: tmux -S {Path.home()}/tmux attach -t one", flush=True)
    return {
        START: screen_with("one", "goes to the composer"),
        JOIN: screen_with("two", "comes here to answer"),
    }


def tmux(*arguments: str) -> str:
    command = ["tmux", "-u", "-f", os.devnull, "-S", str(Path.home() / "tmux"), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def screen_with(terminal: str, text: str) -> str:
    deadline = time.monotonic() + PATIENCE
    while text not in (screen := tmux("capture-pane", "-p", "-t", terminal)):
        if time.monotonic() > deadline or "Failed" in screen:
            sys.exit(f"{screen}\nThe screen never showed {text!r}. Try again, or another prompt.")
        time.sleep(0.2)
    return tmux("capture-pane", "-p", "-e", "-N", "-t", terminal)


def picture(screens: dict[str, str], columns: int) -> str:
    rows = max(len(screen.rstrip().splitlines()) for screen in screens.values())
    width, height = columns * CELL + 2 * MARGIN, rows * LINE + BAR + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" font-size="14" xml:space="preserve"'
        f' viewBox="0 0 {len(screens) * (width + MARGIN) - MARGIN:.0f} {height}"'
        f' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">'
    ]
    for index, (title, screen) in enumerate(screens.items()):
        parts += [
            f'<g transform="translate({index * (width + MARGIN):.0f})">',
            f'<rect width="{width:.0f}" height="{height}" rx="8" fill="{GROUND}"/>',
            f'<text x="{MARGIN}" y="{BAR - 6}" fill="#8a8a8a">$ {html.escape(title)}</text>',
            *(shape(*run) for run in runs(screen)),
            "</g>",
        ]
    return "\n".join([*parts, "</svg>\n"])


def runs(screen: str) -> Iterator[tuple[int, int, str, Pen]]:
    """Each stretch of text in one style, with its row and column."""
    pen = Pen()
    for row, line in enumerate(screen.splitlines()):
        column = 0
        # Symbols stand alone, since a fallback font would give them another width.
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([ -~]+|─+|.)", line):
            if not text:
                pen = restyled(pen, codes)
                continue
            if text.strip() or pen.inverse:
                yield row, column, text, pen
            column += sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in text)


def restyled(pen: Pen, codes: str) -> Pen:
    for color, code in re.findall(r"38;5;(\d+)|(\d+)", codes or "0"):
        if color or code == "39":
            pen = replace(pen, color=palette(int(color)) if color else INK)
        elif code == "0":
            pen = Pen()
        else:
            pen = Pen(
                pen.color,
                bold=pen.bold or code == "1",
                dim=pen.dim or code == "2",
                italic=pen.italic or code == "3",
                inverse=pen.inverse or code == "7",
            )
    return pen


def palette(index: int) -> str:
    """One of xterm's colours from 16 on."""
    if index >= 232:
        return "#" + 3 * f"{8 + 10 * (index - 232):02x}"
    levels = ((index - 16) // step % 6 for step in (36, 6, 1))
    return "#" + "".join(f"{level and 55 + 40 * level:02x}" for level in levels)


def shape(row: int, column: int, text: str, pen: Pen) -> str:
    x, y, width = MARGIN + column * CELL, BAR + MARGIN + row * LINE, len(text) * CELL
    box = f'<rect x="{x:.1f}" width="{width:.1f}" fill="{pen.color}"'
    if text.startswith("─"):
        return f'{box} y="{y + LINE // 2}" height="1"/>'
    ground = f'{box} y="{y}" height="{LINE}"/>' if pen.inverse else ""
    looks = f'fill="{GROUND if pen.inverse else pen.color}"'
    looks += ' font-weight="bold"' * pen.bold + ' font-style="italic"' * pen.italic
    looks += ' opacity=".6"' * pen.dim + f' textLength="{width:.1f}"' * (len(text) > 1)
    return f'{ground}<text x="{x:.1f}" y="{y + 14}" {looks}>{html.escape(text)}</text>'


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(str(Path(sys.argv[1]).resolve()), *sys.argv[2:])
