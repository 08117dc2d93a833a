"""R packages in source form. Whatever their origin, they become archives named by their hash."""

import gzip
import hashlib
import io
import json
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rbridge.base.files import write_whole
from rbridge.environments.home import cache_folder
from rbridge.environments.versions import (
    BASE_PACKAGES,
    NAME,
    VERSION,
    checked_name,
    checked_version,
)
from rbridge.errors import RPackageError

# What SystemRequirements may mention, and conda-forge's packages for it.
_LIBRARIES = {
    r"libxml-?2": "libxml2 libxml2-devel zlib xz",
    r"curl": "libcurl",
    r"\bgsl|libgsl|gnu scientific": "gsl",
    r"jags": "jags",
    r"openssl": "openssl",
    r"zlib": "zlib",
    r"gmp": "gmp",
    r"mpfr": "mpfr",
    r"fftw": "fftw",
    r"glpk": "glpk",
    r"nlopt": "nlopt",
    r"cmake": "cmake",
    r"udunits": "udunits2",
    r"gdal": "libgdal-core",
    r"\bgeos\b": "geos",
    r"\bproj\b": "proj",
    r"freetype": "freetype zlib",
    r"fontconfig": "fontconfig expat freetype zlib",
    r"harfbuzz": "harfbuzz glib",
    r"fribidi": "fribidi",
    r"libpng": "libpng zlib",
    r"libtiff": "libtiff",
    r"\bicu|libicu": "icu",
}
_NOT_SOURCE = re.compile(r"(^|/)(\.git|\.Rproj\.user|__pycache__)(/|$)|^src/.*\.(o|so|dll|mod)$")
# The fields of a DESCRIPTION that an installation acts on. Some mirrors rewrite the others.
_ACTED_ON = re.compile(
    r"Package|Version|Depends|Imports|LinkingTo|Authors@R|Collate.*|Lazy.*|ByteCompile|KeepSource"
    r"|StagedInstall|UseLTO|OS_type|Type|RdMacros|SysDataCompression|SystemRequirements"
)
# make takes a file from 1970 for one that is not there.
_PACKED_TIME = 10**9


@dataclass(frozen=True)
class Source:
    """`requires` has the least version of each package that it needs, "0" if any will do."""

    name: str
    version: str
    sha256: str
    least_r: str
    requires: dict[str, str]
    libraries: list[str]
    # Whether other packages can compile against it.
    has_headers: bool
    content: str
    # As in `RPackage.source`.
    kind: str


def read_dcf(text: str) -> Iterator[dict[str, str]]:
    """The records of a DESCRIPTION, PACKAGES or packrat.lock file."""
    for record in re.split(r"\n\s*\n", "\n".join(text.strip().splitlines())):
        fields = re.findall(r"^([^\s:]+):(.*(?:\n[ \t].*)*)", record, re.MULTILINE)
        yield {name: " ".join(value.split()) for name, value in fields}


def fields_of(installed: Path) -> dict[str, str]:
    return next(read_dcf((installed / "DESCRIPTION").read_text("latin-1")))


def described_versions(prefix: Path) -> dict[str, str]:
    """The R packages in an environment, and "R", as their DESCRIPTION files give them."""
    folders = (path.parent for path in sorted(prefix.glob("lib/R/*library/*/DESCRIPTION")))
    return {"R" if one.name == "base" else one.name: fields_of(one)["Version"] for one in folders}


def archive_name(sha256: str) -> str:
    return f"{sha256}.tar.gz"


def cached(sha256: str) -> Path:
    return cache_folder("sources") / archive_name(sha256)


def keep(archive: bytes) -> str:
    sha256 = hashlib.sha256(archive).hexdigest()
    write_whole(cached(sha256), archive)
    return sha256


def content_of(archive: bytes) -> tuple[dict[str, str], list[str], str]:
    """Its DESCRIPTION, its paths, and a hash that is the same however a mirror has packed it."""
    fields, hashes = dict[str, str](), list[tuple[str, str]]()
    with tarfile.open(fileobj=io.BytesIO(archive)) as members:
        for member in (one for one in members if not one.isdir()):
            path = member.name.removeprefix("./").partition("/")[2]
            file = members.extractfile(member) if member.isfile() else None
            content = file.read() if file else f"\0{member.linkname}".encode()
            if path == "DESCRIPTION":
                fields = next(read_dcf(content.decode("latin-1")))
                acted_on = (f"{k}:{fields[k]}" for k in sorted(fields) if _ACTED_ON.fullmatch(k))
                content = re.sub(r"[^!-~]", "", ";".join(acted_on)).encode()
            if path != "MD5":
                hashes.append((path, hashlib.sha256(content).hexdigest()))
    # A later member of the same name replaces an earlier one, so their order counts.
    listing = json.dumps(sorted(hashes, key=lambda entry: entry[0])).encode()
    return fields, [path for path, _ in hashes], hashlib.sha256(listing).hexdigest()


def describe(archive: bytes, label: str, kind: str = "") -> Source:
    """Read the archive's DESCRIPTION, and keep the archive for the build."""
    try:
        fields, paths, content = content_of(archive)
        name = checked_name(fields["Package"])
        version = checked_version(fields["Version"], name)
    except (tarfile.TarError, EOFError, KeyError, ValueError):
        raise RPackageError(f"{label} is not an R package with a valid DESCRIPTION.") from None
    if "Built" in fields:
        raise RPackageError(f"{label} was built for another R. Give its source.")
    requires = requirements(fields, "Depends", "Imports", "LinkingTo")
    # Some compiled ones, such as the early nloptr, name their library only in their own name.
    is_compiled = any(path.startswith("src/") for path in paths)
    system = f"{name * is_compiled} {fields.get('SystemRequirements', '')}".lower()
    libraries = [names for sign, names in _LIBRARIES.items() if re.search(sign, system)]
    return Source(
        name,
        version,
        keep(archive),
        requires.pop("R", "0"),
        requires,
        list(dict.fromkeys(" ".join([*libraries, "pkg-config"] if libraries else []).split())),
        any(path.startswith("inst/include/") for path in paths),
        content,
        kind,
    )


def requirements(fields: dict[str, str], *kinds: str) -> dict[str, str]:
    """The least version of "R" and of each package that those fields of a DESCRIPTION name."""
    requires: dict[str, str] = {}
    for entry in ",".join(fields.get(kind, "") for kind in kinds).split(","):
        if found := re.match(rf"\s*({NAME})(?:\s*\(\s*[>=]=?\s*({VERSION}))?", entry):
            requires[found[1]] = found[2] or requires.get(found[1], "0")
    return {name: least for name, least in requires.items() if name not in BASE_PACKAGES}


def enforced_requirements(installed: Path) -> dict[str, str]:
    """Those that R checks as it loads a package, which a mere `other::name` is not among."""
    fields, namespace = fields_of(installed), installed / "NAMESPACE"
    code = re.sub("#.*", "", namespace.read_text("latin-1")) if namespace.is_file() else ""
    directives = re.findall(r"\bimport\s*\(([^)]*)|\bimport\w*From\s*\(([^,)]*)", code)
    imported = re.findall(NAME, " ".join(map("".join, directives)))
    imports = {n: least for n, least in requirements(fields, "Imports").items() if n in imported}
    return imports | requirements(fields, "Depends")


def read_local(path: Path) -> bytes:
    if path.is_file():
        return path.read_bytes()
    if not (path / "DESCRIPTION").is_file():
        raise ValueError(f"{path} is neither a source archive nor a folder with a DESCRIPTION.")
    return pack(path)


def pack(folder: Path) -> bytes:
    """The same files give the same bytes, on any machine."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as members:
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder).as_posix()
            # A link to a file elsewhere must not carry that file into a lock's folder.
            is_own = path.is_file() and path.resolve().is_relative_to(folder.resolve())
            if is_own and not _NOT_SOURCE.search(name):
                member, content = tarfile.TarInfo(f"package/{name}"), path.read_bytes()
                member.size, member.mtime = len(content), _PACKED_TIME
                member.mode = 0o755 if path.stat().st_mode & 0o100 else 0o644
                members.addfile(member, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), compresslevel=0, mtime=0)
