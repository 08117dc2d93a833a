"""Two values as they were saved, whether they agree, and how much it matters if they do not."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from enum import Enum
from typing import NamedTuple

NUMBER = r"-?(?:\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
# A dash between two numbers makes a range, and digits within a name are part of it.
VALUE = re.compile(rf"(?:([<>\u2264\u2265]=?) ?)?(?<![\w.])({NUMBER})")
_MINUS = re.compile(r"\u2212|\$-\$|(?<![\d%])[\u2010-\u2015](?=\.?\d)")
_ESCAPE = re.compile(r"<U\+0*([0-9A-F]{2,5})>")
# The ways in which knitr, and then pandoc, write an inline 1.3e-10.
_POWER = re.compile(
    r"(?<![\w.])(?:([\d.]+) ?(?:\u00d7|\\times|&times;) ?10|10|(\d\.\d+))"
    r"(?:\^\{?|<sup>)(-?\d+)(?:\}|</sup>|\^)?"
)
_P_VALUE = re.compile(r"(?i)(?<![a-z])(pr?|p.?val(ue)?s?|p.?adj|sig|fdr|q.?val(ue)?)(?![a-z])")
_GARBLED = re.compile(r"\ufffd|<[0-9a-f]{2}>|[\u00c2\u00c3\u00e2][^ -~]")
# Beyond so many rows, equal ones are only counted.
MOST_SPELT_OUT = 200
# Later digits depend on the processor and the order of summing.
_DIGITS_COMPARED = 10
# An optimiser stops within these of its answer, in a number with all its digits and in any other.
_OF_AN_UNROUNDED, _OF_A_ROUNDED = 1e-6, 5e-8
# What is left of a zero after rounding errors.
_NOISE = (1e-19, 1e-9)
_LEVEL = 0.05
Places = list[tuple[int | None, int | None]]


class Outcome(Enum):
    SAME = "same"
    NEGLIGIBLE = "negligible"
    DIFFERENT = "different"
    # They are not the same, but wording or the console's width could be the cause.
    UNCLEAR = "unclear"
    SKIPPED = "skipped"


class Pair(NamedTuple):
    """One side is None if only the other has the value. It stands for `n` such pairs.

    `key` names the authors' value, whatever it is paired with. In a text, `at` is the position of
    our token, or of the nearest.
    """

    key: Hashable
    where: str
    authors: str | None
    ours: str | None
    outcome: Outcome
    label: str = ""
    note: str = ""
    n: int = 1
    at: int = -1
    is_output: bool = True
    # The table that holds it, in a file of several.
    part: str = ""


def skipped(where: str, why: str, n: int) -> Pair:
    return Pair(where, where, None, None, Outcome.SKIPPED, note=why, n=n)


def plainly(text: str) -> str:
    """With one form of each character, also of those that R on Windows spells as <U+00FC>."""
    if text.isascii() and not any(sign in text for sign in ("$", "<U+", "\x1b", "^", "<sup")):
        return text
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), re.sub(r"\x1b\[[\d;]*m", "", text))
    text = _MINUS.sub("-", unicodedata.normalize("NFKC", text))
    return _POWER.sub(lambda found: f"{found[1] or found[2] or 1}e{found[3]}", text)


def as_float(text: str | None) -> float:
    found = VALUE.fullmatch(text or "")
    return float(found[2].replace(",", "")) if found else math.nan


def last_place(text: str) -> float:
    """What one unit of the last digit is worth."""
    mantissa, _, exponent = text.lower().partition("e")
    power = int(exponent[:5] or 0) - len(mantissa.partition(".")[2])
    return 10.0 ** max(-320, min(power, 300))


def digits_of(text: str) -> str:
    return re.sub(r"\D", "", text.lower().partition("e")[0]).lstrip("0")


def compare_numbers(authors: str, ours: str, label: str, is_exact: bool = False) -> Outcome:
    """To the authors' own last digit, unless the file holds numbers and not their digits."""
    if authors == ours:
        return Outcome.SAME
    theirs, own = as_float(authors), as_float(ours)
    bounds = [text[0] if text[0] in "<>\u2264\u2265" else "" for text in (authors, ours)]
    if bounds[0] != bounds[1]:
        holds = own <= theirs if bounds[0] in ("<", "\u2264") else own >= theirs
        return Outcome.SAME if bounds[0] and not bounds[1] and holds else Outcome.DIFFERENT
    gap, size, n_digits = abs(theirs - own), max(abs(theirs), abs(own)), len(digits_of(authors))
    unit = last_place(authors)
    # R prints 0, 3 or 1e+05 only for a number that is whole.
    is_whole = unit >= 1 and "." not in authors and n_digits < 4
    allowed = 0 if is_exact or is_whole else unit / 2 * (1 + 1e-9)
    if gap <= max(allowed, size * 10.0**-_DIGITS_COMPARED / 2) or theirs == own:
        return Outcome.SAME
    bound = _OF_AN_UNROUNDED if n_digits >= _DIGITS_COMPARED else _OF_A_ROUNDED
    if (gap <= size * bound and not own.is_integer()) or _are_noise(authors, ours, label):
        return Outcome.NEGLIGIBLE
    return Outcome.DIFFERENT


def _are_noise(authors: str, ours: str, label: str) -> bool:
    """Two tiny numbers that stand for zero. Noise shares no digits, as a slip does."""
    sizes = [abs(as_float(text)) for text in (authors, ours)]
    if _P_VALUE.search(label) or not all(s == 0 or _NOISE[0] < s < _NOISE[1] for s in sizes):
        return False
    theirs, own = digits_of(authors), digits_of(ours)
    n_changed = sum(a != b for a, b in zip(theirs, own, strict=False))
    is_slip = len(theirs) == len(own) and n_changed <= (len(own) > 1) + (len(own) > 3)
    has_both_signs = as_float(authors) * as_float(ours) <= 0
    return not is_slip and bool(label or has_both_signs or max(sizes) < 1e-13 or _is_dyadic(ours))


def _is_dyadic(text: str) -> bool:
    """What cancels leaves a small multiple of a power of two."""
    whole = math.frexp(as_float(text))[0] * 2**20
    return len(digits_of(text)) >= _DIGITS_COMPARED and abs(whole - round(whole)) < 1e-3


def weight_of(pair: Pair) -> str:
    """What a difference changes."""
    if not (pair.authors and pair.ours):
        return "missing"
    theirs, own = as_float(pair.authors), as_float(pair.ours)
    if math.isnan(theirs - own):
        return "significance" if pair.authors.count("*") != pair.ours.count("*") else "label"
    are_small = [
        value < _LEVEL or (value == _LEVEL and text[0] == "<")
        for value, text in ((theirs, pair.authors), (own, pair.ours))
    ]
    is_p = _P_VALUE.search(pair.label) and 0 <= min(theirs, own) <= max(theirs, own) <= 1
    if is_p and are_small[0] != are_small[1]:
        return "significance"
    if theirs * own < 0:
        return "sign"
    unit = last_place(pair.authors) * (len(digits_of(pair.authors)) > 1 and "." in pair.authors)
    return "last digits" if abs(theirs - own) <= max(1.5 * unit, abs(own) / 1000) else "size"


def is_same_text(authors: str, ours: str) -> bool:
    """But for what another locale does to characters beyond ASCII."""
    is_garbled = _GARBLED.search(authors) or _GARBLED.search(ours)
    return authors == ours or (bool(is_garbled) and in_ascii(authors) == in_ascii(ours))


def in_ascii(text: str) -> str:
    return re.sub(r"<[0-9a-f]{2}>|[^ -~]", "", text)


def matched(*keys: tuple[Sequence[Hashable], Sequence[Hashable]]) -> Places:
    """Places on two sides that share the first key, then the next, and then the rest in order."""
    left, right = (list(range(len(side))) for side in keys[0])
    partners: dict[int, int] = {}
    for theirs, own in keys:
        free = _numbered(own, right)
        partners |= {i: free[key] for key, i in _numbered(theirs, left).items() if key in free}
        taken = set(partners.values())
        left, right = [i for i in left if i not in partners], [j for j in right if j not in taken]
    partners |= dict(zip(left, right, strict=False))
    places: Places = [(i, partners.get(i)) for i in range(len(keys[0][0]))]
    return [*places, *((None, j) for j in right[len(left) :])]


def _numbered(labels: Sequence[Hashable], places: list[int]) -> dict[tuple[Hashable, int], int]:
    seen, found = Counter[Hashable](), {}
    for place in places:
        found[labels[place], seen[labels[place]]] = place
        seen[labels[place]] += 1
    return found
