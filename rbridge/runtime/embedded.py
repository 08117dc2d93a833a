"""The worker process. R's own Python runs this file, so it imports nothing from rbridge."""

import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any


def follow_parent(parent: int, folder: str) -> None:
    """R releases the GIL while it computes, so this runs even in the middle of a fit."""
    while os.getppid() == parent:
        time.sleep(0.25)
    leave(folder)


def leave(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def import_rpy2(is_managed: bool) -> Any:
    """rpy2 runs Rscript twice to learn R's environment. The managed R's is already set."""
    from rpy2 import situation

    if is_managed:
        situation.r_ld_library_path_from_subprocess = lambda r_home: ""
    from rpy2 import rinterface

    if is_managed:
        rinterface._setrenvvars = lambda actions: None
    return rinterface


def start_r(rinterface: Any, scripts_folder: Path) -> Any:
    """Returns the R environment that holds the functions of `r_scripts/`."""
    from rpy2.rinterface_lib import callbacks, embedded

    def show(text: str) -> None:
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.stdout.buffer.flush()

    callbacks.consolewrite_print = callbacks.consolewrite_warnerror = show
    callbacks.consoleread = lambda prompt: ""
    # With Arrow loaded each full garbage collection is slower, so start with room for fewer.
    embedded.set_initoptions(
        ("rbridge", "--quiet", "--no-save", "--no-restore", "--min-vsize=256M")
    )
    rinterface.initr(interactive=False)

    base = rinterface.baseenv
    # Our R code sees the default packages, but nothing that a script defines or attaches later.
    scripts = base["new.env"](parent=base["parent.env"](rinterface.globalenv))
    for path in sorted(scripts_folder.rglob("*.R")):
        base["sys.source"](str(path), scripts)
    return scripts


def main(
    parent: str, folder: str, scripts_folder: str, kind_of_r: str, request_fd: str, reply_fd: str
) -> None:
    threading.Thread(target=follow_parent, args=(int(parent), folder), daemon=True).start()
    # A program that R starts must not keep the pipes open after R has gone.
    os.set_inheritable(int(request_fd), False)
    os.set_inheritable(int(reply_fd), False)
    rinterface = import_rpy2(kind_of_r == "managed")
    with os.fdopen(int(request_fd), "rb") as requests, os.fdopen(int(reply_fd), "wb") as replies:

        def reply(message: bytes) -> None:
            # R leaves newlines in its JSON strings, and a newline ends a message.
            replies.write(message.replace(b"\n", b"\\n") + b"\n")
            replies.flush()

        # R holds no reference to this function, so it has to live as long as the loop.
        def reply_from_r(text: Any) -> Any:
            reply(text[0].encode())
            return rinterface.NULL

        scripts = start_r(rinterface, Path(scripts_folder))
        send = rinterface.rternalize(reply_from_r)
        serve = scripts["make_server"](scripts, send)
        for request in requests:
            reply(b'"received"')
            reply_from_r(serve(request.decode()))
    leave(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
