"""The broker's refusals, as exceptions."""

from contextlib import contextmanager

import pytest


class RefusedError(Exception):
    """An AMQP error, whether it came in an outcome, a detach or a close."""

    def __init__(self, condition, description=None, info=None):
        super().__init__(f"{condition}: {description}")
        self.condition = condition
        self.description = description
        self.info = info or {}

    @classmethod
    def of(cls, condition):
        if condition is None:
            return cls(None, "ended without an error")
        return cls(condition.name, condition.description, condition.info)


@contextmanager
def refused(reason_code, condition=None, about=None):
    """Expects a refusal that explains itself."""
    with pytest.raises(RefusedError) as caught:
        yield caught
    error = caught.value
    assert error.info.get("reason-code") == reason_code, error
    assert str(reason_code) in error.description, error
    assert error.info["cause"], error
    assert error.info["remedy"], error
    assert condition is None or error.condition == condition, error
    assert about is None or error.info["object"] == about, error.info
