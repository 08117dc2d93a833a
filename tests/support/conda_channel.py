"""A conda channel of tiny packages on loopback, standing in for conda-forge."""

import hashlib
import io
import json
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from rbridge.environments.lock import Package

PLACEHOLDER = "/opt/placeholder-for-the-prefix"


class Channel:
    """`requests` lists what was asked for. Clearing `gate` holds back r-base's archive."""

    def __init__(self, folder):
        self.folder = folder
        self.requests = []
        self.token = None
        self.gate = threading.Event()
        self.gate.set()
        self.held = threading.Event()
        self._index = {}
        (folder / "noarch").mkdir(parents=True)
        channel = self

        class Handler(SimpleHTTPRequestHandler):
            def __init__(self, *args):
                super().__init__(*args, directory=folder)

            def do_GET(self):
                channel.requests.append(self.path)
                if channel.token and self.headers["Authorization"] != f"Bearer {channel.token}":
                    return self.send_error(401)
                if "r-base" in self.path and not channel.gate.is_set():
                    channel.held.set()
                    channel.gate.wait(60)
                return super().do_GET()

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *args: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.gate.set()
        self._server.shutdown()
        self._server.server_close()

    def archives_sent(self):
        return sorted(path for path in self.requests if path.endswith(".tar.bz2"))

    def publish(self, name, version, path, depends=()):
        """Add a package whose one file, at `path`, holds its version and its prefix."""
        index = {"name": name, "version": version, "build": "0", "build_number": 0}
        index |= {"subdir": "noarch", "noarch": "generic", "depends": list(depends)}
        entry = {"_path": path, "path_type": "hardlink", "file_mode": "text"}
        paths = {"paths_version": 1, "paths": [entry | {"prefix_placeholder": PLACEHOLDER}]}
        members = {
            "info/index.json": json.dumps(index),
            "info/paths.json": json.dumps(paths),
            path: f"{version} {PLACEHOLDER}",
        }
        file = self.folder / "noarch" / f"{name}-{version}-0.tar.bz2"
        with tarfile.open(file, "w:bz2") as archive:
            for member, text in members.items():
                header = tarfile.TarInfo(member)
                header.size = len(text)
                archive.addfile(header, io.BytesIO(text.encode()))
        size, sha256 = file.stat().st_size, hashlib.sha256(file.read_bytes()).hexdigest()
        self._index[file.name] = index | {"size": size, "sha256": sha256}
        repodata = {"info": {"subdir": "noarch"}, "packages": self._index}
        (self.folder / "noarch/repodata.json").write_text(json.dumps(repodata))
        return Package(name, version, "0", "noarch", file.name, size, sha256)
