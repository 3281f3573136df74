"""Checks of the user's arguments, whose errors say what is expected."""

from collections.abc import Iterable

LONGEST = 10 * 365 * 24 * 3600  # seconds, of a lease or a wait


def seconds(name: str, value: object, least: float = 0) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name} is {value!r}: expected a number of seconds")
    if not least <= value <= LONGEST:  # NaN fails too
        raise ValueError(f"{name} is {value!r}: expected from {least:g} seconds to 10 years")
    return value


def positive(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{name} is {value!r}: expected an integer")
    if value < 1:
        raise ValueError(f"{name} is {value!r}: expected 1 or more")
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name} is {value!r}: expected True or False")
    return value


def text(name: str, value: object) -> str:
    """Check a string. The error leaves the value out, since it may be a password."""
    if not isinstance(value, str):
        raise TypeError(f"{name} is of type {type(value).__name__}: expected a str")
    return value


def texts(name: str, values: object) -> list[str]:
    """Check a string, or a collection of at least one."""
    if isinstance(values, str):
        return [values]
    if isinstance(values, bytes) or not isinstance(values, Iterable):
        raise TypeError(f"{name} is of type {type(values).__name__}: expected a str, or a list of them")
    checked = [text(f"an item of {name}", value) for value in values]
    if not checked:
        raise ValueError(f"{name} is empty: expected at least one")
    return checked


def known(given: Iterable[str], expected: Iterable[str]) -> None:
    """Check the names of keyword arguments."""
    if unknown := set(given) - set(expected):
        raise TypeError(f"{min(unknown)!r} is not an option: expected one of {', '.join(expected)}")
