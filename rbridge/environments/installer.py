"""Put a solution into a folder. The default R and every environment are made this way."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rbridge.environments import build, conda, sources
from rbridge.environments.home import cache_folder, claim, remove_tree
from rbridge.environments.solution import Solution, conda_name
from rbridge.environments.stored import Stored
from rbridge.environments.versions import numbers, too_old


def unpack(
    target: Stored,
    wanted: Solution,
    folders: Sequence[Path] = (),
    archives: Path | None = None,
    *,
    afresh: bool = False,
) -> None:
    """Add the binaries that it lacks, once every source has been found.

    `folders` may hold the sources, and `archives` has been checked. The receipt follows each stage,
    so it is true whichever of them fails.
    """
    claim(target.folder)
    is_kept = target.has_r() and not afresh
    have = target.contents() if is_kept else Solution.holding(wanted.platform, [])
    new = wanted.without(have)
    build.gather(new.built, folders)
    if not new.conda:
        return
    # The default R shares no files, so that it is small and a repair starts from clean ones.
    own = target.folder / "cache"
    cache = (lambda name: own / name) if target.is_default else cache_folder
    if archives is None:
        conda.download(new.conda, archives := cache("archives"))
    if not is_kept:
        target.disown_prefix()
        remove_tree(target.prefix)
    remove_tree(own / "unpacked")
    conda.link(new.conda, archives, target.prefix, cache("unpacked"), have.conda)
    have = have.with_all(Solution.holding(have.platform, new.conda))
    target.write_receipt(have, is_complete=target.is_default)
    remove_tree(own)


def require_loadable(wanted: Solution, prefix: Path) -> None:
    """conda's index seldom says which versions a binary needs, but its DESCRIPTION does."""
    has = {package.conda_name: package.version for package in wanted.packages}
    for path in sorted(prefix.glob("lib/R/library/*/DESCRIPTION")):
        for name, least in sources.enforced_requirements(path.parent).items():
            if numbers(version := has.get(conda_name(name), least)) < numbers(least):
                user = f"{path.parent.name} {sources.fields_of(path.parent)['Version']}"
                raise too_old(user, name, least, version)


def finish(target: Stored, wanted: Solution) -> None:
    """Build the sources that it lacks. The default R stays usable if one of them fails."""
    have = target.contents()
    new = wanted.without(have).built
    for package in build.install_built(target.prefix, new, have.conda, have.built):
        have = have.with_all(Solution.holding(have.platform, [], [package]))
        target.write_receipt(have, is_complete=target.is_default)
    asked = sorted({*have.asked, *wanted.asked})
    target.write_receipt(replace(have, asked=asked), is_complete=True)
