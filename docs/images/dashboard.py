#!/usr/bin/env python3
"""Makes dashboard.png: runs the dashboard in tmux, types into it, and draws the captured screen.

    cargo build --release --example dashboard
    docs/images/dashboard.py target/release/examples/dashboard /usr/include

It needs tmux, rsvg-convert and the DejaVu Sans Mono font.
"""

import argparse
import html
import re
import subprocess
import tempfile
import time
from pathlib import Path

COLUMNS, ROWS = 112, 34
WIDTH, HEIGHT, MARGIN = 9, 18, 12  # of a cell and of the border, in pixels
BACKGROUND = 234

# Each arm runs from the middle of the cell to its edge.
BOX_ARMS = {"─": "lr", "│": "ud", "╭": "rd", "╮": "ld", "╰": "ru", "╯": "lu"}
EIGHTHS = "▁▂▃▄▅▆▇█"
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


def capture(program, directory):
    """Types while the job is sliced, during one long task, and then sliced again."""
    with tempfile.TemporaryDirectory() as scratch:

        def tmux(*arguments):
            command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{scratch}/socket", *arguments]
            return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.decode()

        def press(*keys, pause=0.11):
            for key in keys:
                tmux("send-keys", key)
                time.sleep(pause)

        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), program, directory)
        try:
            time.sleep(2)
            press(*"frames on the beat", "C-u", *"input", "C-u")
            press("Tab", pause=0.9)
            press(*"loop", "C-u", "Tab", pause=0.28)
            press(*"event", "C-u", *"con", pause=0.04)
            return tmux("capture-pane", "-e", "-p", "-N")
        finally:
            tmux("kill-server")


def cells(screen):
    """Yields each cell's column, row, character, foreground, background and boldness."""
    foreground, background, bold, reverse = 253, BACKGROUND, False, False
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if character:
                colours = (background, foreground) if reverse else (foreground, background)
                yield column, row, character, *colours, bold
                column += 1
            for code in re.findall(r"[34]8;5;\d+|\d+", codes):
                if code == "0":
                    foreground, background, bold, reverse = 253, BACKGROUND, False, False
                elif code.startswith("38;"):
                    foreground = int(code[5:])
                elif code.startswith("48;"):
                    background = int(code[5:])
                bold, reverse = bold or code == "1", reverse or code == "7"


def rgb(index):
    """The colour that xterm gives an index from 16 up."""
    if index >= 232:
        levels = [8 + 10 * (index - 232)] * 3
    else:
        steps = [(index - 16) // place % 6 for place in (36, 6, 1)]
        levels = [55 + 40 * step if step else 0 for step in steps]
    return "#" + bytes(levels).hex()


def glyph(character, bold):
    """Lines, blocks and dots are drawn as shapes that fill the cell, as terminals draw them."""
    middle = f"{WIDTH / 2},{HEIGHT / 2}"
    if character in BOX_ARMS:
        edges = {"l": (0, HEIGHT / 2), "r": (WIDTH, HEIGHT / 2), "u": (WIDTH / 2, 0), "d": (WIDTH / 2, HEIGHT)}
        start, end = ("{},{}".format(*edges[arm]) for arm in BOX_ARMS[character])
        return f'<path d="M{start} Q{middle} {end}" fill="none" stroke="currentColor"/>'
    if character == "━":
        return f'<rect y="{HEIGHT / 2 - 1.5}" width="{WIDTH}" height="3"/>'
    if character in EIGHTHS:
        height = HEIGHT * (EIGHTHS.index(character) + 1) / 8
        return f'<rect y="{HEIGHT - height}" width="{WIDTH}" height="{height}"/>'
    if 0x2800 <= ord(character) <= 0x28FF:
        return "".join(
            f'<circle cx="{(x + 0.5) * WIDTH / 2}" cy="{(y + 0.5) * HEIGHT / 4}" r="1.4"/>'
            for bit, (x, y) in enumerate(BRAILLE_DOTS)
            if ord(character) >> bit & 1
        )
    return f'<text y="14" font-weight="{"bold" if bold else "normal"}">{html.escape(character)}</text>'


def svg(screen):
    width, height = COLUMNS * WIDTH + 2 * MARGIN, ROWS * HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="DejaVu Sans Mono" font-size="15">',
        f'<rect width="100%" height="100%" rx="10" fill="{rgb(BACKGROUND)}"/>',
    ]
    for column, row, character, foreground, background, bold in cells(screen):
        parts.append(
            f'<g transform="translate({MARGIN + column * WIDTH} {MARGIN + row * HEIGHT})"'
            f' color="{rgb(foreground)}" fill="currentColor">'
        )
        if background != BACKGROUND:
            parts.append(f'<rect width="{WIDTH}" height="{HEIGHT}" fill="{rgb(background)}"/>')
        parts.append(glyph(character, bold) + "</g>")
    return "\n".join([*parts, "</svg>"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", type=Path, help="the built dashboard")
    parser.add_argument("directory", type=Path, help="a directory for it to index")
    arguments = parser.parse_args()
    if not arguments.program.is_file():
        parser.error(f"{arguments.program} has not been built")
    if not arguments.directory.is_dir():
        parser.error(f"{arguments.directory} is not a directory")
    picture = svg(capture(arguments.program.resolve(), arguments.directory.resolve()))
    output = Path(__file__).with_suffix(".png")
    subprocess.run(["rsvg-convert", "--zoom", "2", "--output", output], input=picture.encode(), check=True)


if __name__ == "__main__":
    main()
