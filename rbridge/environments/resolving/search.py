"""Ask conda's solver until nothing more changes. Every choice of a version is the policy's."""

from contextlib import suppress
from dataclasses import replace

from rbridge.base.progress import progress_bar
from rbridge.environments import conda
from rbridge.environments.lock import current_platform
from rbridge.environments.resolving.policy import Policy, refusal
from rbridge.environments.resolving.selection import Needs, Selection
from rbridge.environments.resolving.which_r import default_r, take_platform_with
from rbridge.environments.solution import (
    BINARY,
    RPackage,
    Solution,
    conda_name,
    is_r_package,
    version_of,
)
from rbridge.environments.versions import (
    BASE_PACKAGES,
    OLDEST_R,
    R_RELEASES,
    current_on,
    is_in_series,
    nearest_first,
    numbers,
    too_old,
)
from rbridge.environments.wishes import Wanted, Wish
from rbridge.errors import RPackageError


def search(wish: Wish, taken: Selection, policy: Policy, r: str | None = None) -> Solution:
    """`r` takes the place of the R that the wish implies."""
    with conda.one_index():
        return _Search(wish, taken, policy, r).run()


class _Search:
    def __init__(self, wish: Wish, taken: Selection, policy: Policy, r: str | None) -> None:
        self._wish, self._taken, self._policy = wish, taken, policy
        self._catalogue = taken.catalogue
        self._questions: list[object] = []
        self._pins = {conda_name(one.name): one for one in wish.pins}
        self._r_wanted = wish.r or default_r(wish, self._catalogue)
        self._r = r or self._r_wanted
        if not taken.keep:
            take_platform_with(self._r, self._catalogue)
        self._catalogue.repositories.aim(self._r, wish)

    def run(self) -> Solution:
        for wanted in self._wish.packages:
            self._ask_for(wanted)
        with progress_bar("Finding versions", None, unit=" steps") as bar:
            self._policy.start(lambda: self._solve([]))
            while self._step():
                bar.update()
            return self._solution()

    def _step(self) -> bool:
        """Solve once more. False once that would change nothing."""
        taken, policy, needs = self._taken, self._policy, self._needs()
        if policy.revise(needs):
            return True
        built = {key: taken.sources[key] for key in needs if key in taken.sources}
        left = {k: one for k, one in needs.items() if k not in built and k not in taken.installed}
        # conda-forge builds only CRAN's packages, so a binary of the same name would be another.
        unbuilt = [key for key, one in left.items() if one.is_bioconductors]
        left = {key: one for key, one in left.items() if not one.is_bioconductors}
        libraries = {name for source in built.values() for name in source.libraries}
        specs = [*policy.specs(left), *sorted(libraries - {one.name for one in taken.keep})]
        if (question := (specs, built, unbuilt, policy.n_changes())) in self._questions:
            return policy.break_circle(needs)
        self._questions.append(question)
        self._solve(specs)
        rejected = unbuilt + policy.rejected(taken.solved.dropped, left)
        for key in rejected:
            policy.do_without_binary(key, needs[key])
        # Only now are the binaries' versions final.
        if not rejected and needs == self._needs():
            if circle := taken.circle():
                policy.with_circle(circle, needs)
            else:
                self._rebuild_dependants(needs)
        return True

    def _ask_for(self, wanted: Wanted) -> None:
        taken = self._taken
        if wanted.name in BASE_PACKAGES or wanted.name == "R":
            return
        if wanted.origin is None:
            taken.asked[conda_name(wanted.name)] = wanted
            return
        if isinstance(source := taken.catalogue.read(wanted.origin, wanted.name), RPackageError):
            if self._policy.without_origin(wanted, source):
                taken.asked[conda_name(wanted.name)] = wanted
            return
        if (key := conda_name(source.name)) in taken.sources:
            raise ValueError(f"Two sources of {source.name} are asked for. Give one of them.")
        if not wanted.name and any(one.name == source.name for one in self._wish.packages):
            raise ValueError(f"{source.name} is asked for by name and from a source.")
        taken.sources[key] = source
        version = wanted.version or source.version
        taken.asked[key] = replace(wanted, name=source.name, version=version)

    def _needs(self) -> dict[str, Wanted]:
        """Every R package whose version is ours to say."""
        taken = self._taken
        while due := sorted(self._pins.keys() & taken.used()):
            for key in due:
                self._ask_for(self._pins.pop(key))
        needs = dict(taken.asked)
        for key in sorted(taken.used()):
            if source := taken.sources.get(key):
                needs.setdefault(key, Wanted(source.name))
            elif (self._wish.as_of and is_r_package(key)) or self._policy.struck(key):
                needs.setdefault(key, Wanted(key.removeprefix("r-")))
            for name, least in taken.requires(key).items():
                known = needs.get(conda_name(name), Wanted(name))
                least = max(known.least, least, key=numbers)
                needs[conda_name(name)] = replace(known, name=name, least=least)
        self._policy.look_ahead(needs)
        return {key: self._dated(key, wanted) for key, wanted in needs.items()}

    def _dated(self, key: str, wanted: Wanted) -> Wanted:
        if (day := self._wish.as_of) is None or wanted.version:
            return wanted
        name, dates = self._policy.dates(wanted.name, day)
        if not (version := current_on(day, dates)):
            # A build is uploaded after CRAN has its source, so these were out by then.
            builds = self._taken.builds(key)
            near = [one for one in builds if builds[one] <= day][-1:] or list(builds)[:1]
            near = near or sorted(dates, key=dates.__getitem__)[:1]
            version = self._policy.without_date(key, name, day, near)
        return replace(wanted, name=name, version=version)

    def _solve(self, optional: list[str]) -> None:
        keep = self._taken.keep

        def attempt() -> None:
            r = [] if keep else [f"r-base {self._r}.*"]
            platform = self._catalogue.platform
            self._taken.solved = conda.solve_most(r, optional, keep, for_platform=platform)
            self._catalogue.repositories.r = self._taken.r

        if keep or numbers(self._r) >= numbers(OLDEST_R):
            with suppress(conda.ConflictError):
                return attempt()
        available = self._catalogue.binaries("r-base", None)
        usable = [one for one in available if numbers(one) >= numbers(OLDEST_R)]
        if not any(is_in_series(one, self._r) for one in usable):
            near = nearest_first(self._r, usable)
            why = f"conda-forge has no such R, from {OLDEST_R} on."
            self._r = self._policy.other_r(near, refusal(f"R {self._r}", why, near))
        return attempt()

    def _rebuild_dependants(self, needs: Needs) -> None:
        """Compiled code must be compiled against the headers that it will run with."""
        taken = self._taken
        used = taken.used() - taken.sources.keys()
        for package in taken.solved.packages:
            key, version = package.name, version_of(package)
            depends = filter(None, map(taken.sources.get, taken.depends(key)))
            headers = [source for source in depends if source.has_headers]
            if key in used and package.subdir != "noarch" and headers:
                wanted = needs.get(key, Wanted(key.removeprefix("r-")))
                if why := self._policy.take_source(key, wanted, version):
                    why = f"{wanted.name} {version} must be compiled anew here. {why}"
                    self._policy.without_rebuilding(headers, why)

    def _solution(self) -> Solution:
        taken, needs, day = self._taken, self._needs(), self._wish.as_of
        self._check(needs)
        is_early = not self._wish.r and day and day < min(R_RELEASES.values())
        r_wanted = f"as of {day}" if is_early else self._r_wanted
        r = RPackage("R", taken.r, BINARY, r_wanted, not is_in_series(taken.r, r_wanted))
        rows = [r, *taken.rows(needs, self._policy.stand_ins)]
        platform = self._catalogue.platform or current_platform()
        return Solution(platform, taken.binaries(), rows, is_provisional=self._catalogue.has_failed)

    def _check(self, needs: Needs) -> None:
        taken = self._taken
        found = taken.versions() | {conda_name("R"): taken.r}
        for key in needs.keys() & taken.sources.keys():
            source, wanted = taken.sources[key], needs[key]
            for name, least in {"R": source.least_r, **source.requires}.items():
                if numbers(version := found.get(conda_name(name), least)) < numbers(least):
                    raise too_old(f"{source.name} {source.version}", name, least, version)
            if wanted.version and numbers(wanted.version) != numbers(source.version):
                self._policy.with_other_source(wanted, source)
        for key, asked in taken.asked.items():
            there = numbers(found[key])
            is_other = key in taken.installed and numbers(asked.version or found[key]) != there
            if is_other or there < numbers(asked.least):
                raise RPackageError(f"{asked} is asked for, and this has {found[key]}.")
