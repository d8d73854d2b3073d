"""Comparing what a page shows with what Baton gave. `…` stands for any text."""

import json
import re
from collections.abc import Collection
from typing import Any


def _pattern(shown: str, varying: Collection[str] = ()) -> str:
    for example in varying:
        assert example in shown, f"the page no longer shows {example!r}"
        shown = shown.replace(example, "…")
    return ".*".join(re.escape(part) for part in " ".join(shown.split()).split("…"))


def assert_shows(shown: str, actual: str, varying: Collection[str] = ()) -> None:
    """Spacing aside, `actual` has that text. `varying` are its parts that are only examples."""
    found = re.search(_pattern(shown, varying), " ".join(actual.split()))
    assert found, f"the page shows:\n{shown}\nbut Baton gave:\n{actual}"


def assert_shows_json(shown: str, actual: Any, varying: Collection[str] = ()) -> None:
    """Of the fields in `varying`, only the types must agree."""

    def compare(example: Any, real: Any, field: str) -> None:
        complaint = f"the page has {field} as {example!r}, but Baton gave {real!r}"
        assert type(example) is type(real), complaint
        if field in varying:
            return
        if isinstance(example, dict):
            assert example.keys() == real.keys(), complaint
            for name in example:
                compare(example[name], real[name], name)
        elif isinstance(example, list):
            assert len(example) == len(real), complaint
            for pair in zip(example, real, strict=True):
                compare(*pair, field=field)
        elif isinstance(example, str):
            assert re.fullmatch(_pattern(example), real), complaint
        else:
            assert example == real, complaint

    compare(json.loads(shown), actual, "the whole")
