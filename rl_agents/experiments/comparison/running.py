"""`compare`."""

import contextlib
import os
import random
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from rl_agents.experiments.budget import Budget
from rl_agents.experiments.comparison.earlier import as_in, open_or_set_aside
from rl_agents.experiments.comparison.journal import Journal
from rl_agents.experiments.comparison.plan import Plan, make_variants, read_seeds
from rl_agents.experiments.comparison.results import Results
from rl_agents.experiments.comparison.run import PlanRunner
from rl_agents.experiments.comparison.workers import carry_out
from rl_agents.measuring.measures import needs_a_table, read_measures, read_points
from rl_agents.naming.environments import EnvLike, EnvMaker
from rl_agents.writing import locked
from rl_envs.checks import flag, number


class FailedRunsWarning(UserWarning):
    """Some runs of an experiment raised an error."""


def compare(
    agents: Any,
    env: EnvLike,
    steps: float | None = None,
    *,
    episodes: float | None = None,
    seeds: int | Iterable[int] = 10,
    vary: Mapping[str, Iterable[Any]] | None = None,
    env_options: dict[str, Any] | None = None,
    shipped: bool = True,
    curve: Any = "return",
    at: Iterable[int] | None = None,
    final_score: bool = True,
    deterministic: bool | None = None,
    eval_episodes: int = 10,
    n_jobs: int = -1,
    cluster: Any = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    checkpoint_minutes: float = 10,
    ymin: float | None = None,
    progress: bool = True,
    **settings: Any,
) -> Results:
    """Run each agent with each combination of `vary` and each seed. The results do not depend on the workers.

    :param agents: names, classes or `(agent, its own settings)` pairs; or a mapping from labels to those
    :param steps: the length of each run, unless it is given in `episodes`
    :param seeds: how many, counting from 0, or which
    :param vary: for each of some settings, the values to try
    :param curve: what is measured as learning goes: a name such as "return", "regret", "rms_error" or
        "optimal_actions", an `RMSError`, or a function of the agent; or a list of those, or a mapping from names
    :param at: the counts of steps or episodes at which the curves have their points
    :param final_score: whether each run's last policy is graded, or played where there is no table
    :param deterministic: whether the greedy policy is scored, or the stochastic one; by default, as `grade` chooses
    :param eval_episodes: the episodes behind a final return, where the environment has no table
    :param n_jobs: the number of processes; -1 means one for each core
    :param cluster: a Dask scheduler's address, or a client
    :param out: a folder for the tables and the plot. Runs that are already in it are not done again.
    :param checkpoint_minutes: how often a long run is saved in `out`, to go on from there if it is stopped
    :param ymin: where the saved plot's vertical axis starts
    :param settings: for all the agents that have them
    """
    if steps is not None and episodes is not None:
        raise ValueError("Give the length of a run in steps or in episodes, not both")
    if not isinstance(n_jobs, int) or n_jobs == 0:
        raise ValueError(
            f"The number of jobs must be a positive integer, or -1 for all cores, not {n_jobs!r}"
        )
    if ymin is not None:
        ymin = number("ymin", ymin)
    if deterministic is not None:
        deterministic = flag("deterministic", deterministic)
    seconds = 60 * number("checkpoint_minutes", checkpoint_minutes, 0)
    maker = EnvMaker.of(env, env_options)
    variants = make_variants(agents, maker, settings, vary or {}, shipped)
    chosen = read_seeds(seeds, len(variants))
    budget = Budget.of(steps, episodes, max(variant.spec.usual_steps for variant in variants))
    scoring = None if at is None else read_points(at, budget.length), flag("final_score", final_score)
    plan = Plan(maker, variants, budget, read_measures(curve), eval_episodes, deterministic, *scoring)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_keeping_random_states())
        runner = PlanRunner(plan, is_stored=out is not None)
        _check(runner)
        tasks = runner.tasks(chosen)
        journal, outcomes = None, {}
        if out is not None:
            stack.enter_context(locked(Path(out), is_folder=True))
            journal = Journal(
                Path(out),
                plan,
                chosen,
                overwrite,
                lambda release: as_in(release, plan, steps, episodes) if shipped else plan,
            )
            outcomes = journal.finished
            earlier = {} if outcomes else journal.earlier
            if earlier and (stored := open_or_set_aside(earlier, journal.earlier_plan, chosen, Path(out))):
                stored.save(out, ymin)
                return stored
            # A checkpoint does not hold how far a problem has changed.
            if cluster is None and not (runner.is_light or maker.changes):
                runner.checkpoints = journal.unfinished, seconds
        reused, hidden = len(outcomes), None if progress else True
        bar = stack.enter_context(
            tqdm(total=len(tasks), initial=reused, unit=" runs", leave=False, disable=hidden)
        )
        arrivals = carry_out(runner, [task for task in tasks if task not in outcomes], n_jobs, cluster)
        try:
            for batch in stack.enter_context(contextlib.closing(arrivals)):
                outcomes |= {(outcome.variant, outcome.seed): outcome for outcome in batch}
                if journal:
                    journal.add(batch)
                bar.update(len(batch))
        except KeyboardInterrupt as interrupt:
            if journal:
                interrupt.add_note(f"The finished runs are kept in {out}: ask for the same again to go on.")
            raise
        results = Results(plan, chosen, outcomes, reused)
        if out is not None:
            results.save(out, ymin)
    if failures := results.failures:
        first = f"{failures[0]['label']}, seed {failures[0]['seed']}: {failures[0]['error']}"
        warnings.warn(
            f"{len(failures)} of {len(tasks)} runs failed, first {first}", FailedRunsWarning, stacklevel=2
        )
    return results


@contextlib.contextmanager
def _keeping_random_states() -> Iterator[None]:
    """Each agent seeds the global generators, as SB3's do. The caller's next draws must not repeat for that."""
    of_python, of_numpy, of_torch = random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)  # noqa: NPY002
        torch.set_rng_state(of_torch)


def _check(runner: PlanRunner) -> None:
    """Refuse a mistake in the settings before anything runs."""
    plan, why_sampled = runner.plan, runner.scorer.why_sampled
    for name, measure in plan.measures.items():
        if why_sampled and needs_a_table(measure):
            raise ValueError(f"The curve {name} needs a table. {why_sampled}")
    for index, variant in enumerate(plan.variants):
        if plan.budget.episodes and not variant.spec.is_ours:
            name = variant.spec.name
            raise ValueError(f"{name}'s schedules go by steps, so give the length of a run in steps")
        try:
            with runner.new_model(index, 0) as model:
                if not plan.env.changes:  # or else it has no table until its run is under way
                    runner.new_measures().check(model)
        except ValueError as error:
            asked = variant.asked
            lists = [name for name in asked if isinstance(asked[name], list) and name in str(error)]
            advice = f"\nTo try several values, write vary={{{lists[0]!r}: [...]}}." if lists else ""
            raise ValueError(f"{variant.label}: {error}{advice}") from error
