#!/usr/bin/env python3
"""Makes the README's picture: `cxagent top` with ten agents, on a scripted model.

It runs the programs in CXAGENT_BIN under tmux. Everything else lives in a temporary folder.
"""

import html
import os
import re
import subprocess
import sys
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mockmodel import Reply
from solo import Solo

PICTURE = Path(__file__).resolve().parents[1] / "docs/top.svg"
COLUMNS, ROWS = 110, 27
CELL, LINE, MARGIN, BAR = 8.4, 18, 14, 30
GROUND, INK = "#16161a", "#dcdcdc"
PATIENCE = 120

# Each has a name, a prompt, the lines that it writes, and the command that it is still running.
TASKS = [
    ("discount", "Add a discount to the cart", 62, ""),
    ("rounding", "Round the total to cents", 4, ""),
    ("changelog", "Write the changelog", 31, ""),
    ("invoices", "Export invoices as CSV", 118, ""),
    ("flaky", "Find out why test_checkout is flaky", 9, ""),
    ("types", "Add type annotations to the cart", 47, "make check"),
    ("search", "Make the search ignore accents", 23, "make test"),
    ("speed", "Speed up the price list", 15, "make bench"),
    ("upgrade", "Upgrade the payment library", 12, "make test"),
    ("docs", "Document the public API", 85, "make docs"),
]


@dataclass(frozen=True)
class Pen:
    color: str = INK
    bold: bool = False
    dim: bool = False
    italic: bool = False
    inverse: bool = False


def main() -> None:
    with Solo({"sandbox": {"mode": "unreviewed"}}) as rig:
        start_tasks(rig)
        tmux = ["tmux", "-u", "-f", os.devnull, "-S", str(rig.setup.home / "tmux")]
        size = ["-x", str(COLUMNS), "-y", str(ROWS)]
        start = [*tmux, "new-session", "-d", *size, *rig.driver.command("top")]
        environment = {"HOME": str(rig.setup.root), "PATH": os.defpath, "LANG": "C.UTF-8"}
        subprocess.run(start, check=True, cwd=rig.setup.work, env=environment)
        try:
            screen = settled_screen(tmux)
        finally:
            subprocess.run([*tmux, "kill-server"], check=True)
    PICTURE.write_text(picture(screen))


def start_tasks(rig: Solo) -> None:
    work = rig.setup.work
    (work / "Makefile").write_text("lint:\n\t@echo ok\ncheck test bench docs:\n\t@sleep 600\n")
    git = ["git", "-c", "user.name=cxagent", "-c", "user.email=cxagent@example.invalid"]
    for arguments in (["add", "."], ["commit", "-qm", "Add a Makefile"]):
        subprocess.run([*git, *arguments], check=True, cwd=work)
    client = rig.start()
    for name, prompt, lines, command in TASKS:
        content = "".join(f"RATE_{number} = {number}\n" for number in range(lines))
        write = Reply(tool="write_file", args={"path": f"{name}.py", "content": content})
        last = rig.driver.shell_call(command) if command else Reply(text="Done.")
        script = rig.mock.script(write, last)
        settings = {"worktree": True, "edits": "contained"}
        session = client.new_session(name=name, instructions=script.prompt, **settings)
        client.call(
            "session/prompt", sessionId=session, text=prompt, until={"command": "make lint"}
        )


def settled_screen(tmux: list[str]) -> str:
    running = sum(bool(command) for *_, command in TASKS)
    deadline = time.monotonic() + PATIENCE
    while True:
        capture = [*tmux, "capture-pane", "-p", "-e", "-N"]
        screen = subprocess.run(capture, check=True, stdout=subprocess.PIPE, text=True).stdout
        if f"{len(TASKS) - running} to review" in screen and screen.count("Run make") >= running:
            return screen
        if time.monotonic() > deadline:
            sys.exit(f"{screen}\nThe tasks never got as far as the picture needs.")
        time.sleep(0.5)


def picture(screen: str) -> str:
    width, height = COLUMNS * CELL + 2 * MARGIN, ROWS * LINE + BAR + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" font-size="14"'
        f' viewBox="0 0 {width:.0f} {height}"'
        f' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">',
        f'<rect width="{width:.0f}" height="{height}" rx="8" fill="{GROUND}"/>',
        f'<text x="{MARGIN}" y="{BAR - 6}" fill="#8a8a8a">$ cxagent top</text>',
        *(shape(*run) for run in runs(screen)),
    ]
    return "\n".join([*parts, "</svg>\n"])


def runs(screen: str) -> Iterator[tuple[int, int, str, Pen]]:
    """Each stretch of text in one style, with its row and column."""
    pen = Pen()
    for row, line in enumerate(screen.splitlines()):
        column = 0
        # Words and symbols stand alone, since browsers merge spaces, and a fallback font is wider.
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([!-~]+|─+|.)", line):
            if not text:
                pen = restyled(pen, codes)
                continue
            if text.strip() or pen.inverse:
                yield row, column, text, pen
            column += sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in text)


def restyled(pen: Pen, codes: str) -> Pen:
    for color, code in re.findall(r"38;5;(\d+)|48;5;\d+|(\d+)", codes or "0"):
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
    main()
