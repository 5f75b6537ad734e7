"""Telling a `StepRecorder` what each step of a rollout came to."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from rl_agents.rollout.policies import GradientPolicy
from rl_agents.rollout.steps import Steps
from rl_agents.stepping.spaces import unstack
from rl_agents.stepping.steppers import StepResult
from rl_agents.stepping.world import View
from rl_agents.training.step_recorder import Update


class Recording:
    """Keeps the steps as the user saw them, by environment and place in its list, until they are learned from."""

    def __init__(self) -> None:
        self.seen: dict[tuple[int, int], dict[str, Any]] = {}

    def add(
        self,
        space: spaces.Space,
        before: Any,
        result: StepResult,
        places: np.ndarray,
        explored: Any,
        timestep: int,
    ) -> None:
        pairs = zip(unstack(space, before), unstack(space, result.new_obs), strict=True)
        for env, (observation, following) in enumerate(pairs):
            self.seen[env, int(places[env])] = {
                "observation": _plain(observation),
                "action": _plain(result.actions[env]),
                "explored": bool(explored[env]),
                "next_observation": _plain(result.infos[env].get("terminal_observation", following)),
                "terminated": bool(result.dones[env] and not result.infos[env].get("TimeLimit.truncated")),
                "timestep": timestep,
            }

    def take(self, finished: np.ndarray) -> dict[tuple[int, int], dict[str, Any]]:
        return {key: self.seen.pop(key) for key in [*self.seen] if finished[key[0]]}


def updates(
    seen: dict[tuple[int, int], Any],
    steps: Steps,
    policy: GradientPolicy,
    name: str,
    lam: float,
    has_own_signal: bool,
) -> Iterator[Update]:
    rows = [env * steps.capacity + place for env, place in seen]
    values_after = policy.critic_outputs(steps.x[rows])
    notes = _actors_notes(steps, rows, policy)
    for (env, _), t, shown, after, note in zip(seen, rows, seen.values(), values_after, notes, strict=True):
        is_sum_of_terms = (lam == 0 or steps.is_last[t]) and not has_own_signal
        terms: dict[str, Any] = {"discount": float(steps.gamma[t]), "next_value": float(steps.value_after(t))}
        yield Update(
            **shown,
            reward=float(steps.reward[t]),
            truncated=bool(steps.done[t]) and not shown["terminated"],
            target=float(steps.G[t]),
            delta=float(steps.G[t] - steps.value[t]),
            before=float(steps.value[t]),
            after=float(after[steps.action[t] if name == "Q" else 0]),
            name=name,
            **(terms if is_sum_of_terms else {}),
            note=note,
            env=env,
        )


def _actors_notes(steps: Steps, rows: list[int], policy: GradientPolicy) -> list[str]:
    notes = [f"the actor's weight is {weight + 0:.4g}" for weight in steps.weight[rows]]
    if policy.actions.shape or policy.why_custom():  # then there is no one chance to show
        return notes
    acted = steps.acted_log_prob[rows]
    before = np.exp(np.where(np.isnan(acted), steps.log_prob[rows], acted))
    (after,) = policy.probabilities_by_axis(View(steps.x[rows], np.zeros(len(rows)), steps.legal[rows]))
    return [
        f"{note}, and π goes from {old:.4g} to {pi[action]:.4g}"
        for note, old, pi, action in zip(notes, before, after, steps.action[rows], strict=True)
    ]


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else copy.deepcopy(value)
