"""Experiments that other versions stored. Their runs open whole, and never share a mean with today's."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from rl_agents.experiments.budget import Budget
from rl_agents.experiments.comparison.plan import Plan, Variant
from rl_agents.experiments.comparison.results import Results
from rl_agents.experiments.comparison.run import Outcome, Task
from rl_agents.naming.agent_spec import AgentSpec
from rl_agents.naming.notation import read_call
from rl_agents.shipped import shipped_settings


def as_in(release: str, plan: Plan, steps: float | None, episodes: float | None) -> Plan:
    """What the same call meant with the settings that were shipped then. Until 0.4.0, they went by a class's name."""
    if release not in ("0.2.0", "0.3.0", "0.4.0"):
        return plan
    lines = Path(__file__).with_name("shipped_in_0_2_0.txt").read_text().splitlines()
    calls = [line.partition(" ")[2] for line in lines if line.startswith(f"{plan.env.name} ")]
    in_0_2_0: dict[str, Any] = dict(map(read_call, calls))

    def spec_then(variant: Variant) -> AgentSpec:
        agent = variant.spec.agent
        shipped = shipped_settings(agent, plan.env.name)
        had_none = agent.__name__ in ("PPO", "DifferentialActorCritic", "DynaQPlus", "PrioritizedSweeping")
        if had_none or release == "0.2.0" or (release == "0.3.0" and plan.env.is_atari):
            shipped = in_0_2_0.get(agent.__name__, {})
        return AgentSpec.of(agent, plan.env, variant.asked, shipped)

    variants = [replace(each, spec=spec_then(each)) for each in plan.variants]
    budget = Budget.of(steps, episodes, max(variant.spec.usual_steps for variant in variants))
    return replace(plan, variants=variants, budget=budget)


def open_or_set_aside(runs: dict[Task, Outcome], plan: Plan, seeds: list[int], out: Path) -> Results | None:
    """Their results if they are the whole experiment. Else their tables go to a folder of their own."""
    results = Results(plan, seeds, runs, len(runs))
    if not results.failures:
        message = (
            f"These are the results that other versions stored in {out}. For today's, choose another folder."
        )
        warnings.warn(message, stacklevel=3)
        return results
    results.save(aside := out / "earlier")
    warnings.warn(
        f"Other versions made the runs in {out}, so they are done again. Theirs are in {aside}.", stacklevel=3
    )
    return None
