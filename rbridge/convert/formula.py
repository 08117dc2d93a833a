"""Find and rename the variables of an R formula, without R."""

import re
from collections.abc import Iterator, Mapping

_TOKENS = re.compile(
    r"""
    "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | \#[^\n]* | %[^%\n]*%
    | `(?P<quoted>(?:\\.|[^`\\])*)`
    | 0[xX][0-9a-fA-F]+L? | (?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?[Li]?
    | (?P<bare>[\w.]+)
    """,
    re.VERBOSE | re.DOTALL,
)
# A function, an argument's name or a package; or a member of something else.
_NOT_A_VALUE_BEFORE = re.compile(r"\s*(?:\(|=(?!=)|::)")
_MEMBER_OPERATORS = ("$", "@", "::")
_RESERVED = re.compile(
    r"TRUE|FALSE|NULL|Inf|NaN|NA(_\w+_)?|if|else|for|in|while|repeat|break|next|function|\.\.[.\d]+"
)
_SYNTACTIC = re.compile(r"(?:[A-Za-z]|\.(?![0-9]))[A-Za-z0-9._]*")


def is_syntactic(name: str) -> bool:
    """Whether R reads the name without backticks, in any locale."""
    return name != "." and bool(_SYNTACTIC.fullmatch(name)) and not _RESERVED.fullmatch(name)


def backtick(name: str) -> str:
    """A column name as it must be written in a formula."""
    if is_syntactic(name):
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def _occurrences(formula: str) -> Iterator[tuple[re.Match[str], str]]:
    for token in _TOKENS.finditer(formula):
        if token["quoted"] is not None:
            name = re.sub(r"\\(.)", r"\1", token["quoted"], flags=re.DOTALL)
        elif token["bare"] and not _RESERVED.fullmatch(token["bare"]):
            name = token["bare"]
        else:
            continue
        # Only a few characters are looked at, so that a long formula costs linear time.
        before = formula[max(0, token.start() - 8) : token.start()].rstrip()
        if not before.endswith(_MEMBER_OPERATORS) and not _NOT_A_VALUE_BEFORE.match(
            formula, token.end()
        ):
            yield token, name


def variables(formula: str) -> list[str]:
    """The names that the formula looks up, in order, with "." for R's dot."""
    return list(dict.fromkeys(name for _, name in _occurrences(formula)))


def rename_variables(formula: str, new_names: Mapping[str, str]) -> str:
    pieces, position = [], 0
    for token, name in _occurrences(formula):
        if name in new_names:
            pieces += [formula[position : token.start()], new_names[name]]
            position = token.end()
    return "".join([*pieces, formula[position:]])


def split_sides(formula: str) -> tuple[str, str]:
    """The text before and after the first tilde that is not inside a name or a string."""
    masked = _TOKENS.sub(lambda token: " " * len(token[0]), formula)
    tilde = masked.find("~")
    return (formula[:tilde], formula[tilde + 1 :]) if tilde >= 0 else ("", formula)


def without_comments(formula: str) -> str:
    return _TOKENS.sub(lambda token: "" if token[0].startswith("#") else token[0], formula)


def _in_context(formula: str) -> Iterator[tuple[str, str | None, str, str]]:
    """Each variable, with the function whose brackets hold it and the symbols on either side."""
    formula = without_comments(formula)
    masked = _TOKENS.sub(lambda token: "x" * len(token[0]), formula)
    masked = re.sub(r"[=!<>]=", "<<", masked)
    enclosing: list[str] = []
    position = 0
    for token, name in _occurrences(formula):
        for bracket in re.finditer(r"(x*)\s*\(|\)", masked[position : token.start()]):
            if bracket[0] != ")":
                enclosing.append(formula[position + bracket.start(1) : position + bracket.end(1)])
            elif enclosing:
                enclosing.pop()
        before = masked[position : token.start()].rstrip()[-1:]
        position = token.end()
        after = masked[position : position + 80].lstrip()[:1]
        yield name, enclosing[-1] if enclosing else None, before, after


def only_subtracted(formula: str) -> set[str]:
    """The variables that occur only as in `y ~ . - id`."""
    subtracted: set[str] = set()
    used: set[str] = set()
    for name, function, before, after in _in_context(formula):
        is_removed = function is None and before == "-" and after in ("", "+", "-")
        (subtracted if is_removed else used).add(name)
    return subtracted - used


def whole_arguments(formula: str) -> Iterator[tuple[str, str]]:
    """Each variable that is by itself an argument of a function, and that function."""
    for name, function, before, after in _in_context(formula):
        if function and before in ("(", ",", "=") and after in (",", ")"):
            yield name, function
