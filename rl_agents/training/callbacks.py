"""When each callback next has something to do, so that loops can run undisturbed until then.

All that we assume about the insides of SB3's and the Zoo's callbacks is here.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common import callbacks as stock
from stable_baselines3.common.callbacks import BaseCallback

from rl_agents.stepping.world import NEVER, NO_EPISODES, Episodes

_ROLLOUT_HOOKS = "on_rollout_start", "_on_rollout_start", "on_rollout_end", "_on_rollout_end"


def _every(attribute: str) -> Callable[[Any], int]:
    def steps_until_due(callback: Any) -> int:
        period = getattr(callback, attribute)
        if period <= 0:
            return NEVER
        return int(period - callback.n_calls % period) if period == int(period) else 1

    return steps_until_due


def _until_trigger(callback: Any) -> int:
    timesteps = callback.last_time_trigger + callback.n_steps - callback.model.num_timesteps
    return max(1, int(-(-timesteps // callback.model.n_envs)))


# By exact class, since a subclass may do anything; by name, so that the Zoo need not be imported.
_STEPS_UNTIL_DUE: dict[str, Callable[[Any], int]] = {
    f"{stock.__name__}.CheckpointCallback": _every("save_freq"),
    f"{stock.__name__}.EvalCallback": _every("eval_freq"),
    f"{stock.__name__}.EveryNTimesteps": _until_trigger,
    f"{stock.__name__}.LogEveryNTimesteps": _until_trigger,
    f"{stock.__name__}.EventCallback": lambda _: NEVER,
    f"{stock.__name__}.ProgressBarCallback": lambda _: NEVER,
    f"{stock.__name__}.StopTrainingOnMaxEpisodes": lambda _: NEVER,
    "rl_zoo3.callbacks.SaveVecNormalizeCallback": _every("save_freq"),
    "rl_zoo3.callbacks.TrialEvalCallback": _every("eval_freq"),
}


def _timer(callback: BaseCallback) -> Callable[[Any], int] | None:
    """The function that says in how many vector steps `callback` is due, if we know one."""
    cls = type(callback)
    for ancestor in cls.__mro__:
        if "steps_until_due" in vars(ancestor):
            return lambda callback: max(1, int(min(callback.steps_until_due(), NEVER)))
        if "_on_step" in vars(ancestor):  # newer than any promise further up
            break
    if cls is stock.ConvertCallback and callback.callback is None:  # type: ignore[attr-defined]
        return lambda _: NEVER
    return _STEPS_UNTIL_DUE.get(f"{cls.__module__}.{cls.__qualname__}")


def _overrides(callback: BaseCallback, *methods: str) -> bool:
    return any(
        getattr(getattr(callback, name), "__func__", None) is not vars(BaseCallback)[name] for name in methods
    )


class Callbacks:
    """Calls each callback when it is due, and credits it with the steps in between."""

    def __init__(self, root: BaseCallback) -> None:
        self._root, self._in_rollout = root, False
        self.locals = root.locals  # SB3 hands this one dictionary to all the callbacks
        self._lists: list[BaseCallback] = []
        self._callbacks: list[Any] = []
        self._collect(root)
        timers = [_timer(callback) for callback in self._callbacks]
        pairs = list(zip(self._callbacks, timers, strict=True))
        self.every_step = [type(callback).__name__ for callback, timer in pairs if not timer]
        self._waits = [timer(callback) if timer else 1 for callback, timer in pairs]
        self._queue = [
            (index, callback, timer, _overrides(callback, "update_locals", "update_child_locals"))
            for index, (callback, timer) in enumerate(pairs)
        ]
        self._bars = [c for c in self._callbacks if type(c) is stock.ProgressBarCallback]
        self._episode_limits = [c for c in self._callbacks if type(c) is stock.StopTrainingOnMaxEpisodes]
        self.has_rollout_hooks = any(_overrides(callback, *_ROLLOUT_HOOKS) for callback in self._callbacks)
        self._listeners = [c for c in self._callbacks if hasattr(c, "on_episodes")]

    def _collect(self, callback: BaseCallback) -> None:
        if type(callback) is stock.CallbackList:
            self._lists.append(callback)
            for child in callback.callbacks:
                self._collect(child)
        else:
            self._callbacks.append(callback)

    def steps_until_due(self) -> int:
        return min(self._waits, default=NEVER)

    def episodes_until_due(self) -> int:
        return min(
            (max(1, c._total_max_episodes - c.n_episodes) for c in self._episode_limits), default=NEVER
        )

    def advance(self, vector_steps: int, episodes: Episodes) -> bool:
        """Account for a stretch of steps, call who is due, and say whether training goes on."""
        go_on = True
        if self._bars or self._lists:
            for bar in self._bars:
                bar.pbar.update(vector_steps * bar.model.n_envs)
            for callback in self._lists:
                _credit(callback, vector_steps)
        if episodes is not NO_EPISODES:
            for listener in self._listeners:
                listener.on_episodes(episodes)
        for index, callback, timer, keeps_own_locals in self._queue:
            if timer:
                self._waits[index] -= vector_steps
                due = self._waits[index] <= 0
                _credit(callback, vector_steps - due)
                if not due:
                    continue
            if keeps_own_locals or callback.locals is not self.locals:
                callback.update_locals(self.locals)
            go_on = callback.on_step() and go_on
            if timer:
                self._waits[index] = timer(callback)
        if not self._episode_limits:
            return go_on
        for limit in self._episode_limits:
            # It sums `dones`, in a dictionary that the others must not share.
            limit.locals = {**limit.locals, "dones": np.array(len(episodes.returns))}
            limit.n_calls -= 1
            go_on = limit.on_step() and go_on
        return go_on

    def begin_rollout(self) -> None:
        if self.has_rollout_hooks and not self._in_rollout:
            self._in_rollout = True
            self._root.on_rollout_start()

    def end_rollout(self) -> None:
        if self._in_rollout:
            self._in_rollout = False
            self._root.on_rollout_end()

    def close_progress_bars(self) -> None:
        for bar in self._bars:
            bar.pbar.close()


def _credit(callback: BaseCallback, vector_steps: int) -> None:
    callback.n_calls += vector_steps
    callback.num_timesteps = callback.model.num_timesteps
