"""Slips that are put into an article's text."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import isclose

from rbridge.reproducing.tracing.claims import decoy_of
from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.passages import Passage

DIGITS = re.compile(r"\d*[.·]\d+|\d+|[₀-₉]+")
_N_TRIES = 20

# From a number and its digits to other digits.
Slip = Callable[[Printed, str, random.Random], str]


def moved(number: Printed, digits: str, generator: random.Random) -> str:
    text = f"{abs(decoy_of(number, generator).value):.{len(digits.split('.')[-1])}f}"
    return text.removeprefix("0") if digits.startswith(".") else text


def mistyped(number: Printed, digits: str, generator: random.Random) -> str:
    """Two digits change places, or one is another."""
    typed, places = list(digits), [k for k, one in enumerate(digits) if one.isdigit()]
    at = generator.randrange(len(places))
    if at and generator.random() < 0.3:
        first, second = places[at - 1 : at + 1]
        typed[first], typed[second] = typed[second], typed[first]
    else:
        typed[places[generator.choice([at, -1])]] = str(generator.randrange(10))
    new, old = float("".join(typed)), abs(number.value)
    return "".join(typed) if abs(new - old) > 1.5 * number.unit and 0.3 < new / old < 3 else digits


def with_slips(
    passages: Sequence[Passage],
    numbers: Iterable[Printed],
    slip: Slip,
    generator: random.Random,
    groups_apart: int,
) -> tuple[list[Passage], list[Printed]]:
    """With the fractions that were changed. Several close together would hide one another."""
    groups = defaultdict[int, list[tuple[Printed, re.Match[str]]]](list)
    for one in sorted(numbers, key=lambda one: (one.passage, one.start)):
        digits = DIGITS.search(passages[one.passage].text, one.start, one.end)
        is_plain = digits and "." in digits[0] and isclose(float(digits[0]), abs(one.value))
        if digits and is_plain and isclose(10.0 ** -len(digits[0].split(".")[1]), one.unit):
            groups[one.group] += [(one, digits)] * (not one.is_bound)
    edited, chosen = list(passages), list[Printed]()
    for group in generator.sample(sorted(groups), len(groups)):
        if not groups[group] or any(abs(group - one.group) < groups_apart for one in chosen):
            continue
        number, digits = generator.choice(groups[group])
        tries = (slip(number, digits[0], generator) for _ in range(_N_TRIES))
        # With the same length, every number keeps its place.
        if new := next((t for t in tries if t != digits[0] and len(t) == len(digits[0])), None):
            old = edited[number.passage]
            text = old.text[: digits.start()] + new + old.text[digits.end() :]
            edited[number.passage] = replace(old, text=text)
            chosen.append(number)
    return edited, chosen
