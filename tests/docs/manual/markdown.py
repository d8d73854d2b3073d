"""The documentation's files, and their blocks, links and headings."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from harness.broker import REPOSITORY

PLACES = ["*.md", "docs/**/*.md", "*/README.md", "*/*/README.md"]
NOT_OURS = re.compile(r"(^|/)(\.|target/|node_modules/)")
FOUND = {str(path.relative_to(REPOSITORY)) for place in PLACES for path in REPOSITORY.glob(place)}
PAGES = sorted(name for name in FOUND if not NOT_OURS.search(name))

SHELLS = {"sh", "bash", "shell"}
# What can hide a `#` or the end of a line from the shell, and then those two.
SHELL_PIECE = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)#[^\n]*|.""", re.DOTALL)


@dataclass(frozen=True)
class Step:
    """One command of a shell block, or the whole of any other block."""

    page: str
    line: int
    language: str
    text: str
    comment: str = ""
    # What a `console` block shows after the command.
    output: str | None = None

    @property
    def is_command(self) -> bool:
        return self.language == "sh"

    def __str__(self) -> str:
        return f"{self.page}:{self.line}: {self.text.splitlines()[0]}"


@cache
def _tokens(page: str) -> list[Token]:
    return MarkdownIt().enable("table").parse((REPOSITORY / page).read_text())


def _inline(page: str) -> Iterator[Token]:
    for token in _tokens(page):
        yield from token.children or []


def steps(page: str) -> list[Step]:
    found: list[Step] = []
    for token in _tokens(page):
        if token.type in ("fence", "code_block") and token.map:
            line, language = token.map[0] + 2, token.info.partition(",")[0]
            if language in SHELLS:
                found += _commands(page, line, token.content)
            elif language == "console":
                found += _transcript(page, line, token.content)
            else:
                found.append(Step(page, line, language, token.content))
    return found


def _commands(page: str, line: int, script: str) -> Iterator[Step]:
    command = comment = ""
    for piece in SHELL_PIECE.findall(script):
        if piece == "\n":
            if command.strip():
                yield Step(page, line, "sh", command.strip(), comment)
            line += command.count("\n") + 1
            command = comment = ""
        elif piece.startswith("#") and not command[-1:].strip():
            comment = piece[1:].strip()
        else:
            command += piece
    assert not command, f"{page}:{line}: the command has no end"


def _transcript(page: str, line: int, text: str) -> Iterator[Step]:
    before, *exchanges = re.split(r"^\$ ", text, flags=re.MULTILINE)
    assert not before, f"{page}:{line}: a console block begins with `$ `"
    for exchange in exchanges:
        command, _, output = exchange.partition("\n")
        yield Step(page, line, "sh", command, output=output)
        line += exchange.count("\n")


def code_spans(page: str) -> list[str]:
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page: str) -> list[str]:
    linking = (token for token in _inline(page) if token.type in ("link_open", "image"))
    return [str(token.attrs.get("href") or token.attrs["src"]) for token in linking]


def anchors(page: str) -> set[str]:
    """As GitHub makes them."""
    tokens, seen, made = _tokens(page), Counter[str](), set()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children or [])
            anchor = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            made.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return made
