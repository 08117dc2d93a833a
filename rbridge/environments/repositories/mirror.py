"""A repository's files, from a URL or a folder. What is read of an index is kept on disk."""

import gzip
import hashlib
import json
import re
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from rbridge.base.files import write_whole
from rbridge.environments import network
from rbridge.environments.home import cache_folder
from rbridge.environments.network import UnreachableError
from rbridge.environments.sources import read_dcf
from rbridge.environments.versions import NAME, VERSION

_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class Mirror:
    """`has_failed` once anything that it was asked went unanswered."""

    def __init__(self, address: str, label: str) -> None:
        self.address, self.label = address.rstrip("/"), label
        self.is_remote = urlsplit(address).scheme in ("http", "https")
        self.has_failed = False
        self._silence: UnreachableError | None = None
        self._indexes: dict[str, Any] = {}

    def read(self, path: str) -> bytes | None:
        """None if there is no such file."""
        return self._get(path, {})[0]

    def index(self, path: str, parse: Callable[[bytes], Any]) -> Any:
        """What `parse` makes of the file, which must suit JSON. None if there is no such file."""
        if path not in self._indexes:
            note = self.note_for(path)
            kept = json.loads(note.read_bytes()) if note.is_file() else {}
            content, headers = self._get(path, kept.get("headers", {}))
            if content is not None:
                sha256 = hashlib.sha256(content).hexdigest()
                if (sha256, headers) != (kept.get("sha256"), kept.get("headers")):
                    table = (
                        kept["table"]
                        if sha256 == kept.get("sha256")
                        else self._parsed(path, content, parse)
                    )
                    kept = {"headers": headers, "sha256": sha256, "table": table}
                    write_whole(note, json.dumps(kept).encode())
            self._indexes[path] = kept["table"] if content is not None or headers else None
        return self._indexes[path]

    def packages(self, contrib: str) -> dict[str, str] | None:
        """The version of each package in a folder such as src/contrib. None if it has no index."""
        packed = self.index(f"{contrib}/PACKAGES.gz", lambda one: _listed(gzip.decompress(one)))
        found: dict[str, str] | None = packed
        return self.index(f"{contrib}/PACKAGES", _listed) if found is None else found

    def source(self, contribs: Iterable[str], name: str, version: str) -> tuple[bytes, str] | None:
        """The archive, and the first of those folders that has it."""
        file = f"{name}_{version}.tar.gz"
        failed_before, refusal = self.has_failed, None
        for contrib, path in product(contribs, (file, f"Archive/{name}/{file}")):
            try:
                # Some servers send a page, or a refusal, for a file that they lack.
                content = self.read(f"{contrib}/{path}")
                if content and not content.lstrip().startswith(b"<"):
                    self.has_failed = failed_before
                    return content, contrib
            except UnreachableError as error:
                refusal = refusal or error
        if refusal:
            raise refusal
        return None

    def is_empty_folder(self) -> bool:
        return not self.is_remote and self._folder.is_dir() and not any(self._folder.iterdir())

    @property
    def _folder(self) -> Path:
        address = urlsplit(self.address)
        return Path(
            unquote(address.path) if address.scheme == "file" else self.address
        ).expanduser()

    def note_for(self, path: str) -> Path:
        name = hashlib.sha256(f"{self.address}/{path}".encode()).hexdigest()[:32]
        return cache_folder("indexes") / f"{name}.json"

    def _parsed(self, path: str, content: bytes, parse: Callable[[bytes], Any]) -> Any:
        try:
            return parse(content)
        except Exception:
            # A proxy's own page in its place can fail in gzip, YAML or our reader of R's files.
            self.has_failed = True
            raise UnreachableError(f"{self.label} sent a damaged {path}.") from None

    def _get(self, path: str, known: dict[str, str]) -> tuple[bytes | None, dict[str, str]]:
        """The file, and headers that ask whether it has changed. Only `known` if it has not."""
        if not self.is_remote:
            file = self._folder / path
            return file.read_bytes() if file.is_file() else None, {}
        try:
            # Each further question would wait as long as the first.
            if self._silence:
                raise self._silence
            answer = network.ask(f"{self.address}/{path}", self.label, known)
        except UnreachableError as error:
            self.has_failed, self._silence = True, error if error.is_silent else None
            raise
        if answer.status_code == 304 or not answer.ok:
            return None, known if answer.ok else {}
        given = answer.headers
        return answer.content, {
            ask: given[said] for said, ask in _VALIDATORS.items() if said in given
        }


def _listed(index: bytes) -> dict[str, str]:
    if index.lstrip().startswith(b"<"):
        raise ValueError("It is a web page.")
    return {
        record["Package"]: record["Version"]
        for record in read_dcf(index.decode(errors="replace"))
        # A Path marks a copy of a recommended package for an R that is not yet out.
        if "Path" not in record
        and re.fullmatch(f"{NAME} {VERSION}", f"{record.get('Package')} {record.get('Version')}")
    }
