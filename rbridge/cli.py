"""The `rbridge` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from rbridge._version import __version__
from rbridge.environments import install
from rbridge.environments.home import home
from rbridge.environments.lock import supported_platforms
from rbridge.errors import RBridgeError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    parser = _parser()
    args = parser.parse_args(argv)
    if args.run is _install:
        if args.platform and not args.download:
            parser.error("--platform goes with --download")
        if args.force and args.download:
            parser.error("--force does not go with --download, which installs nothing")
        if args.add and args.source:
            parser.error("--add needs the internet: give it with --download on the other machine")
    try:
        return int(args.run(args))
    except (RBridgeError, OSError) as error:
        print(f"rbridge: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("rbridge: interrupted; it is safe to run the command again", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rbridge", description="R's own numbers from Python.")
    parser.add_argument("--version", action="version", version=f"rbridge {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    setup = commands.add_parser("install", help="install R and its packages now")
    setup.set_defaults(run=_install)
    setup.add_argument(
        "--add",
        nargs="+",
        action="extend",
        default=[],
        metavar="PACKAGE",
        help="add conda-forge packages, such as r-lme4, without moving a locked version",
    )
    offline = setup.add_mutually_exclusive_group()
    offline.add_argument(
        "--download", type=Path, metavar="DIR", help="only download, for a machine without internet"
    )
    offline.add_argument(
        "--from", dest="source", type=Path, metavar="DIR", help="install from such a download"
    )
    setup.add_argument(
        "--platform", choices=supported_platforms(), help="the machine that --download is for"
    )
    setup.add_argument("--force", action="store_true", help="install again, to repair a damaged R")

    check = commands.add_parser("doctor", help="show what is installed, and check that it works")
    check.set_defaults(run=_doctor)

    removal = commands.add_parser("uninstall", help="remove the R that rbridge installed")
    removal.set_defaults(run=_uninstall)

    demo = commands.add_parser("demo", help="fit a risk score to real data and save its figure")
    demo.set_defaults(run=_demo)
    demo.add_argument("--output", type=Path, default=Path("rbridge-demo.png"), metavar="FILE")
    return parser


def _install(args: argparse.Namespace) -> int:
    if args.download:
        packages = install.download(args.download, args.add, args.platform)
        print(f"{len(packages)} packages are in {args.download}. Copy it to the other machine,")
        print("and there run `rbridge install --from` with its path.")
        return 0
    installation = install.install(args.source, force=args.force)
    for package in install.add(args.add) if args.add else []:
        print(f"Added {package.name} {package.version}")
    print(f"R is installed in {installation.folder}")
    if os.environ.get("RBRIDGE_PYTHON"):
        print("It is not used while RBRIDGE_PYTHON is set.")
    return 0


def _doctor(args: argparse.Namespace) -> int:
    from rbridge import doctor

    return doctor.run()


def _uninstall(args: argparse.Namespace) -> int:
    removed = install.uninstall()
    print("\n".join(f"Removed {folder}" for folder in removed) or f"There is no R in {home()}")
    return 0


def _demo(args: argparse.Namespace) -> int:
    from rbridge.methods.risk_score import demo

    demo.run(args.output)
    return 0
