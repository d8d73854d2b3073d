"""A page that a test goes through, taking each of its steps once."""

import functools
from collections.abc import Callable
from typing import Any

import pytest

from manual.elsewhere import is_covered_elsewhere
from manual.markdown import Step, steps

Test = Callable[..., None]


class Page:
    def __init__(self, name: str) -> None:
        self.left = [step for step in steps(name) if not is_covered_elsewhere(step)]

    def step(self, text: str) -> Step:
        """Takes the first step that has this text."""
        return self.left.pop(self._index(text))

    def until(self, text: str) -> list[Step]:
        """Takes the commands that come before that step."""
        return self._take_commands(self._index(text))

    def rest(self) -> list[Step]:
        """Takes all commands."""
        return self._take_commands(len(self.left))

    def _index(self, text: str) -> int:
        matching = [index for index, step in enumerate(self.left) if text in step.text]
        assert matching, f"no step that is left has {text!r}"
        return matching[0]

    def _take_commands(self, end: int) -> list[Step]:
        taken = [step for step in self.left[:end] if step.is_command]
        self.left = [step for step in self.left if step not in taken]
        return taken


def follows(name: str) -> Callable[[Test], Test]:
    """Gives a test this page, and fails it if it leaves a step."""

    def decorate(test: Test) -> Test:
        @functools.wraps(test)
        def checked(page: Page, **fixtures: Any) -> None:
            test(page, **fixtures)
            assert not page.left, "not followed:\n" + "\n".join(map(str, page.left))

        marked: Test = pytest.mark.parametrize("page", [name], indirect=True)(checked)
        return marked

    return decorate
