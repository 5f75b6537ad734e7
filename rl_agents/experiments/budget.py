"""How long a run is."""

from dataclasses import dataclass
from typing import Any

from rl_agents.training.agent import NO_LIMIT
from rl_envs.checks import whole_number


@dataclass(frozen=True)
class Budget:
    """A run ends when either count is reached."""

    steps: int | None
    episodes: int | None

    @classmethod
    def of(cls, steps: float | None, episodes: float | None, usual_steps: int) -> "Budget":
        if steps is None and episodes is None:
            return cls(usual_steps, None)
        return cls(
            None if steps is None else whole_number("steps", steps),
            None if episodes is None else whole_number("episodes", episodes),
        )

    @property
    def length(self) -> int:
        """In episodes if they are given, and else in steps."""
        return self.episodes or self.steps or 0

    @property
    def most_steps(self) -> int:
        return self.steps or NO_LIMIT

    def spend(self, model: Any, callback: Any) -> None:
        """Let `model` learn for what is left after its own counts."""
        steps = self.most_steps - model.num_timesteps
        played = episodes_of(model) if model.num_timesteps else 0
        limit = {} if self.episodes is None else {"max_episodes": self.episodes - played}
        if min([steps, *limit.values()]) > 0:
            model.learn(steps, callback, reset_num_timesteps=not model.num_timesteps, **limit)


def episodes_of(model: Any) -> int:
    return model._episode_num
