"""When each callback next has something to do, so that loops can run undisturbed until then.

All that we assume about the insides of SB3's and the Zoo's callbacks is here.
"""

import functools
from collections.abc import Callable
from typing import Any

from stable_baselines3.common import callbacks as stock
from stable_baselines3.common.callbacks import BaseCallback

from rl_agents.sources import package_of
from rl_agents.stepping.world import NEVER, NO_EPISODES, Episodes, Steps

_ROLLOUT_HOOKS = "on_rollout_start", "_on_rollout_start", "on_rollout_end", "_on_rollout_end"
_STEP_HOOKS = "on_step", "_on_step", "update_locals", "update_child_locals"
_STOCK_PACKAGES = "stable_baselines3", "rl_zoo3"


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


def _episodes_to_spare(limit: Any) -> int:
    """How many episodes may end before one more vector step could reach the limit."""
    return limit._total_max_episodes - limit.n_episodes - limit.model.n_envs


# By the class's name, so that the Zoo need not be imported.
_STOCK_TIMERS: dict[str, Callable[[Any], int]] = {
    "CheckpointCallback": _every("save_freq"),
    "ConvertCallback": lambda callback: NEVER if callback.callback is None else 1,
    "EvalCallback": _every("eval_freq"),
    "EventCallback": lambda _: NEVER,
    "EveryNTimesteps": _until_trigger,
    "LogEveryNTimesteps": _until_trigger,
    "ProgressBarCallback": lambda _: NEVER,
    "SaveVecNormalizeCallback": _every("save_freq"),
    "StopTrainingOnMaxEpisodes": lambda limit: NEVER if _episodes_to_spare(limit) > 0 else 1,
    "TrialEvalCallback": _every("eval_freq"),
}


def _is_stock(callback: BaseCallback) -> bool:
    """A subclass, or a replaced method, may do anything."""
    code = type(callback), *(getattr(callback, name) for name in _STEP_HOOKS)
    return all(package_of(each) in _STOCK_PACKAGES for each in code)


def _says_when_due(callback: BaseCallback) -> bool:
    for owner in callback, *type(callback).__mro__:
        if "steps_until_due" in vars(owner):
            return True
        if "_on_step" in vars(owner) or "on_step" in vars(owner):  # newer than any promise further up
            break
    return False


def _redefines(callback: BaseCallback, *methods: str) -> bool:
    return any(
        getattr(getattr(callback, name), "__func__", None) is not vars(BaseCallback)[name] for name in methods
    )


def refuse_classes(given: Any) -> None:
    """SB3 would take a class for a function, and call it with `locals`."""
    for callback in given if isinstance(given, list) else [given]:
        if isinstance(callback, type):
            raise TypeError(f"A callback is an object: write {callback.__name__}(), with the parentheses")


class OnDemand(functools.partial[Any]):
    """An entry of `Locals` that is too dear to work out unless a callback asks for it."""


class Locals(dict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        return value() if type(value) is OnDemand else value

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


class Callbacks:
    """Calls each callback when it is due, and credits it with the steps in between."""

    def __init__(self, root: BaseCallback) -> None:
        self._root, self._in_rollout = root, False
        self._waits: dict[int, int] = {}  # by the `id` of each callback that says when it is due
        self._list()

    def _list(self) -> None:
        self._lists: list[tuple[Any, list[BaseCallback]]] = []
        self._members: list[Any] = []
        self._collect(self._root)
        members = self._members
        timed = [*filter(_says_when_due, members)]
        # As with the stock ones, users' code may assign their periods. So they are asked before each stretch.
        self._retimed = [c for c in timed if getattr(c, "may_be_retimed", False)]
        self._waits = {id(c): self._waits.get(id(c)) or _wait(c) for c in timed if c not in self._retimed}
        self._stock = [c for c in members if type(c).__name__ in _STOCK_TIMERS and _is_stock(c)]
        self._bars = [c for c in self._stock if type(c) is stock.ProgressBarCallback]
        self._limits = [c for c in self._stock if type(c) is stock.StopTrainingOnMaxEpisodes]
        self.episode_listeners = [c for c in members if hasattr(c, "on_episodes")]
        self.step_listeners = [c for c in members if getattr(c, "wants_steps", False)]
        self._episode_timers = [c for c in members if hasattr(c, "episodes_until_due")]
        self._update_listeners = [c for c in members if hasattr(c, "on_update")]
        self.has_rollout_hooks = any(_redefines(callback, *_ROLLOUT_HOOKS) for callback in members)
        self.every_step = [type(c).__name__ for c in members if c not in timed and not self._rests(c)]

    def _rests(self, callback: Any) -> bool:
        is_function = type(callback) is stock.ConvertCallback and callback.callback is not None
        return callback in self._stock and not is_function

    def _collect(self, callback: BaseCallback) -> None:
        if type(callback) is stock.CallbackList and _is_stock(callback):
            self._lists.append((callback, [*callback.callbacks]))
            for child in callback.callbacks:
                self._collect(child)
        else:
            self._members.append(callback)

    def steps_until_due(self) -> int:
        for owner, children in self._lists:
            if owner.callbacks != children:
                self._list()
                break
        if self.every_step:
            return 1
        waits = (_STOCK_TIMERS[type(callback).__name__](callback) for callback in self._stock)
        return min((*self._waits.values(), *waits, *map(_wait, self._retimed)), default=NEVER)

    def episodes_until_due(self) -> int:
        waits = (max(1, callback.episodes_until_due()) for callback in self._episode_timers)
        return min((*waits, *map(_episodes_to_spare, self._limits)), default=NEVER)

    def due_by_episodes(self) -> list[Any]:
        """Those whose `after_episodes` is to be called, now that a whole step has ended their wait."""
        timers = self._episode_timers
        return timers and [callback for callback in timers if callback.episodes_until_due() <= 0]

    def tell_of_steps(self, steps: Steps) -> None:
        for listener in self.step_listeners:
            listener.on_steps(steps)

    def update_listeners(self) -> list[Any]:
        """The callbacks that want to hear of the next step's updates, through `on_update`."""
        listeners = self._update_listeners
        return listeners and [callback for callback in listeners if self._waits.get(id(callback), 1) == 1]

    def skip(self, vector_steps: int, episodes: Episodes) -> None:
        """Account for a stretch of steps on which no callback was due."""
        self._tell_of(episodes)
        for callback in *self._members, *(owner for owner, _ in self._lists):
            _credit(callback, vector_steps)
        self._waits = {key: wait - vector_steps for key, wait in self._waits.items()}
        for bar in self._bars:
            bar.pbar.update(vector_steps * bar.model.n_envs)
        for limit in self._limits:
            limit.n_episodes += len(episodes.returns)

    def on_step(self, names: dict[str, Any], episodes: Episodes) -> bool:
        """Call those that are due, with `names` in their `locals`, and say whether training goes on."""
        self._tell_of(episodes)
        self._root.update_locals(names)
        for owner, _ in self._lists:
            _credit(owner, 1)
        go_on, waits = True, self._waits
        for callback in self._members:
            key = id(callback)
            if waits.get(key, 1) > 1:
                waits[key] -= 1
                _credit(callback, 1)
                continue
            go_on = callback.on_step() and go_on
            if key in waits:
                waits[key] = _wait(callback)
        return go_on

    def _tell_of(self, episodes: Episodes) -> None:
        if episodes is not NO_EPISODES:
            for listener in self.episode_listeners:
                listener.on_episodes(episodes)

    def begin_rollout(self) -> bool:
        """Say whether a callback heard of it."""
        if self._in_rollout or not self.has_rollout_hooks:
            return False
        self._in_rollout = True
        self._root.on_rollout_start()
        return True

    def end_rollout(self) -> None:
        if self._in_rollout:
            self._in_rollout = False
            self._root.on_rollout_end()

    def close_progress_bars(self) -> None:
        for bar in self._bars:
            bar.pbar.close()


def _wait(callback: Any) -> int:
    return max(1, int(min(callback.steps_until_due(), NEVER)))


def _credit(callback: BaseCallback, vector_steps: int) -> None:
    callback.n_calls += vector_steps
    callback.num_timesteps = callback.model.num_timesteps
