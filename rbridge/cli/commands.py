"""The commands and their options. Each loads only what it needs."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rbridge._version import __version__
from rbridge.environments import additions, default_r, store
from rbridge.environments.conda import brief
from rbridge.environments.environment import Environment
from rbridge.environments.home import home
from rbridge.environments.lock import supported_platforms
from rbridge.environments.solution import LOCK_NAME
from rbridge.environments.stored import stored
from rbridge.environments.system import require_system_for_r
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
        if args.remove and (args.add or args.download or args.source or args.force):
            parser.error("--remove goes with no other option")
    if args.run is _create:
        is_described = args.packages or args.r or args.as_of or args.nearest
        if args.platform and not args.download:
            parser.error("--platform goes with --download")
        if args.source and (is_described or args.file or args.save):
            parser.error("--from takes the whole environment from the download")
        if args.file and (args.packages or args.r or args.as_of):
            parser.error("--file says which R and packages, so it goes with none of those")
        if not (is_described or args.file or args.source):
            parser.error("name packages, --r, --as-of, --file or --from")
    if args.run is _remove and bool(args.ids) == args.all:
        parser.error("give IDs from `rbridge env list`, or --all")
    try:
        require_system_for_r()
        return int(args.run(args))
    except (RBridgeError, OSError, ValueError) as error:
        print(f"rbridge: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("rbridge: interrupted; it is safe to run the command again", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rbridge", description="R's own numbers from Python.")
    parser.add_argument("--version", action="version", version=f"rbridge {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    _reproduce_options(
        commands.add_parser(
            "reproduce",
            help="run a paper's R code, and check its numbers",
            description="Run a paper's R code on a copy of its folder, and check its numbers. The "
            "code is confined: it writes only in its copy, reads none of your files, and has no "
            "network.",
            epilog="Exit status: 0 reproduced, 1 could not start, 3 numbers differ, 4 ran but had "
            "nothing to check, 5 a result is missing or undecided, 6 only chance moved numbers, "
            "130 interrupted.",
        )
    )

    setup = commands.add_parser("install", help="install R and its packages now")
    setup.set_defaults(run=_install)
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    setup.add_argument(
        "--add",
        **several,
        metavar="PACKAGE",
        help="add packages, such as lme4 or dlnm==2.4.7, without moving an installed version",
    )
    setup.add_argument("--remove", **several, metavar="PACKAGE", help="remove added packages")
    _offline_options(setup)
    setup.add_argument("--force", action="store_true", help="install again, to repair a damaged R")

    _environment_commands(commands.add_parser("env", help="a paper's own R and packages"))

    check = commands.add_parser("doctor", help="show what is installed, and check that it works")
    check.set_defaults(run=_doctor)

    removal = commands.add_parser("uninstall", help="remove the R that rbridge installed")
    removal.set_defaults(run=_uninstall)

    demo = commands.add_parser("demo", help="fit a risk score to real data and save its figure")
    demo.set_defaults(run=_demo)
    demo.add_argument("--output", type=Path, default=Path("rbridge-demo.png"), metavar="FILE")
    return parser


def _reproduce_options(command: argparse.ArgumentParser) -> None:
    command.set_defaults(run=_reproduce)
    option = command.add_argument
    option("folder", help="the paper's folder, a zip or tar file, or a git address")
    article = command.add_mutually_exclusive_group().add_argument
    article("--article", nargs="+", action="extend", metavar="FILE", help="trace its numbers")
    article("--no-article", dest="article", action="store_const", const=[], help="look for none")
    option("--plan", action="store_true", help="only say what would be installed and run")
    option("--output", type=Path, metavar="DIR", help="by default, FOLDER's name and -reproduced")
    option("--scripts", nargs="+", metavar="FILE", help="run these, in this order")
    versions = command.add_mutually_exclusive_group().add_argument
    versions("--as-of", metavar="DAY", help="take the versions of a day, such as 2020-03-01")
    versions("--environment", type=Path, metavar="LOCK", help="take the versions of a lock")
    option("--timeout", type=float, metavar="SECONDS", help="the most that each script may take")
    option("--reruns", type=int, default=20, metavar="N", help="the most reruns to measure chance")
    several: dict[str, Any] = {"action": "append", "default": []}
    option("--add", **several, metavar="PACKAGE", help="a further package, version or source")
    option("--allow-read", **several, metavar="PATH", help="let the code read this file or folder")
    option("--allow-network", action="store_true", help="let the code use the network")
    option("--unconfined", action="store_true", help="run the code with all your rights")
    option("--drift", action="store_true", help="run under today's R too, and show what moved")


def _offline_options(command: argparse.ArgumentParser) -> Any:
    offline = command.add_mutually_exclusive_group()
    offline.add_argument(
        "--download", type=Path, metavar="DIR", help="only download, for a machine without internet"
    )
    offline.add_argument(
        "--from", dest="source", type=Path, metavar="DIR", help="install from such a download"
    )
    command.add_argument(
        "--platform", choices=supported_platforms(), help="the machine that --download is for"
    )
    return offline


def _environment_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    create = commands.add_parser("create", help="build an environment now")
    create.set_defaults(run=_create)
    create.add_argument("packages", nargs="*", metavar="PACKAGE", help="such as glmnet==4.1-4")
    create.add_argument("--r", metavar="VERSION", help="such as 4.1")
    create.add_argument("--as-of", metavar="DAY", help="the versions of a day, such as 2020-03-01")
    create.add_argument("--file", type=Path, help="a lock, or text that holds sessionInfo()")
    create.add_argument("--nearest", action="store_true", help="allow the nearest versions")
    create.add_argument("--save", type=Path, metavar="FILE", help="write its lock too")
    _offline_options(create).add_argument("--plan", action="store_true", help="only list versions")

    commands.add_parser("list", help="show those on this machine").set_defaults(run=_list)

    remove = commands.add_parser("remove", help="delete environments")
    remove.set_defaults(run=_remove)
    remove.add_argument("ids", nargs="*", metavar="ID")
    remove.add_argument("--all", action="store_true")


def _reproduce(args: argparse.Namespace) -> int:
    from rbridge import reproducing
    from rbridge.reproducing.unpacking import name_of_paper

    lock = args.environment and Environment.from_file(args.environment, nearest=True)
    choices = {
        name: getattr(args, name) for name in ("article", "scripts", "as_of", "add", "allow_read")
    }
    choices["environment"] = lock
    if args.plan:
        print(reproducing.plan_reproduction(args.folder, **choices))
        return 0
    folder = Path(args.folder).resolve()
    beside = folder.parent if Path.cwd().is_relative_to(folder) else Path()
    output = args.output or beside / f"{name_of_paper(args.folder)}-reproduced"
    for name in ("timeout", "reruns", "allow_network", "unconfined", "drift"):
        choices[name] = getattr(args, name)
    run = reproducing.reproduce(args.folder, **choices, output=output)
    print(f"{run}\n\nThe report is {output / 'report.html'}")
    return run.exit_status


def _create(args: argparse.Namespace) -> int:
    if args.source:
        print(f"Its Rscript is {store.create_from(args.source).prefix / 'bin/Rscript'}")
        return 0
    if args.file:
        environment = Environment.from_file(args.file, nearest=args.nearest)
    else:
        given = {name: getattr(args, name) for name in ("r", "packages", "as_of", "nearest")}
        environment = Environment(**given)
    if args.download:
        environment.download(args.download, args.platform)
        print(
            f"Copy {args.download} over, and there run `rbridge env create --from` with its path."
        )
    elif args.plan:
        print(environment.plan().to_string())
    else:
        print(f"Its Rscript is {environment.build()}")
    if args.save and args.download:
        Environment.from_file(args.download / LOCK_NAME).save(args.save)
    elif args.save:
        environment.save(args.save)
    return 0


def _list(args: argparse.Namespace) -> int:
    for one in (environments := stored()):
        if not one.is_complete():
            print(f"{one.id}  unfinished")
            continue
        packages = store.solution_of(one).packages
        # The order is that of the lock, with those first whose version someone chose.
        shown = sorted(packages, key=lambda package: not package.wanted)
        print(f"{one.id}  {brief([f'{p.name} {p.version}' for p in shown], 6)}")
    print(f"{len(environments)} in {home()}")
    return 0


def _remove(args: argparse.Namespace) -> int:
    known = {one.id: one for one in stored()}
    ids = [name.removeprefix("env-") for name in args.ids]
    if unknown := [name for name in ids if name not in known]:
        raise ValueError(f"there is no environment {unknown[0]!r}; see `rbridge env list`")
    if chosen := [one for name, one in known.items() if args.all or name in ids]:
        store.remove(chosen)
    print("\n".join(f"Removed {one.folder}" for one in chosen) or f"There is none in {home()}")
    return 0


def _install(args: argparse.Namespace) -> int:
    if args.remove:
        print("\n".join(f"Removed {name}" for name in additions.remove(args.remove)))
        return 0
    if args.download:
        n_packages = len(additions.download(args.download, args.add, args.platform).names())
        print(f"{n_packages} packages are in {args.download}. Copy it to the other machine,")
        print("and there run `rbridge install --from` with its path.")
        return 0
    installation = default_r.install(args.source, force=args.force)
    for name, version in (additions.add(args.add) if args.add else {}).items():
        print(f"Added {name} {version}")
    print(f"R is installed in {installation.folder}")
    if os.environ.get("RBRIDGE_PYTHON"):
        print("It is not used while RBRIDGE_PYTHON is set.")
    return 0


def _doctor(args: argparse.Namespace) -> int:
    from rbridge.cli import doctor

    return doctor.run()


def _uninstall(args: argparse.Namespace) -> int:
    removed = store.uninstall()
    print("\n".join(f"Removed {folder}" for folder in removed) or f"There is no R in {home()}")
    return 0


def _demo(args: argparse.Namespace) -> int:
    from rbridge.methods.risk_score import demo

    demo.run(args.output)
    return 0
