"""A callback that shows each update as the rule with its numbers filled in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from rl_agents.display import html_table
from rl_agents.stepping.labels import labels_of
from rl_agents.stepping.world import NEVER
from rl_agents.training.agent import Agent
from rl_envs.checks import whole_number

_ROWS_SHOWN = 200


@dataclass(frozen=True)
class Update:
    """One update of one value: `after = before + step_size × delta`, where `delta = target - before`."""

    observation: Any
    action: Any
    explored: bool
    reward: float  # or the discounted sum of rewards that the target holds
    next_observation: Any  # None where the target is a mean over several outcomes
    terminated: bool
    truncated: bool
    target: float
    delta: float
    before: float
    after: float
    name: str = "Q"  # of the function that was updated; "V" takes no action
    step_size: float | None = None  # None where the value moves in some other way, as through shared weights
    discount: float | None = None  # where the target is reward + discount × next_value
    next_value: float = 0.0
    note: str = ""
    timestep: int = 0
    env: int = 0


class StepRecorder(BaseCallback):
    """Keeps a run's first `limit` updates in `steps`, or all with `limit=None`. Then the loop runs at full speed."""

    def __init__(self, limit: int | None = 100, verbose: int = 0) -> None:
        super().__init__(verbose)
        self.limit = NEVER if limit is None else whole_number("limit", limit, low=0)
        self.steps: list[Update] = []
        self._action_names: Any = None

    def _init_callback(self) -> None:
        if not (isinstance(self.model, Agent) and self.model.reports_updates):
            raise TypeError(
                f"StepRecorder follows the TD family and the policy-gradient agents, not {type(self.model).__name__}"
            )
        self._action_names = labels_of(self.training_env).get("action_names")

    def _on_training_start(self) -> None:
        if self.model.num_timesteps == 0:
            self.steps = []

    def steps_until_due(self) -> int:
        return 1 if len(self.steps) < self.limit else NEVER

    def _on_step(self) -> bool:
        return True

    def on_update(self, update: Update) -> None:
        if len(self.steps) < self.limit:
            self.steps.append(update)
            if self.verbose:
                print(self.describe(update))

    def describe(self, update: Update) -> str:
        """Such as `Q(3, right) ← 0 + 1 × [0 + 0.9 × 3 − 0] = 2.7`."""
        where = _text(update.observation) + f", {self._action(update)}" * (update.name != "V")
        value, target = f"{update.name}({where})", _number(update.target)
        if update.discount is not None:
            target = f"{_number(update.reward)} + {_number(update.discount)} × {_operand(update.next_value)}"
        error, note = f"{target} − {_operand(update.before)}", f"  ({update.note})" * bool(update.note)
        before, after = _number(update.before), _number(update.after)
        if update.step_size is None:
            return f"δ = {error} = {_number(update.delta)}, and {value} goes from {before} to {after}{note}"
        return f"{value} ← {before} + {_number(update.step_size)} × [{error}] = {after}{note}"

    def _action(self, update: Update) -> str:
        return str(self._action_names[update.action]) if self._action_names else _text(update.action)

    def __str__(self) -> str:
        return "\n".join(map(self.describe, self.steps))

    def __repr__(self) -> str:
        more = len(self.steps) - _ROWS_SHOWN
        lines = [*map(self.describe, self.steps[:_ROWS_SHOWN]), *[f"… and {more:,} more"] * (more > 0)]
        return "\n".join(lines) or "StepRecorder with no updates yet"

    def _repr_html_(self) -> str:
        shown = self.steps[:_ROWS_SHOWN]
        rows = [
            (
                f"{update.timestep}" + f" (env {update.env})" * any(each.env for each in shown),
                _text(update.observation),
                self._action(update) + " (explored)" * update.explored,
                _number(update.reward),
                ("several" if update.next_observation is None else _text(update.next_observation))
                + " (end)" * update.terminated
                + " (time limit)" * update.truncated,
                _number(update.delta),
                self.describe(update),
            )
            for update in shown
        ]
        caption = (
            f"The first {len(shown):,} of {len(self.steps):,} updates"
            if len(shown) < len(self.steps)
            else "Updates"
        )
        return html_table(caption, rows, ("step", "s", "a", "r", "s′", "δ", "update"))


def _number(value: float) -> str:
    return f"{value + 0.0:.4g}".replace("-", "−", int(value < 0))


def _operand(value: float) -> str:
    return f"({_number(value)})" if value < 0 else _number(value)


def _text(value: Any) -> str:
    if isinstance(value, dict | tuple):
        return f"({', '.join(map(_text, value.values() if isinstance(value, dict) else value))})"
    return np.array2string(
        np.asarray(value), precision=3, suppress_small=True, threshold=8, edgeitems=2, separator=", "
    ).replace("\n", "")
