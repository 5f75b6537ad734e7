"""Head to head: our agent and SB3's train on the same pipeline, settings, steps and seeds."""

import json
import os
import pickle
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from joblib.hashing import NumpyHasher
from matplotlib.axes import Axes

from rl_agents.experiments.checkpoints import RunFolder
from rl_agents.experiments.crosscheck.run import Run, finish_run
from rl_agents.experiments.crosscheck.setup import OURS, THEIRS, Setup
from rl_agents.experiments.dependencies import Dependencies, file_digest, loaded_source_digest, versions
from rl_agents.experiments.processes import end_with, starting_deaf_to_ctrl_c
from rl_agents.files import replacing
from rl_agents.intervals import mean_and_margin
from rl_agents.plots import learning_curves
from rl_agents.saving.settings import as_json
from rl_agents.saving.zipped import blaming
from rl_agents.writing import locked
from rl_envs.checks import number, one_of, whole_number

SIDES = OURS, THEIRS


@dataclass(frozen=True)
class HeadToHead:
    """Intervals are Student's, at 95%, over the seeds. With one seed there are none."""

    name: str
    runs: list[Run]
    agent: str = "DQN"

    def values(self, side: str, attribute: str) -> np.ndarray:
        return np.array([getattr(run, attribute) for run in self.runs if run.side == side], float)

    @property
    def score_difference(self) -> tuple[float, float]:
        """Our final score minus SB3's, and half the width of its interval."""
        return mean_and_margin(self.values(OURS, "final_score") - self.values(THEIRS, "final_score"))

    @property
    def is_worse(self) -> bool:
        """Whether the whole interval lies below zero."""
        return sum(self.score_difference) < 0

    def summary(self) -> dict[str, dict[str, float]]:
        rows = {}
        for side in SIDES:
            score, margin = mean_and_margin(self.values(side, "final_score"))
            rows[side] = {
                "final_score": score,
                "margin": margin,
                "steps_per_second": float(
                    np.median(self.values(side, "steps_taken") / self.values(side, "seconds"))
                ),
                "first_call_seconds": float(self.values(side, "first_call_seconds").max()),
                "peak_gigabytes": float(self.values(side, "peak_bytes").max() / 1e9),
            }
        return rows

    def plot(self, ax: Axes | None = None, by: str = "steps") -> Axes:
        """Each side's mean score, by "steps" or by the "minutes" that its runs took for them on average."""
        one_of("by", by, ("steps", "minutes"))
        n_points = min(len(run.steps) for run in self.runs)
        runs = {side: [run for run in self.runs if run.side == side] for side in SIDES}
        curves = {side: [run.scores[:n_points] for run in runs[side]] for side in SIDES}
        x = {side: np.mean([run.positions(by)[:n_points] for run in runs[side]], axis=0) for side in SIDES}
        ax = learning_curves(curves, x, ax=ax, xlabel=by, ylabel="mean return of the last 10 episodes")
        seeds = f"{len(curves[OURS])} seeds, 95% intervals" if len(curves[OURS]) > 1 else "one seed"
        ax.set_title(f"{self.agent} on {self.name} ({seeds})", parse_math=False)
        return ax


def head_to_head(
    setup: Setup | str,
    steps: int,
    folder: str | os.PathLike[str],
    *,
    seeds: int = 3,
    episodes: int = 10,
    checkpoint_minutes: float = 10,
    on_run: Callable[[Run], object] = lambda run: None,
) -> HeadToHead:
    """Train each side with seeds 0, 1, …, and score it on `episodes` new episodes.

    Runs take turns, each in a new process, so that speed and memory are its own. They are kept in `folder`:
    calling this again goes on from the last checkpoint.
    """
    setup, folder = Setup(setup) if isinstance(setup, str) else setup, Path(folder)
    steps, seeds = whole_number("steps", steps), whole_number("seeds", seeds)
    episodes = whole_number("episodes", episodes)
    seconds = 60 * number("checkpoint_minutes", checkpoint_minutes, 0)
    plan: dict[str, Any] = {"steps": steps, "episodes": episodes, "native": setup.native}
    digests = [_Hasher(protocol).hash(setup.maker.identity()) for protocol in (4, 5)]
    plan["environment"] = digests[0]
    plan |= {"n_envs": setup.n_envs} if setup.n_envs > 1 else {}
    plan |= {} if setup.agent == "DQN" else {"agent": setup.agent}
    runs = []
    with locked(folder, is_folder=True):
        _claim(folder, as_json(plan | setup.settings(steps)), _code_of(setup), digests)
        for seed in range(seeds):
            for side in SIDES:
                own_folder = RunFolder(folder / f"{side}-{seed}")
                run = replace(Run(side, seed), **own_folder.progress())
                if run.final_score is None:
                    run = _in_new_process(finish_run, run, own_folder, setup, steps, episodes, seconds)
                own_folder.remove_checkpoints()
                runs.append(run)
                on_run(run)
    return HeadToHead(setup.name, runs, setup.agent)


class _Hasher(NumpyHasher):
    """joblib's own pickles a dtype in Python's default protocol, so 0.4.0 stored 4's digest or, from 3.14, 5's."""

    def __init__(self, protocol: int) -> None:
        super().__init__()
        self._of_dtypes = protocol

    def save(self, value: Any) -> None:
        if isinstance(value, np.dtype):
            self._hash.update(b"_HASHED_DTYPE" + pickle.dumps(value, self._of_dtypes))
        else:
            super().save(value)


def _code_of(setup: Setup) -> dict[str, Any]:
    reached = Dependencies([setup.maker.definition(), setup.changes, setup.sides])
    files = {name: file_digest(name) for name in reached.files}
    return {"versions": versions(), "code": [reached.digest, loaded_source_digest(reached.packages), files]}


def _claim(folder: Path, plan: dict[str, Any], code: dict[str, Any], digests: list[str]) -> None:
    path, plan = folder / "plan.json", plan | code
    if path.exists():
        with blaming(f"{path} is damaged", OSError):
            earlier = json.loads(path.read_text())
        if earlier.get("versions") != code["versions"]:
            warnings.warn(
                f"Other versions began the runs in {folder}. To check today's, choose another folder.",
                stacklevel=3,
            )
            earlier |= code
        if earlier.get("environment") in digests:
            earlier["environment"] = plan["environment"]
        if changed := sorted(key for key in {*plan, *earlier} if plan.get(key) != earlier.get(key)):
            raise ValueError(f"{folder} holds runs with other {', '.join(changed)}: choose another folder")
    elif any(folder.glob("[!.]*")):  # a hidden file may be a plan that was never finished
        raise ValueError(f"{folder} holds other files: choose a new or empty folder")
    else:
        with replacing(path) as file:
            file.write(json.dumps(plan, indent=1).encode())


def _in_new_process(function: Callable[..., Run], *arguments: Any) -> Run:
    executor = ProcessPoolExecutor(1, initializer=end_with, initargs=(os.getpid(),))
    try:
        with starting_deaf_to_ctrl_c():
            run = executor.submit(function, *arguments)
        return run.result()
    finally:
        executor.shutdown(kill_workers=True)
