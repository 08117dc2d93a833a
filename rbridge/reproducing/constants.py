"""The numbers that a paper's code types in, and the values that they can have reached."""

import re
from collections import defaultdict

from rbridge.reproducing.journal import Marks, Step
from rbridge.reproducing.passed_on import TEXT_OR_COMMENT, typed_numbers, uncommented

# Most code types smaller whole numbers, for reasons of its own.
LEAST_TELLING = 20
# What is compared, subtracted or divided does not come out as it went in.
_BEFORE = r"(?:[<>=!]=|<(?!-)|(?<![-%|])>|/|(?<=[\w)\]]) *-(?!>))\s*"
_AFTER = r" *(?:[<>=!]=|<(?![-<])|>|/|-(?!>))"
_COMPARED = re.compile(r"(?:[<>=!]=|<|(?<![-%|])>)\s*[\d.]+")
# A text that opens with a number, such as "60" or "60 min".
_LABEL = re.compile(r"""["'](\d{1,9})(?![\w.])""")
_LISTED = re.compile(r"(?<![\w.\[,])c\((?:\s*-?[\d.]+\s*,){2}[-\d.,\s]+\)")
# These set or find values in ways that the names in the code do not show.
_HIDING = {
    *("assign", "list2env", "attach", "options", "Sys.setenv", "set", "setattr", "setMethod"),
    *("eval", "evalq"),
}
_FINDING = {
    *("get", "get0", "mget", "eval", "evalq", "ls", "do.call", "match.fun", "source", "sym"),
    *("glue", "glue_data", "str_glue", "str_interp", "knit_expand", "sqldf", "as.formula"),
}


class Constants:
    """It takes the statements in their order, and gives out the bits of `Marks.constants`."""

    def __init__(self) -> None:
        self._typers = defaultdict[float, list[int]](list)
        self._n_typers = 0
        # Those that any later statement may meet.
        self._loose = 0

    def note(self, step: Step, marks: Marks, names: set[str]) -> int:
        """The bits that a statement has beside those of its variables and files."""
        is_stored = marks.are_bare and not (step.uses or step.is_function)
        labels = {float(found[1]) for found in _LABEL.finditer(step.text)}
        labels |= typed_numbers(" ".join(_LISTED.findall(step.text)))
        typed = [
            value
            for value in typed_numbers(_without_thresholds(step.text))
            if value % 1 or (value >= LEAST_TELLING and (is_stored or value in labels))
        ]
        for value in typed:
            self._typers[value].append(self._n_typers)
        own = bool(typed) << self._n_typers
        self._n_typers += bool(typed)
        is_method = step.is_function and any(map(_is_method, step.replaces))
        if is_method or not _HIDING.isdisjoint(names):
            self._loose |= own | marks.constants
        return own | self._loose if _FINDING.isdisjoint(names) else (1 << self._n_typers) - 1

    def can_be_in(self, size: float, bits: int) -> bool:
        return any(bits >> n & 1 for n in self._typers.get(size, ()))


def is_only_an_operand(name: str, code: str) -> bool:
    """Whether the code has this variable, and only compares, subtracts or divides it."""
    word = rf"(?<![\w.]){re.escape(name)}(?![\w.])"
    rest, n_found = re.subn(rf"{_BEFORE}{word}|{word}(?={_AFTER})", "?x", uncommented(code))
    return n_found > 0 and not re.search(word, rest)


def _without_thresholds(code: str) -> str:
    """Nor has it comments. Its texts stay whole, since they may be printed."""
    parts = TEXT_OR_COMMENT.split(code)
    return " ".join(
        (part or "") if n % 2 else _COMPARED.sub("", part) for n, part in enumerate(parts)
    )


def _is_method(name: str) -> bool:
    return name.startswith(("print.", "format.", "summary.", "coef.", "predict.", "tidy."))
