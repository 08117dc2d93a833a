"""A paper's scripts, read without running them."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from rbridge.confinement.limits import confining
from rbridge.environments.options import options
from rbridge.errors import RWarning
from rbridge.runtime.calls import run

_MOST_SCRIPT_BYTES = 2**22
_CHUNK = re.compile(r"^[ \t>]*```+\s*\{[rR]\b(.*?)\}[ \t]*\n(.*?)^[ \t>]*```+[ \t]*$", re.M | re.S)
_SWEAVE_CHUNK = re.compile(r"^[ \t]*<<([^\n]*)>>=[^\n]*\n(.*?)^[ \t]*@", re.M | re.S)
SWEAVE_INLINE = re.compile(r"\\Sexpr\{([^}\n]+)\}")
_SKIPPED = re.compile(r"\beval\s*=\s*(F|FALSE|false)\b|^#\|\s*eval:\s*false", re.M)
_CHILD = re.compile(r"""(?:\bchild\s*[=:]\s*["']|\{\{< include +)([^"'\\\n>]+?)(?:["']| *>)""")
_INLINE = re.compile(r"`(?:r|\{r\}) ([^`\n]+)`")
_ESCAPES = re.compile(
    r"\\\\|((?:\\[0-3]?[0-7]{1,2}|\\x[\da-fA-F]{1,2})+)|(\\[uU]\{?0*[dD][89a-fA-F][\da-fA-F]{2}\}?)"
)
_RUNS = re.compile(
    r"\b(source|sys\.source|source_dir|render|quarto_render|knit|knit_child|purl|read_chunk|"
    r"tar_(source|render|knit|quarto)|knitr_in)\b"
)
_RUNS_IN_A_LOOP = re.compile(rf"{_RUNS.pattern}|\b(c|list\.files|dir|dir_ls)\b")
_NO_READING = re.compile(r"\b(f?write|save|ggsave|export|sink|file_out|file[._]exists|unlink)\S*$")


@dataclass(frozen=True)
class Script:
    """`needs` are the variables that it uses before it sets them, and `names` are all its names.

    `runs` and `mentions` are its texts, by the calls that hold them. `writes` are the paths of its
    outputs, with "*" for any part that only a run could tell, and `once_wrote` those in comments.
    `from_root` are the paths that it gives to `here()`.
    """

    path: str
    packages: frozenset[str]
    needs: frozenset[str]
    defines: frozenset[str]
    names: frozenset[str]
    runs: tuple[str, ...]
    writes: tuple[str, ...]
    once_wrote: tuple[str, ...]
    mentions: tuple[str, ...]
    from_root: tuple[str, ...]
    # It only attaches packages and defines functions.
    is_library: bool


def is_document(path: str) -> bool:
    return path.lower().endswith((".rmd", ".qmd", ".rnw"))


def read_scripts(folder: Path, files: list[str]) -> dict[str, Script]:
    """R parses them and renv looks through them, in the default R. Neither runs any of it."""
    paths = [
        name
        for name in files
        if (name.lower().endswith(".r") or is_document(name) or name == ".Rprofile")
        and not re.match(r"(.*/)?(renv|packrat|\.[^/]+)/", name)
        and (folder / name).stat().st_size < _MOST_SCRIPT_BYTES
    ]
    if not paths:
        raise ValueError(f"{folder} has no .R, .Rmd, .qmd or .Rnw file.")
    with options(environment=None), confining(None), warnings.catch_warnings():
        # What renv says of odd code is no concern of the user's.
        warnings.simplefilter("ignore", RWarning)
        found = run("reproduce_scan", {"codes": [_code(folder, path) for path in paths]})
    scripts = {}
    for path, facts in zip(paths, found, strict=True):
        held = list(zip(facts["texts"], facts["holders"], strict=True))
        # Scripts that are run in a loop stand in a vector, or in a folder that is listed.
        runs = _RUNS_IN_A_LOOP if _RUNS.search(" ".join(facts["names"])) else _RUNS
        scripts[path] = Script(
            path,
            frozenset([*facts["packages"], *["knitr"] * is_document(path)]),
            needs=frozenset(facts["needs"]),
            defines=frozenset(facts["defines"]),
            names=frozenset(facts["names"]),
            runs=tuple(text for text, calls in held if runs.search(calls)),
            writes=tuple(facts["writes"]),
            once_wrote=tuple(facts["once_wrote"]),
            mentions=tuple(text for text, calls in held if not _NO_READING.search(calls)),
            from_root=tuple(facts["from_root"]),
            is_library=facts["is_library"],
        )
    return scripts


def _as_r_reads(path: Path) -> str:
    """See read_script in repairs.R. A NUL ends its line, or near the start marks UTF-16."""
    if b"\0" in (content := path.read_bytes())[:100]:
        return ""
    content = re.sub(rb"\0.*", b"", re.sub(rb"\r\n?", b"\n", content))
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")


def _without_stray_bytes(found: re.Match[str]) -> str:
    """Escapes can spell what is not UTF-8, which neither R's patterns nor Python can take."""
    if found[1]:
        codes = found[1].split("\\")[1:]
        spelt = bytes(int(code[1:], 16) if code[0] == "x" else int(code, 8) for code in codes)
        if spelt.decode(errors="ignore").encode() == spelt and 0 not in spelt:
            return found[0]
    return "_" if found.lastindex else found[0]


def _code(folder: Path, path: str) -> str:
    # renv would evaluate a document's chunk options, so it is given only the code.
    text = _ESCAPES.sub(_without_stray_bytes, _as_r_reads(folder / path))
    if not is_document(path):
        return text
    is_sweave = path.lower().endswith(".rnw")
    chunk, inline = (_SWEAVE_CHUNK, SWEAVE_INLINE) if is_sweave else (_CHUNK, _INLINE)
    chunks = [code for head, code in chunk.findall(text) if not _SKIPPED.search(f"{head}\n{code}")]
    children = [f"knitr::knit_child('{child}')" for child in _CHILD.findall(text)]
    return "\n".join([*chunks, *children, *inline.findall(chunk.sub("", text))])
