"""The commands and options that sentences and tables name are those of `--help`."""

import re
import subprocess
from functools import cache

import pytest

from harness.broker import BINARY, REPOSITORY
from manual.markdown import PAGES, code_spans

# Text in the formats of files.
NOT_COMMANDS = {"baton keys 1", "baton key id", "baton keychain"}


@cache
def help_of(command):
    return subprocess.check_output([BINARY, *command, "--help"], text=True, env={})


def subcommands(command):
    listing = re.search(r"^Commands:\n((?:  .*\n)+)", help_of(command), re.MULTILINE)
    return set(re.findall(r"^  (\S+)", listing[1], re.MULTILINE)) - {"help"} if listing else set()


def fault_in(text):
    command = ()
    for word in text.split():
        if word in subcommands(command):
            command += (word,)
        elif re.fullmatch(r"[a-z][a-z-]*", word) and subcommands(command):
            return f"`{' '.join(('baton', *command))}` has no command `{word}`"
        else:
            break
    for option in re.findall(r"--[a-z][a-z-]*", text):
        if not re.search(rf"{option}(?![\w-])", help_of(command)):
            return f"`{' '.join(('baton', *command))}` has no option `{option}`"
    return None


def command_rows():
    """The first entry of each row in the table of commands, and any that follow it in its cell."""
    page = (REPOSITORY / "docs/cli.md").read_text()
    table = page.partition("\n## Commands\n")[2].partition("\n## ")[0]
    return [re.findall(r"`(.*?)`", row.split(" | ")[0]) for row in table.splitlines() if "`" in row]


def test_sentences_name_only_what_exists():
    named = [(page, it) for page in PAGES for it in code_spans(page) if it.startswith("baton ")]
    assert named
    faults = [(page, it, fault_in(it.removeprefix("baton "))) for page, it in named]
    assert [fault for fault in faults if fault[2] and fault[1] not in NOT_COMMANDS] == []


def test_the_table_of_commands_has_them_all_and_no_other():
    rows = command_rows()
    assert subcommands(()) - {entry.split()[0] for row in rows for entry in row} == set()
    assert [fault for row in rows if (fault := fault_in(row[0]))] == []


def test_the_table_of_settings_has_every_option_of_serve():
    def options(command):
        return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", help_of(command), re.MULTILINE))

    page = " ".join(code_spans("docs/operations.md"))
    assert options(("serve",)) - options(()) - set(re.findall(r"--[\w-]+", page)) == set()


@pytest.mark.parametrize(
    ("command", "pages"),
    [
        ("queue create", ["destinations"]),
        ("manager alter", ["operations"]),
        ("store create", ["stores"]),
        ("user create", ["security"]),
        ("channel create", ["security", "channels", "multicast"]),
        ("route create", ["routes", "channels"]),
        ("transport create", ["transports", "rendezvous"]),
    ],
)
def test_every_attribute_is_on_its_page(command, pages):
    attributes = set(re.findall(r"^  (\w+)=", help_of(tuple(command.split())), re.MULTILINE))
    spans = " ".join(span for page in pages for span in code_spans(f"docs/{page}.md"))
    assert attributes
    assert attributes - {"description", *re.findall(r"\w+", spans)} == set()
