"""Every block of every page is followed by a test, or is exempt for a reason."""

import re
from pathlib import Path

from harness.broker import REPOSITORY
from manual.elsewhere import EXEMPTIONS
from manual.markdown import PAGES, code_spans, steps
from manual.page import Page

EVERY_STEP = [step for page in PAGES for step in steps(page)]
RUNNER = re.compile(r"(?<![\w/])((?:bench|tests/\w+)/\w+) ([^#>]*)")


def test_each_page_with_steps_has_a_test():
    sources = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    followed = re.findall(r'^@follows\("(.*)"\)$', sources, re.MULTILINE)
    assert [str(step) for name in PAGES if name not in followed for step in Page(name).left] == []


def test_each_exemption_is_needed_and_names_what_exists():
    for exemption in EXEMPTIONS:
        assert any(map(exemption.applies_to, EVERY_STEP)), exemption
        assert not exemption.covered_by or (REPOSITORY / exemption.covered_by).exists(), exemption


def test_the_long_runs_exist_and_have_the_options_that_are_shown():
    texts = [step.text for step in EVERY_STEP if step.is_command]
    texts += [span for page in PAGES for span in code_spans(page)]
    shown = [match for text in texts for match in RUNNER.findall(text)]
    assert shown
    for name, arguments in shown:
        program = REPOSITORY / name
        assert program.is_file(), name
        sources = "".join(path.read_text() for path in program.parent.glob("*.py"))
        for option in re.findall(r"(?<!\S)--[\w-]+", arguments):
            assert f'"{option}"' in sources, f"{name} has no {option}"
