"""One run, wherever it is carried out."""

import contextlib
import dataclasses
import functools
import gc
import threading
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from rl_agents.experiments.checkpoints import PeriodicSaving, RunFolder, can_be_saved
from rl_agents.experiments.comparison.plan import Plan
from rl_agents.experiments.dependencies import versions
from rl_agents.grading.grader import Grade, gamma_of
from rl_agents.measuring.measures import Measures
from rl_agents.measuring.recorder import CurveRecorder
from rl_agents.measuring.reference import Reference
from rl_agents.online.reruns import NeedsOwnModelError, Reruns, can_rerun
from rl_agents.stepping.environments import is_simulated
from rl_agents.trained.scoring import Scorer
from rl_envs import NoTableError

Task = tuple[int, int]  # a variant and a seed

_MOST_LIGHT_STEPS = 2_000_000
# What an episode counts as, at most, where taking a long run for a light one would cost it no checkpoints.
_USUAL_EPISODE = 200
# With more weights, set-up is a small part of a run, and the copies that reruns keep are not small.
_MOST_RERUN_WEIGHTS = 2**17
_KEPT_RERUNS, _SEEDS_PER_SET_UP, _KEPT_POLICIES = 4, 512, 512
_SECONDS_TO_FIRST_COLLECTION, _WORK_PER_COLLECTION = 3, 50

# SB3's agents draw from the global generators, so a worker's threads must take turns.
_ONE_AT_A_TIME = threading.Lock()


@dataclasses.dataclass
class Outcome:
    variant: int
    seed: int
    figures: dict[str, Any] = dataclasses.field(default_factory=dict)
    curves: list[np.ndarray] = dataclasses.field(default_factory=list)  # one for each measure
    versions: dict[str, str] = dataclasses.field(default_factory=dict)
    error: str | None = None


class _SetUp(NamedTuple):
    """What a variant's runs share."""

    reruns: Reruns
    measures: Measures


class PlanRunner:
    """Carries out the runs of one plan, and keeps what they share."""

    # For each variant, the folder of its unfinished runs; and the seconds between their checkpoints.
    checkpoints: tuple[list[Path], float] | None = None

    def __init__(self, plan: Plan, is_stored: bool) -> None:
        self.plan, self.x, self._is_stored = plan, plan.x, is_stored
        self.scorer = Scorer(plan.env, plan.eval_episodes, plan.deterministic)
        with contextlib.closing(plan.env.make()) as env:
            self._is_simulated = is_simulated(env)
            self._reference = Reference(env if plan.env.makes_equal_copies else None)
        # A seeded reset makes an environment as new if it is known to be nothing but its table or its equations.
        self._is_renewed = self._is_simulated and bool(plan.env.makes_equal_copies or plan.env.changes)
        self._shared_envs = functools.cache(plan.env.make_vector)
        self._set_up_of = functools.lru_cache(_KEPT_RERUNS)(self._new_set_up)
        self._needs_own_models = False
        self._by_policy = functools.lru_cache(_KEPT_POLICIES)(lambda *_policy: {})
        self._next_collection = time.monotonic() + _SECONDS_TO_FIRST_COLLECTION

    def __reduce__(self) -> Any:
        return PlanRunner, (self.plan, self._is_stored), {"checkpoints": self.checkpoints}

    @functools.cached_property
    def is_light(self) -> bool:
        """Whether each run is over in a moment and cannot crash, and so needs no process of its own."""
        budget, episode = self.plan.budget, self.scorer.time_limit or np.inf
        episode = episode if self._is_stored else min(episode, _USUAL_EPISODE)
        return (
            self._is_simulated
            and (budget.steps or budget.length * episode) <= _MOST_LIGHT_STEPS
            and all(variant.spec.is_stock and variant.spec.is_linear for variant in self.plan.variants)
        )

    def tasks(self, seeds: list[int]) -> list[Task]:
        """Seed by seed, so that quick and slow runs are spread evenly and a stopped experiment has some of each.

        Light runs go through many seeds for one variant at a time, whose set-up is kept meanwhile.
        """
        variants, block = range(len(self.plan.variants)), _SEEDS_PER_SET_UP if self.is_light else 1
        return [
            (variant, seed)
            for start in range(0, len(seeds), block)
            for variant in variants
            for seed in seeds[start : start + block]
        ]

    @contextlib.contextmanager
    def new_model(self, variant: int, seed: int, is_watched: bool = False) -> Iterator[Any]:
        """One that users' code watches gets new environments, which show nothing of earlier runs."""
        spec = self.plan.variants[variant].spec
        if self._is_renewed and spec.is_stock and not is_watched:
            yield spec.build_on(self._shared_envs(spec.n_envs), seed)
        else:
            model = spec.build(self.plan.env, seed)
            with contextlib.closing(model.env):
                yield model

    def new_measures(self, reruns: Reruns | None = None) -> Measures:
        grade = functools.partial(self._grade, reruns)
        return Measures(self.plan.measures, self._reference, grade, is_fixed=reruns is not None)

    def _new_set_up(self, variant: int) -> _SetUp | None:
        """None where each run needs a model of its own."""
        budget = self.plan.budget
        if not (self.is_light and self._is_renewed):
            return None
        self._free_models()
        with self.new_model(variant, 0) as model, contextlib.suppress(NoTableError):
            if can_rerun(model) and model.weights.size <= _MOST_RERUN_WEIGHTS:
                reruns = Reruns(model, budget.most_steps, budget.episodes)
                (measures := self.new_measures(reruns)).check(model)
                return _SetUp(reruns, measures)
        return None

    def run_all(self, tasks: list[Task]) -> list[Outcome]:
        return [self.run(*task) for task in tasks]

    def run(self, variant: int, seed: int) -> Outcome:
        with _ONE_AT_A_TIME, contextlib.nullcontext() if torch.get_num_threads() == 1 else one_torch_thread():
            try:
                return Outcome(variant, seed, *self._train(variant, seed), versions())
            except Exception as error:  # it is reported, and the other runs go on
                return Outcome(variant, seed, versions=versions(), error=f"{type(error).__name__}: {error}")

    def _free_models(self) -> None:
        """Models refer to themselves, and Python's collector goes by counts of objects, not by gigabytes of replay."""
        if (now := time.monotonic()) > self._next_collection:
            gc.collect()
            self._next_collection = now + _WORK_PER_COLLECTION * (time.monotonic() - now)

    def _train(self, variant: int, seed: int) -> tuple[dict[str, Any], list[np.ndarray]]:
        plan, set_up = self.plan, None if self._needs_own_models else self._set_up_of(variant)
        reruns, measures = set_up or (None, self.new_measures())
        recorder = CurveRecorder(measures, self.x, bool(plan.budget.episodes), plan.budget.length)
        try:
            model, note = (
                (reruns.learn(seed, recorder), None) if reruns else self._learn(variant, seed, recorder)
            )
        except NeedsOwnModelError:
            self._needs_own_models = True
            return self._train(variant, seed)
        final = self._final_figures(reruns, model, seed) if plan.final_score else {"note": None}
        # Episodes past the end, as in PPO's last rollout, are in the last bin.
        episodes, total = int(recorder.sums["episodes"][:-1].sum()), recorder.sums["return"][:-1].sum()
        figures = {
            "steps": model.num_timesteps,
            "episodes": episodes,
            "training_return": float(total) / episodes if episodes else None,
            **final,
            "note": " ".join(filter(None, [final["note"], note])) or None,
        }
        return figures, [*recorder.curves_up_to(len(self.x)).values()]

    def _final_figures(self, reruns: Reruns | None, model: Any, seed: int) -> dict[str, Any]:
        known = self._known_about(reruns, model)
        if "score" not in known or not known["score"].exact:
            # Were all seeds to play the same episodes, their interval would leave out the luck of those.
            known["score"] = self.scorer.score(model, seed=seed)
        score = known["score"]
        return {
            "final_return": score.episode_return,
            "exact": score.exact,
            "value": score.value,
            "regret": score.regret,
            "note": score.note,
        }

    def _grade(self, reruns: Reruns | None, model: Any) -> Grade:
        if "grade" not in (known := self._known_about(reruns, model)):
            known["grade"] = self.scorer.grade(model)
        return known["grade"]

    def _known_about(self, reruns: Reruns | None, model: Any) -> dict[str, Any]:
        """A place for what follows from its policy and γ alone, and not from its values.

        A grade costs more than a short run, and many runs end with the same policy.
        """
        if reruns is None or self.plan.deterministic is False or (policy := reruns.graded_policy()) is None:
            return {}
        return self._by_policy(gamma_of(model), policy)

    def _learn(self, variant: int, seed: int, recorder: CurveRecorder) -> tuple[Any, str | None]:
        """A new model after its run, and a note if that began at a checkpoint."""
        self._free_models()
        with self.new_model(variant, seed, recorder.runs_users_code) as model:
            callbacks: Any = recorder
            note = None
            if self.checkpoints and can_be_saved(model):
                folders, seconds = self.checkpoints
                folder = RunFolder(folders[variant] / str(seed))
                if progress := folder.progress():
                    model = folder.restore(model, self.plan.variants[variant].spec.keywords())
                    recorder.restore(progress)
                    note = f"It went on from a checkpoint at step {model.num_timesteps:,}."
                callbacks = [recorder, PeriodicSaving(lambda _: _save(folder, model, recorder), seconds)]
            self.plan.budget.spend(model, callbacks)
        return model, note


def _save(folder: RunFolder, model: Any, recorder: CurveRecorder) -> None:
    if recorder.episodes_until_due() <= 0:  # that point is yet to be read, after the rest of this step
        return
    try:
        folder.save(model, recorder.progress())
    except OSError as error:  # the run itself needs no disk
        warnings.warn(f"A run goes on without its checkpoint: {error}", stacklevel=1)


@contextlib.contextmanager
def one_torch_thread() -> Iterator[None]:
    """The number of threads changes the order of sums, and with it the results."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
