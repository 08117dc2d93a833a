"""What a paper's files say of the R and the day that it was written with."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import PurePosixPath

from rbridge.convert.formula import split_at
from rbridge.environments.project_files import day_of_mirror, first_day
from rbridge.environments.versions import EVERY_R_RELEASE, is_in_series

_DAY, _R = r"(\d{4}-\d\d-\d\d)", r"([2-9]\.\d(?:\.\d)?)(?!\.?\d)"
_IN_PROSE = re.compile(rf"(?<!built under )\bR[ ,(:]+(?:[Vv]ersion:? |[Vv]\.? ?)?{_R}")
_FREEZING = re.compile(
    r"\b((?:create_|use_)?checkpoint(?=\s*\()|setSnapshot|groundhog\.library|meta\.groundhog)\b"
)
_IMAGE = re.compile(
    r"(?im)^\s*FROM\s+(?:--\S+\s+)?(?:\S+/)?"
    rf"(?:rocker/[\w.-]+:|r-base:|bioconductor\w*:\S*-R-){_R}"
)
_BINDER = re.compile(rf"\s*r-(?:{_R}-)?{_DAY}")
_CODE = (".r", ".rmd", ".qmd", ".rnw", ".rprofile")


@dataclass(frozen=True)
class Statement:
    """`where` is as in "checkpoint() in run.R"."""

    where: str
    r: str | None = None
    day: date | None = None

    def __str__(self) -> str:
        if not (self.r or self.day):
            return f"{self.where}, whose day cannot be read"
        said = [f"R {self.r}" * bool(self.r), f"the day {self.day}" * bool(self.day)]
        return f"{' and '.join(filter(None, said))}, which {self.where} states"


def statements_in(texts: Mapping[str, str]) -> list[Statement]:
    """What a tool acts on comes before what prose says."""
    code = "\n".join(without_comments(text) for name, text in texts.items() if _is_code(name))
    acted_on = [one for name, text in texts.items() for one in _acted_on(name, text, code)]
    in_prose = {
        r: name for name in reversed(list(texts)) for r in _IN_PROSE.findall(texts[name])[::-1]
    }
    order = {name: n for n, name in enumerate(texts)}
    rs = sorted(in_prose, key=lambda r: (order[in_prose[r]], texts[in_prose[r]].find(r)))
    return [*acted_on, *(Statement(in_prose[r], r) for r in rs if _releases(r) or "4" < r < "6")]


def is_before(day: date, r: str | None) -> bool:
    """Whether that R was not yet out."""
    return bool(r) and day < min(_releases(r or ""), default=day)


def arguments_at(code: str, start: int) -> str:
    """From there to the end of the call that begins there, or in which it stands."""
    rest = code[start : start + 5000].lstrip()
    return split_at(rest.removeprefix("("), ")")[0]


def last_release(r: str | None) -> date | None:
    return max(_releases(r), default=None) if r else None


def _releases(r: str) -> list[date]:
    return [day for one, day in EVERY_R_RELEASE.items() if is_in_series(one, r)]


def _is_code(name: str) -> bool:
    return name.lower().endswith(_CODE)


def _acted_on(name: str, text: str, all_code: str) -> Iterator[Statement]:
    base = PurePosixPath(name.lower()).name
    if base == "runtime.txt" and (found := _BINDER.match(text)):
        yield Statement(name, found[1], first_day([found[2]]))
    elif "dockerfile" in base:
        text = re.sub(r"(?m)^\s*#.*", "", text)
        given = dict(re.findall(r"(?im)^\s*ARG\s+(\w+)=[\"']?([^\s\"']+)", text))
        text = re.sub(r"\$\{?(\w+)\}?", lambda found: given.get(found[1], found[0]), text)
        r = next(iter(_IMAGE.findall(text)), None)
        if (day := day_of_mirror(text) or _frozen_on(r)) or r:
            yield Statement(name, r, day)
    elif _is_code(name):
        code = without_comments(text)
        for call in _FREEZING.finditer(code):
            arguments = arguments_at(code, call.end())
            r = re.search(rf"(?i)r[._]version\s*=\s*[\"']{_R}", arguments)
            day = first_day(_days_given(arguments, f"{code}\n{all_code}"))
            yield Statement(f"{call[1]}() in {name}", r and r[1], day)
        if day := day_of_mirror(code):
            yield Statement(f"the mirror in {name}", None, day)


def without_comments(code: str) -> str:
    """Line by line, since a document's prose has lone quotes."""
    return re.sub(r"""("[^"\n]*"|'[^'\n]*')|#.*""", lambda found: found[1] or "", code)


def _days_given(arguments: str, code: str) -> Iterator[str]:
    """As a text, or as a variable that holds one."""
    yield from re.findall(rf"[\"']{_DAY}[\"']", arguments)
    for name in re.findall(r"(?<![\w.\"'])[A-Za-z.][\w.]*+(?!\s*[=(])", arguments):
        yield from re.findall(rf"(?<![\w.]){re.escape(name)}\s*(?:<-|=)\s*[\"']{_DAY}", code)


def _frozen_on(r: str | None) -> date | None:
    """A rocker image keeps the packages of the last day on which its R was current."""
    if (released := last_release(r)) is None:
        return None
    later = [day for day in EVERY_R_RELEASE.values() if day > released]
    return min(later) - timedelta(1) if later else None
