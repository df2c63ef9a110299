"""An assertion for the test programs."""

from collections.abc import Callable
from typing import Any


def raises(kind: type[BaseException], words: str, work: Callable[[], object]) -> Any:
    try:
        work()
    except kind as error:
        assert words in str(error), error
        return error
    raise AssertionError(f"no {kind.__name__}: {words}")
