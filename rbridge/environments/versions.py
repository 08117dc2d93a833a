"""Names and version numbers as R has them."""

import re
from collections.abc import Iterable
from datetime import date

from rbridge.errors import RPackageError

OLDEST_R = "3.5"
# These come with R, and have its version.
BASE_PACKAGES = {
    *("base", "compiler", "datasets", "grDevices", "graphics", "grid", "methods", "parallel"),
    *("splines", "stats", "stats4", "tcltk", "tools", "translations", "utils"),
}
# CRAN publishes no table of R's own releases. These dates are those of each `R.version.string`.
_RELEASES = """
    3.4.4 2018-03-15  3.5.0 2018-04-23  3.5.1 2018-07-02  3.5.2 2018-12-20  3.5.3 2019-03-11
    3.6.0 2019-04-26  3.6.1 2019-07-05  3.6.2 2019-12-12  3.6.3 2020-02-29  4.0.0 2020-04-24
    4.0.1 2020-06-06  4.0.2 2020-06-22  4.0.3 2020-10-10  4.0.4 2021-02-15  4.0.5 2021-03-31
    4.1.0 2021-05-18  4.1.1 2021-08-10  4.1.2 2021-11-01  4.1.3 2022-03-10  4.2.0 2022-04-22
    4.2.1 2022-06-23  4.2.2 2022-10-31  4.2.3 2023-03-15  4.3.0 2023-04-21  4.3.1 2023-06-16
    4.3.2 2023-10-31  4.3.3 2024-02-29  4.4.0 2024-04-24  4.4.1 2024-06-14  4.4.2 2024-10-31
    4.4.3 2025-02-28  4.5.0 2025-04-11  4.5.1 2025-06-13  4.5.2 2025-10-31  4.5.3 2026-03-11
"""
# No environment can have these, but a paper that states one tells its time by it.
_EARLIER = """
    3.0.0 2013-04-03  3.0.1 2013-05-16  3.0.2 2013-09-25  3.0.3 2014-03-06  3.1.0 2014-04-10
    3.1.1 2014-07-10  3.1.2 2014-10-31  3.1.3 2015-03-09  3.2.0 2015-04-16  3.2.1 2015-06-18
    3.2.2 2015-08-14  3.2.3 2015-12-10  3.2.4 2016-03-10  3.2.5 2016-04-14  3.3.0 2016-05-03
    3.3.1 2016-06-21  3.3.2 2016-10-31  3.3.3 2017-03-06  3.4.0 2017-04-21  3.4.1 2017-06-30
    3.4.2 2017-09-28  3.4.3 2017-11-30
"""
R_RELEASES, EVERY_R_RELEASE = (
    {r: date.fromisoformat(day) for r, day in re.findall(r"(\S+) (\S+)", text)}
    for text in (_RELEASES, _EARLIER + _RELEASES)
)

NAME = r"[A-Za-z][A-Za-z0-9.]{0,99}(?<!\.)"
VERSION = r"[0-9]{1,10}(?:[.-][0-9]{1,10}){0,9}"


def checked_name(name: object) -> str:
    """Names and versions become parts of paths and addresses, so they must be no more than that."""
    if not (isinstance(name, str) and re.fullmatch(NAME, name)):
        raise ValueError(f"{name!r:.80} is not the name of an R package.")
    return name


def checked_version(version: object, name: str) -> str:
    if not (isinstance(version, str) and re.fullmatch(VERSION, version)):
        raise ValueError(f"{version!r:.80} is not a version of {name}. Write it like '4.1-4'.")
    return version


def numbers(version: str) -> tuple[int, ...]:
    """For comparing. R writes 4.1-4, 4.1.4 and 4.1.4.0 alike, and conda-forge 4.1_4."""
    parts = list(map(int, re.findall(r"\d+", version)))
    while parts and not parts[-1]:
        parts.pop()
    return tuple(parts)


def series_of(r: str) -> tuple[int, ...]:
    return (*numbers(r), 0)[:2]


def is_in_series(version: str, series: str) -> bool:
    """Whether an R such as 4.1.3 is the one meant by "4", "4.1" or "4.1.3"."""
    return f"{version}.".startswith(f"{series}.")


def nearest_first(wanted: str, available: Iterable[str]) -> list[str]:
    """The next version on each side. The later one is nearer, unless it starts another series."""
    ordered, target = sorted(available, key=numbers), numbers(wanted)
    above = [version for version in ordered if numbers(version) > target][:1]
    below = [version for version in ordered if numbers(version) < target][-1:]

    def series(one: str) -> list[bool]:
        return [(*numbers(one), 0)[:n] != (*target, 0)[:n] for n in (1, 2)]

    return sorted(above + below, key=series)


def current_on(day: date, dates: dict[str, date]) -> str | None:
    """The last version that was published by the end of that day."""
    published = [version for version, when in dates.items() if when <= day]
    return max(published, key=lambda version: (dates[version], numbers(version)), default=None)


def too_old(user: str, name: str, least: str, version: str) -> RPackageError:
    return RPackageError(
        f"{user} needs {name} {least} or later, and this has {version}. Ask for another version of "
        "one of them."
    )
