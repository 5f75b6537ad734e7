"""A callback that keeps what an agent knew at given moments."""

from bisect import bisect_right

from stable_baselines3.common.callbacks import BaseCallback

from rl_agents.grading.observed import ObservedMDP
from rl_agents.plots.estimates import Estimate, estimate_of
from rl_agents.stepping.world import NEVER


class Snapshots(BaseCallback):
    """`estimates[num_timesteps]` after each of the rising numbers of vector steps in `due`, and at the end."""

    def __init__(self, observed: ObservedMDP, due: list[int]) -> None:
        super().__init__()
        self._observed, self._due = observed, due[:-1]
        self.estimates: dict[int, Estimate] = {}

    def steps_until_due(self) -> int:
        later = bisect_right(self._due, self.n_calls)
        return self._due[later] - self.n_calls if later < len(self._due) else NEVER

    def _on_training_start(self) -> None:
        self._on_step()

    def _on_step(self) -> bool:
        if self.n_calls in self._due:
            self._on_training_end()
        return True

    def _on_training_end(self) -> None:
        self.estimates[self.model.num_timesteps] = estimate_of(self._observed, self.model)
