"""Which of the authors' files are outputs of their code, and which of ours goes with each."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from rbridge.reproducing.comparing.files import PICTURES, kind_of
from rbridge.reproducing.folder import path_parts
from rbridge.reproducing.planning import Plan
from rbridge.reproducing.scripts import Script, is_document

_REPORTS = (".md", ".html")
_SETTING_UP = {"::", "$", "knitr", "opts_chunk", "opts_knit", "set", "library"}


def _stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0].lower()


def _by_name(files: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict[str, list[str]](list)
    for name in files:
        found[posixpath.basename(name).lower()].append(name)
    return found


def _exactly_named(plan: Plan, scripts: Iterable[Script], with_comments: bool) -> set[str]:
    """The files to which the scripts' own paths lead, from a folder in which they may run."""
    spelt = {name.lower(): name for name in plan.files}
    folders = {entry.script: entry.folder for entry in plan.entries}
    found = set()
    for script in scripts:
        own = posixpath.dirname(script.path)
        starts = dict.fromkeys([folders.get(script.path, own), *folders.values(), own, ""])
        for path in (*script.writes, *(script.once_wrote if with_comments else ())):
            places = (posixpath.join(one, path.replace("\\", "/")).lower() for one in starts)
            found |= set([spelt[p] for p in map(posixpath.normpath, places) if p in spelt][:1])
    return {name for name in found if kind_of(name) not in PICTURES}


def outputs_to_hold(plan: Plan) -> set[str]:
    """Those that are known before the run. It shows the others as it writes to them."""
    scripts = {script.path for script in (*plan.reached, *plan.others)}
    return _exactly_named(plan, plan.reached, with_comments=False) - scripts


def counterparts(files: Collection[str], written: Collection[str]) -> dict[str, str]:
    """By the authors' file, ours. Theirs may lie elsewhere, and a report have another form."""
    found = {name: name for name in written if name in files}
    theirs = _by_name(name for name in files if name not in found)
    ours = _by_name(written)
    for base, names in list(ours.items()):
        for suffix in _REPORTS if base.endswith(_REPORTS) else ():
            ours.setdefault(_stem(base) + suffix, names)
    for base, names in ours.items():
        for name in names:
            is_taken = name in found and kind_of(name) == kind_of(base)
            other = None if is_taken else _nearest(name, theirs.get(base, ()))
            if other and _nearest(other, names) == name:
                found[other] = name
    return found


def _nearest(name: str, others: Iterable[str]) -> str | None:
    """The one that has the most folders in common with it."""
    own = set(path_parts(name)[:-1])
    scores = {other: len(own.intersection(path_parts(other)[:-1])) for other in others}
    best = [other for other, score in scores.items() if score == max(scores.values())]
    return best[0] if len(best) == 1 else None


def not_made_again(
    plan: Plan, remade: Collection[str], written: Collection[str], read: Collection[str]
) -> dict[str, str]:
    """The authors' outputs for which the run has no file, each with what shows it to be one."""
    scripts = [*plan.reached, *plan.others]
    code = {script.path for script in scripts}
    left = [
        n for n in plan.files if n not in remade and n not in code and kind_of(n) not in PICTURES
    ]
    by_name, new = _by_name(left), _by_name(written)
    named = _exactly_named(plan, scripts, with_comments=True).intersection(left)
    patterns = {path_parts(p) for script in scripts for p in (*script.writes, *script.once_wrote)}
    for parts in patterns:
        if "*" in parts[-1]:
            named.update(n for n in left if _fits(n, parts, n in read))
        elif parts[-1] not in new or len(by_name.get(parts[-1], ())) > 1:
            # It may have been moved by hand, or be one of several with that name.
            like = by_name.get(parts[-1], ())
            named.update(n for n in like if n not in read and not _has_twin(n, remade))
    found = dict.fromkeys(sorted(named), "The code names it as an output.")
    knitted = {_stem(s.path) for s in scripts if is_document(s.path) and s.names - _SETTING_UP}
    for name in left:
        if name.endswith(_REPORTS) and _stem(name) in knitted and not _has_twin(name, remade):
            found[name] = "It is the report of a document with code."
    inputs = {posixpath.dirname(name) for name in read if name not in remade}
    outputs = {(posixpath.dirname(name), kind_of(name)) for name in remade}
    for name in left:
        folder = posixpath.dirname(name)
        is_beside = folder and folder not in inputs and (folder, kind_of(name)) in outputs
        if is_beside and not re.match(r"[.~]|readme", _stem(name)) and not name.endswith(_REPORTS):
            found.setdefault(name, "It lies among the outputs, and nothing reads it.")
    return found


def _has_twin(name: str, remade: Collection[str]) -> bool:
    """Whether a file of its name was made again, so that this one is an older copy."""
    return any(posixpath.basename(one) == posixpath.basename(name) for one in remade)


def _fits(name: str, pattern: tuple[str, ...], was_read: bool) -> bool:
    """A pattern such as "*.csv" says too little, as does "data/*.csv" of a file that is read."""
    parts = path_parts(name)
    pattern = tuple(part for part in pattern[:-1] if part != "*") + pattern[-1:]
    has_stem = bool(posixpath.splitext(pattern[-1])[0].strip("*_-. "))
    says_enough = has_stem or (len(pattern) > 1 and len(parts) > 1)
    if was_read and not has_stem and not name.lower().endswith((".rds", ".rdata", ".rda")):
        return False
    pairs = zip(parts[::-1], pattern[::-1], strict=False)
    return says_enough and all(fnmatchcase(a, b.replace("[", "[[]")) for a, b in pairs)
