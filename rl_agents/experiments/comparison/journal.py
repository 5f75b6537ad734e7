"""The finished runs of an experiment, one line of JSON each, added as they come."""

import contextlib
import functools
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from rl_agents.experiments.comparison.plan import Plan
from rl_agents.experiments.comparison.results import FILES
from rl_agents.experiments.comparison.run import Outcome, Task
from rl_agents.experiments.dependencies import (
    Dependencies,
    file_digest,
    loaded_source_digest,
    versions,
)
from rl_agents.naming.fingerprint import contents_of, fingerprint, without_users_code
from rl_agents.writing import OR_OVERWRITE, naming

_NAME, _UNFINISHED = "journal.jsonl", ".unfinished"


class _Line(NamedTuple):
    key: str
    seed: int
    figures: dict[str, Any]
    curve: list[float]
    versions: dict[str, str]
    # Digests of the user's code, of installed code and of each data file. Release 0.2.0 noted none.
    own_code: str | None = None
    installed_code: str | None = None
    files: dict[str, str | None] | None = None
    other_curves: Sequence[list[Any]] = ()

    @property
    def release(self) -> str | None:
        """None if today's versions made it."""
        if self.own_code is None:
            return "0.2.0"
        return None if self.versions == versions() else self.versions.get("rlcourse", "")


class Journal:
    """More seeds and more variants may join those that are in the folder, which the caller has locked.

    `finished` are the runs that would come out the same today, and `earlier` the most that one set of other versions
    made, of `earlier_plan`. `unfinished` is each variant's folder for checkpoints.
    """

    def __init__(
        self, folder: Path, plan: Plan, seeds: list[int], overwrite: bool, plan_in: Callable[[str], Plan]
    ) -> None:
        self._folder, self._path, self._keys = folder, folder / _NAME, plan.keys(without_users_code)
        functions = filter(callable, plan.measures.values())
        shared = Dependencies([plan.env.definition(), plan.deterministic, *functions])

        def dependencies_of(plan: Plan) -> list[Dependencies]:
            return [
                Dependencies([shared.digest, each.spec.agent, each.spec.settings]) for each in plan.variants
            ]

        def own_code_of(specs: list[Dependencies]) -> list[str]:
            return [spec.digest + fingerprint([shared.rest, spec.rest]) for spec in specs]

        specs = dependencies_of(plan)
        self._own_code = own_code_of(specs)
        packages = [shared.packages | spec.packages for spec in specs]
        self._installed_code = list(map(functools.cache(loaded_source_digest), packages))
        named = shared.files.union(*(spec.files for spec in specs))
        inputs = [name for name in named if folder.resolve() not in Path(name).resolve().parents]
        self._files = {name: (_last_change(name), file_digest(name)) for name in inputs}
        inputs_now = versions(), {name: digest for name, (_, digest) in self._files.items()}
        self.unfinished = [
            folder / _UNFINISHED / fingerprint([*digests, inputs_now])
            for digests in zip(self._keys, self._own_code, self._installed_code, strict=True)
        ]

        self.finished: dict[Task, Outcome] = {}
        self.earlier: dict[Task, Outcome] = {}
        self.earlier_plan = plan
        if overwrite:
            shutil.rmtree(folder / _UNFINISHED, ignore_errors=True)
            for name in *FILES, _NAME:
                (folder / name).unlink(missing_ok=True)
        elif self._path.exists():
            for lines in self._lines_by_versions():
                release = lines[0].release
                if release is None:
                    self.finished = self._runs_in(lines, plan, self._keys, self._own_code, set(seeds))
                    continue
                then = plan_in(release)
                keys = then.keys(contents_of if release == "0.2.0" else without_users_code)
                runs = self._runs_in(lines, then, keys, own_code_of(dependencies_of(then)), set(seeds))
                if len(runs) >= len(self.earlier):
                    self.earlier, self.earlier_plan = runs, then
        elif any((folder / name).exists() for name in FILES):
            self._refuse("results without their journal")
        self._path.touch()

    def _lines_by_versions(self) -> Iterable[list[_Line]]:
        groups = defaultdict(list)
        for text in self._path.read_bytes().splitlines():
            with contextlib.suppress(ValueError, TypeError):  # a line cut short: that run is done again
                line = _Line(*json.loads(text))
                groups[line.release, *line.versions.values()].append(line)
        return groups.values()

    def _runs_in(
        self, lines: list[_Line], plan: Plan, keys: list[str], own_code: list[str], seeds: set[int]
    ) -> dict[Task, Outcome]:
        runs, variants, release = {}, defaultdict(list), lines[0].release
        for variant, key in enumerate(keys):
            variants[key].append(variant)
        for line in lines:
            if line.key not in variants:
                if release in ("0.2.0", "0.3.0") and any(each.spec.name == "PPO" for each in plan.variants):
                    raise FileExistsError(f"When {self._folder} was stored, PPO meant SB3's: write SB3-PPO.")
                self._refuse(
                    "results for other agents, settings, measures or lengths, as its runs.csv shows. "
                    "To add to them, ask for those too, just as before"
                )
            if line.seed not in seeds:
                self._refuse("results for more seeds, which its tables would lose")
            # Earlier releases stored less of this digest.
            alike = [each for each in variants[line.key] if own_code[each].startswith(line.own_code or "")]
            if not alike:
                self._refuse("results from before a change to your code or to the environment")
            for name, digest in (line.files or {}).items():
                if digest != self._files.get(name, (None, None))[1]:
                    self._refuse(f"results from before a change to {name}")
            if release is None and line.installed_code != self._installed_code[alike[0]]:
                self._refuse("results from before a change to the code of rlcourse or of another package")
            curves = [*map(np.array, (line.curve, *line.other_curves))]
            for variant in alike:
                runs[variant, line.seed] = Outcome(variant, line.seed, line.figures, curves, line.versions)
        return runs

    def _refuse(self, what: str) -> NoReturn:
        raise FileExistsError(f"{self._folder} holds {what}. Choose another folder, {OR_OVERWRITE}.")

    def add(self, outcomes: list[Outcome]) -> None:
        """Failed runs are left out, to be tried again."""
        runs = [run for run in outcomes if not run.error]
        # A file that changes while the runs go on is their output, such as a log.
        files = {name: digest for name, (time, digest) in self._files.items() if time == _last_change(name)}
        with naming(self._path), self._path.open("a", encoding="ascii") as journal:
            for run in runs:
                curve, *others = (each.tolist() for each in run.curves)
                result = self._keys[run.variant], run.seed, run.figures, curve, run.versions
                code = self._own_code[run.variant], self._installed_code[run.variant]
                line = _Line(*result, *code, files, others)[: None if others else -1]
                # The break comes first, so that a line cut short cannot spoil the next.
                journal.write(f"\n{json.dumps(line, separators=(',', ':'))}")
        for run in runs:
            shutil.rmtree(self.unfinished[run.variant] / str(run.seed), ignore_errors=True)


def _last_change(name: str) -> int | None:
    return os.stat(name).st_mtime_ns if os.path.exists(name) else None
