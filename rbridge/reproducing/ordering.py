"""Which scripts to run, in what order, from which folder, and which of them share one R."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rbridge.base.graphs import reachable
from rbridge.reproducing.folder import path_parts, text_of
from rbridge.reproducing.scripts import Script, is_document

_MASTER = re.compile(
    r"(?i)master|reproduc|replicat|(?<![a-z\d])(main|make|run|render|all|00?)(?![a-z\d])|runall"
)
_SETUP = re.compile(r"(?i)set.?up|init|config|pream|librar|packages|^00?\D")
_PIPELINES = {"_targets.R": "tar_make", "_drake.R": "r_make"}


@dataclass(frozen=True)
class Entry:
    """A script that is started. Those with the same `session` share one R.

    `root` is the folder in which `here()` is to start, if nothing marks it and it is not the top.
    """

    script: str
    folder: str
    session: int
    root: str = ""


class Project:
    """`book` has the chapters of a bookdown project in their order. They share one R."""

    def __init__(
        self, scripts: dict[str, Script], files: Collection[str], book: Sequence[str]
    ) -> None:
        self.scripts, self._book = scripts, [path for path in book if path in scripts]
        folders = {posixpath.dirname(name) for name in files}
        self._present = {name.lower() for name in (*files, *folders)}
        self._roots = {posixpath.dirname(n) for n in files if n.endswith((".Rproj", ".here"))}
        self._known: dict[tuple[str, ...], frozenset[str]] = {}
        self._parts = {path: path_parts(path) for path in scripts}
        self._runs = {path: self._scripts_run_by(script) for path, script in scripts.items()}

    def reached_from(self, paths: Iterable[str]) -> list[Script]:
        """These scripts, those that they run, and the start-up file."""
        starts = [*paths, *self.scripts.keys() & {".Rprofile"}]
        return [self.scripts[path] for path in sorted(reachable(starts, self._runs.__getitem__))]

    def choose(self) -> tuple[list[str], str]:
        """The scripts to start, in order, and why those."""
        run_by_others = {path for paths in self._runs.values() for path in paths}
        starts = [p for p in self.scripts if p not in run_by_others and p != ".Rprofile"]
        # What another R runs is out of reach, so those scripts are started here instead.
        starts = [path for path in starts if not self._only_starts_rs(path)]
        starts = sorted(starts or self.scripts.keys() - {".Rprofile"}, key=_as_numbered)
        if masters := [path for path in starts if self._is_master(path)]:
            return self._in_order(masters), "they run the others"
        needed = frozenset().union(*map(self._needs, starts))
        # A file of functions that no script sources is run only if one of them is used.
        unused = [
            p
            for p in starts
            if (s := self.scripts[p]).is_library and s.defines and not s.defines & needed
        ]
        useful = [path for path in starts if path not in unused] or starts
        if chapters := [path for path in self._book if path in useful]:
            others = self._in_order([path for path in useful if path not in chapters])
            return [*others, *chapters], "the book's chapters come last, in their order"
        return self._in_order(useful), "in the order of their numbers, files and variables"

    def entries(self, paths: Sequence[str]) -> list[Entry]:
        """A script starts a new R, unless it needs something that an earlier one leaves behind."""
        is_joined = [False] * len(paths)
        for later, path in enumerate(paths):
            is_joined[later] = later > 0 and {path, paths[later - 1]} <= set(self._book)
            for earlier in self._lenders(path, paths[:later]):
                is_joined[earlier + 1 : later + 1] = [True] * (later - earlier)
        sessions = [sum(not one for one in is_joined[: n + 1]) for n in range(len(paths))]
        return [
            Entry(path, self._working_folder(path), session, self._unmarked_root(path))
            for path, session in zip(paths, sessions, strict=True)
        ]

    def _scripts_run_by(self, script: Script) -> list[str]:
        found = [path for path, runner in _PIPELINES.items() if runner in script.names]
        texts = [*script.runs, *["R"] * ("tar_source" in script.names)]
        for wanted in filter(None, map(path_parts, texts)):
            if self._lists(script):
                found += [path for path, own in self._parts.items() if own[:-1] == wanted]
            like = [
                p for p, own in self._parts.items() if own[-len(wanted) :] == wanted[-len(own) :]
            ]
            # Several studies may each have a clean.R.
            beside = (*self._parts[script.path][:-1], *wanted)
            exact = [p for place in (beside, wanted) for p in like if self._parts[p] == place]
            found += exact[:1] or like
        return [path for path in found if path in self.scripts and path != script.path]

    @staticmethod
    def _lists(script: Script) -> bool:
        return bool(script.names & {"list.files", "dir", "dir_ls", "tar_source", "source_dir"})

    def _only_starts_rs(self, path: str) -> bool:
        script = self.scripts[path]
        return len(script.defines) < 3 and any(
            re.search(r"\bRscript\b|R CMD BATCH", t) for t in script.mentions
        )

    def _is_master(self, path: str) -> bool:
        working = [one for one in self._runs[path] if not self.scripts[one].is_library]
        if path in _PIPELINES or _PIPELINES.keys() & set(working):
            return True
        is_named = _MASTER.search(posixpath.basename(path).rpartition(".")[0])
        return len(set(working)) > 1 and bool(is_named or len(self.scripts[path].defines) < 3)

    def _joined(self, path: str, *fields: str) -> frozenset[str]:
        """Those of the script and of all that it runs."""
        if (key := (path, *fields)) not in self._known:
            scripts = [self.scripts[one] for one in reachable([path], self._runs.__getitem__)]
            self._known[key] = frozenset().union(*(getattr(s, f) for s in scripts for f in fields))
        return self._known[key]

    def _needs(self, path: str) -> frozenset[str]:
        # RStudio knits a document in a new R, so one that attaches packages stands on its own.
        if is_document(path) and "library" in self.scripts[path].names:
            return frozenset()
        own = frozenset().union(*(self._joined(one, "defines") for one in self._runs[path]))
        profile = self._joined(".Rprofile", "defines") if ".Rprofile" in self.scripts else ()
        return (self.scripts[path].needs - own).difference(profile)

    def _lenders(self, path: str, earlier: Sequence[str]) -> Iterable[int]:
        needs, has_seed = self._needs(path), "set.seed" in self._joined(path, "names")
        for position in reversed(range(len(earlier))):
            script, defines = (
                self.scripts[earlier[position]],
                self._joined(earlier[position], "defines"),
            )
            is_series = _is_numbered(path) and _is_numbered(script.path)
            is_setup = _SETUP.search(posixpath.basename(script.path))
            lends_seed = bool(is_setup) and not has_seed and "set.seed" in script.names
            lends_packages = not self._joined(path, "packages") and (is_series or script.is_library)
            if needs & defines or lends_seed or (lends_packages and script.packages):
                yield position
                needs, has_seed = needs - defines, has_seed or lends_seed

    def _in_order(self, paths: list[str]) -> list[str]:
        """By their numbers, but after the scripts that make their files and variables."""

        def names(path: str, field: str) -> set[str]:
            parts = filter(None, map(path_parts, self._joined(path, field)))
            return {one[-1] for one in parts if "." in one[-1]}

        writes = {path: names(path, "writes") for path in paths}
        defines = {path: self._joined(path, "defines") for path in paths}
        before: dict[str, list[str]] = {}
        for path in paths:
            others = [one for one in paths if one != path and not _follows_by_number(one, path)]
            reads = names(path, "mentions") - writes[path]
            before[path] = [one for one in others if writes[one] & reads]
            for name in sorted(self._needs(path)):
                makers = [one for one in others if name in defines[one]]
                # The last of them has set it, unless one runs earlier as things stand.
                if len(makers) == 1 or all(
                    _as_numbered(one) > _as_numbered(path) for one in makers
                ):
                    before[path] += makers
        ordered: dict[str, None] = {}

        def place(path: str, waiting: frozenset[str]) -> None:
            if path not in ordered and path not in waiting:
                for one in sorted(before[path], key=_as_numbered):
                    place(one, waiting | {path})
                ordered[path] = None

        for path in sorted(paths, key=lambda one: not self.scripts[one].is_library):
            place(path, frozenset())
        return list(ordered)

    def _working_folder(self, path: str) -> str:
        """The one from which most of its paths lead somewhere."""
        own = posixpath.dirname(path)
        root = max((r for r in self._roots if f"{own}/".startswith(f"{r}/")), key=len, default="")
        texts = self._joined(path, "mentions", "writes")
        # knitr works in the document's folder, and paths from here() say nothing against that.
        if is_document(path) and "here" in self.scripts[path].names:
            return own
        usual = [own, root, ""] if is_document(path) else [root, own, ""]
        return max([*usual, *_folders_above(path)], key=lambda one: self._n_found(texts, one))

    def _unmarked_root(self, path: str) -> str:
        """Authors often keep the .Rproj file, which told here() where to start, out of git."""
        names, folders = self._joined(path, "names"), _folders_above(path)
        if "here" not in names or "i_am" in names or self._roots.intersection(folders):
            return ""
        if not (texts := self._joined(path, "from_root")):
            # The root is kept in a variable, or becomes the working folder.
            texts = self._joined(path, "mentions", "writes")
            if self._n_found(texts, ""):
                return ""
        return max(["", *folders], key=lambda one: self._n_found(texts, one))

    def _n_found(self, texts: Iterable[str], folder: str) -> int:
        joined = (posixpath.join(folder, text.replace("\\", "/")) for text in texts)
        places = (posixpath.normpath(one).lower() for one in joined)
        return sum(place in self._present and place != folder.lower() for place in places)


def _folders_above(path: str) -> list[str]:
    """The nearest comes first, and the top is left out."""
    return [str(folder) for folder in PurePosixPath(path).parents][:-1]


def chapters_of_book(folder: Path, files: Collection[str]) -> list[str]:
    """Those that `_bookdown.yml` lists, or else the documents beside the book's index."""
    for index in (name for name in files if posixpath.basename(name).lower() == "index.rmd"):
        place = posixpath.dirname(index)
        settings = posixpath.join(place, "_bookdown.yml")
        if settings in files or "bookdown_site" in text_of(folder / index):
            text = text_of(folder / settings) if settings in files else ""
            listed = re.findall(r"""[^\s"',\[\]]+\.[Rr]md\b""", re.sub("#.*", "", text))
            beside = [n for n in files if posixpath.dirname(n) == place and is_document(n)]
            found = [posixpath.join(place, name) for name in listed if "rmd_files" in text]
            found = found or sorted(n for n in beside if posixpath.basename(n)[0] != "_")
            return list(dict.fromkeys([index, *found]))
    return []


def _as_numbered(path: str) -> list[tuple[int, tuple[int, ...], list[tuple[int, str]]]]:
    """2 comes before 10, 1 before 1.2, and numbered names before the others. An index leads."""

    def rank(name: str) -> tuple[int, tuple[int, ...], list[tuple[int, str]]]:
        leading = re.match(r"\d+(?:\.\d+)*", name)
        numbers = tuple(map(int, leading[0].split("."))) if leading else ()
        parts = re.split(r"(\d+)", name[leading.end() :] if leading else name)
        rest = [(int(part), "") if n % 2 else (0, part) for n, part in enumerate(parts)]
        return 0 if name in ("index.rmd", "index.qmd") else 1 if leading else 2, numbers, rest

    return list(map(rank, path.lower().split("/")))


def _is_numbered(path: str) -> bool:
    return posixpath.basename(path)[:1].isdigit()


def _follows_by_number(path: str, other: str) -> bool:
    are_siblings = posixpath.dirname(path) == posixpath.dirname(other)
    are_numbered = are_siblings and _is_numbered(path) and _is_numbered(other)
    return are_numbered and _as_numbered(path) > _as_numbered(other)
