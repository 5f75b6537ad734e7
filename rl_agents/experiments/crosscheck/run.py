"""One side's training run with one seed, which leaves checkpoints and goes on from the latest."""

import contextlib
import copy
import json
import shutil
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import stable_baselines3
from stable_baselines3.common.callbacks import ConvertCallback, EveryNTimesteps
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger

from rl_agents.algorithms.dqn import DQN
from rl_agents.experiments.crosscheck.problem import Problem, policy_for
from rl_agents.files import replacing

OURS, THEIRS = "rlcourse", "SB3"
SIDES: dict[str, Any] = {OURS: DQN, THEIRS: stable_baselines3.DQN}

_POINTS, _EPISODES_PER_POINT = 50, 10
_EVALUATION_SEEDS = 1_000_000
_COUNTERS = ("num_timesteps", "_episode_num", "_n_updates", "_n_calls", "exploration_rate")


@dataclass
class Run:
    """`scores` are means of the last ten training episodes, and NaN before the first has ended."""

    side: str
    seed: int
    steps: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    steps_taken: int = 0
    seconds: float = 0.0
    first_call_seconds: float = 0.0
    peak_bytes: int = 0
    final_score: float | None = None

    @classmethod
    def read(cls, folder: Path, side: str, seed: int) -> "Run":
        path = folder / "run.json"
        return cls(**json.loads(path.read_text())) if path.exists() else cls(side, seed)

    def write(self, folder: Path) -> None:
        with replacing(folder / "run.json") as file:
            file.write(json.dumps(asdict(self)).encode())


def finish_run(
    run: Run, folder: Path, problem: Problem, steps: int, episodes: int, checkpoint_seconds: float
) -> Run:
    settings = problem.settings(steps) | {"stats_window_size": _EPISODES_PER_POINT}
    started = time.perf_counter()
    with contextlib.closing(problem.make_env(run.seed)) as env:
        brief = {"buffer_size": 8, "learning_starts": 0, "train_freq": 1, "gradient_steps": 1}
        _new_model(run, env, settings | brief).learn(2)
    run.first_call_seconds += time.perf_counter() - started
    with contextlib.closing(problem.make_env(run.seed)) as env:
        model = _new_model(run, env, settings)
        if run.steps_taken:
            model = _restore(model, folder / f"checkpoint-{run.steps_taken}")
            model.set_random_seed(run.seed + run.steps_taken)
        _train(model, run, folder, steps, checkpoint_seconds)
    with contextlib.closing(problem.make_env(run.seed + _EVALUATION_SEEDS)) as env:
        # As in RL Zoo: a greedy player can stall an Atari game.
        scores, _ = evaluate_policy(model, env, episodes, deterministic=not problem.is_atari)
    run.final_score = float(np.mean(scores))
    run.write(folder)
    return run


def _new_model(run: Run, env: Any, settings: dict[str, Any]) -> Any:
    model = SIDES[run.side](policy_for(env.observation_space), env, seed=run.seed, **copy.deepcopy(settings))
    model.set_logger(Logger(None, []))
    return model


def _train(model: Any, run: Run, folder: Path, steps: int, checkpoint_seconds: float) -> None:
    since = last_checkpoint = time.perf_counter()

    def measure() -> None:
        run.seconds += time.perf_counter() - since
        run.peak_bytes = max(run.peak_bytes, psutil.Process().memory_info().rss)
        run.steps_taken = model.num_timesteps

    def add_point(*_: Any) -> bool:
        nonlocal since, last_checkpoint
        measure()
        run.steps.append(model.num_timesteps)
        run.scores.append(float(np.mean([info["r"] for info in model.ep_info_buffer] or [np.nan])))
        if time.perf_counter() - last_checkpoint >= checkpoint_seconds and model.num_timesteps < steps:
            checkpoint = folder / f"checkpoint-{run.steps_taken}"
            _save(model, checkpoint)
            run.write(folder)  # only this makes the checkpoint count
            remove_checkpoints(folder, keep=checkpoint)
            last_checkpoint = time.perf_counter()
        since = time.perf_counter()
        return True

    callback = EveryNTimesteps(max(1, steps // _POINTS), ConvertCallback(add_point))
    callback.last_time_trigger = run.steps_taken
    model.learn(steps - run.steps_taken, callback, log_interval=None, reset_num_timesteps=not run.steps_taken)
    measure()


def _buffer_arrays(buffer: Any) -> dict[str, np.ndarray]:
    """The arrays of one of SB3's buffers, which it would pickle."""
    groups = {name: value if isinstance(value, dict) else {"": value} for name, value in vars(buffer).items()}
    arrays = (array for group in groups.values() for array in group.values() if isinstance(array, np.ndarray))
    return {f"array-{number}.npy": array for number, array in enumerate(arrays)}


def _save(model: Any, checkpoint: Path) -> None:
    checkpoint.mkdir(parents=True, exist_ok=True)
    model.save(checkpoint / "model.zip")
    if isinstance(model, DQN):
        model.save_replay_buffer(checkpoint / "buffer.npz")
        return
    buffer = model.replay_buffer
    for name, array in _buffer_arrays(buffer).items():
        np.save(checkpoint / name, array[: buffer.size() + 1])
    counters = {name: getattr(model, name) for name in _COUNTERS}
    (checkpoint / "counters.json").write_text(json.dumps([counters, buffer.pos, buffer.full]))


def _restore(model: Any, checkpoint: Path) -> Any:
    if isinstance(model, DQN):
        model = DQN.load(
            checkpoint / "model.zip", model.env, model.device, {"policy_kwargs": model.policy_kwargs}
        )
        model.load_replay_buffer(checkpoint / "buffer.npz")
        return model
    model.set_parameters(str(checkpoint / "model.zip"))
    buffer = model.replay_buffer
    counters, buffer.pos, buffer.full = json.loads((checkpoint / "counters.json").read_text())
    vars(model).update({name: counters[name] for name in _COUNTERS})
    for name, array in _buffer_arrays(buffer).items():
        saved = np.load(checkpoint / name, mmap_mode="r")
        array[: len(saved)] = saved
    return model


def remove_checkpoints(folder: Path, keep: Path | None = None) -> None:
    for checkpoint in set(folder.glob("checkpoint-*")) - {keep}:
        shutil.rmtree(checkpoint)
