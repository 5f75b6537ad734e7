"""Scoring model files, such as a whole class's homework, into one table."""

import contextlib
import dataclasses
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from rl_agents.grading.best_gain import AVERAGE
from rl_agents.grading.grader import gamma_of
from rl_agents.naming.environments import EnvLike
from rl_agents.saving.archive import read_data
from rl_agents.trained.loading import ModelPath, check_wrappers, env_for, learned_natively, load_model
from rl_agents.trained.scoring import EVALUATION_SEED, Score, Scorer
from rl_agents.writing import write_csv
from rl_envs import NoTableError
from rl_envs.checks import number, whole_number

_COLUMNS = [
    "file",
    "agent",
    "steps",
    "own_gamma",
    *(field.name for field in dataclasses.fields(Score)),
    "error",
]


@dataclass(frozen=True)
class Marks:
    """One row for each model file. A file that could not be scored has its reason under "error"."""

    env: str
    gamma: float | str | None
    rows: list[dict[str, Any]]
    # Files in the folders that do not end in .zip.
    skipped: list[str]

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["error"]]

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        write_csv(path, [row | {"env": self.env, "gamma": self.gamma} for row in self.rows])


def evaluate(
    models: ModelPath | Iterable[ModelPath],
    env: EnvLike | None = None,
    *,
    gamma: float | str | None = None,
    episodes: int = 20,
    deterministic: bool | None = None,
    seed: int = 0,
    env_options: dict[str, Any] | None = None,
    progress: bool = True,
) -> Marks:
    """Score model files, and the .zip files in folders: exactly, or on `episodes` episodes if `env` has no table.

    :param env: may be left out for a single file that `train` wrote
    :param gamma: the one γ at which all are graded, or "average"; by default, the one that most of the files use
    :param deterministic: whether the greedy policy is scored, or the stochastic one; by default, as `grade` chooses
    """
    paths = [Path(path) for path in ([models] if isinstance(models, str | os.PathLike) else models)]
    files, skipped = _find_files(paths)
    if env is None and (len(paths) > 1 or paths[0].is_dir()):
        raise ValueError("Name the environment (--env), so that all the files are scored on the same one")
    maker = env_for(files[0], env, env_options).native_if(lambda: learned_natively(*files))
    seed = whole_number("seed", seed, 0, EVALUATION_SEED - 1)
    scorer = Scorer(maker, episodes, deterministic)
    if gamma not in (None, AVERAGE):
        gamma = number("gamma", gamma, 0, 1)
    if scorer.why_sampled:
        gamma = None
    elif gamma is None:
        gamma = _commonest_gamma(files)
    if gamma is not None:
        try:
            scorer.grader(gamma)  # if the environment cannot be solved, no file is to blame
        except NoTableError as error:
            raise NoTableError(
                f"A new copy of {maker.name} is not the problem that a model was left with, since "
                f"{maker.changes}. Name an environment that does not change."
            ) from error
    with contextlib.closing(maker.make_vector()) as vector:
        shown = tqdm(files, unit=" files", leave=False, disable=None if progress and len(files) > 1 else True)
        rows = [_mark(file, vector, seed, scorer, gamma) for file in shown]
    return Marks(maker.name, gamma, rows, [str(path) for path in skipped])


def _find_files(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    files, skipped = list[Path](), list[Path]()
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        for file in sorted(path.rglob("*"), key=_in_counting_order):
            # What archivers and file managers leave behind starts with a dot.
            if not file.is_dir() and not any(part.startswith(".") for part in file.relative_to(path).parts):
                (files if file.suffix.lower() == ".zip" else skipped).append(file)
    if not files:
        raise FileNotFoundError(f"There are no .zip files in {', '.join(map(str, paths))}")
    return list(dict.fromkeys(files)), skipped


def _in_counting_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path).casefold())


def _commonest_gamma(files: list[Path]) -> float | str | None:
    gammas = Counter[float | str]()
    for file in files:
        with contextlib.suppress(Exception):  # its row will tell
            data = read_data(file)
            by_gain = data.get("attributes", {}).get("maximizes_gain")
            gammas[AVERAGE if by_gain else number("gamma", data.get("settings", data)["gamma"], 0, 1)] += 1
    return max(gammas, key=lambda gamma: (gammas[gamma], gamma != AVERAGE, gamma != 1, gamma), default=None)


def _mark(file: Path, env: Any, seed: int, scorer: Scorer, gamma: float | str | None) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(_COLUMNS) | {"file": str(file)}
    try:
        model = load_model(file, env, verbose=0, seed=seed)
        row |= {"agent": type(model).__name__, "steps": model.num_timesteps, "own_gamma": gamma_of(model)}
        doubt = check_wrappers(file, model, env)
        row |= dataclasses.asdict(scorer.score(model, gamma, seed))
        if scorer.env.is_atari and not scorer.env.is_native and learned_natively(model):
            row["note"] = (
                "It learned on NativeAtari, but played under SB3's wrappers, whose pixels differ slightly."
            )
        if any("rewards" in changes for changes in (getattr(model, "learned_behind", None) or {}).values()):
            row["value_error"] = None  # its values are in other units
        return row | {"exact": False, "note": doubt} if doubt and row["exact"] else row
    except Exception as error:  # whatever is wrong with one file, the rest are scored
        return row | {"error": str(error) or type(error).__name__}
