"""One `learn` call's world: it lets a loop run for a stretch, on the tables or on the real environments."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor, is_vecenv_wrapped

from rl_agents.compiling import Hook
from rl_agents.stepping.encoding import Interface
from rl_agents.stepping.masks import LegalActions, has_masks
from rl_agents.stepping.monitor import monitors_of
from rl_agents.stepping.simulation import KnownTables, Simulation
from rl_agents.stepping.steppers import DirectStepper, VecStepper
from rl_agents.stepping.world import (
    EPISODE_LIMIT,
    EPISODES,
    FIRST_LOGGED_EPISODE,
    NO_EPISODES,
    SIMULATING,
    STEP_LIMIT,
    STEPS,
    WATCHED,
    Episodes,
    NoSimulator,
    World,
)
from rl_envs import NoTableError

_EPISODES_PER_STRETCH = 2**16


class Environments:
    def __init__(self, env: VecEnv, interface: Interface, legal: LegalActions, clock: np.ndarray) -> None:
        self.env = env
        self.tables: KnownTables | None = None
        self.simulation: Simulation | None = None
        self.why_real: str | None = None
        self.loop_seconds = 0.0
        self.clock: Any = clock.data  # quicker than the array, one number at a time
        try:
            self.tables = KnownTables(env)
            legal.read_mdp(self.tables.mdp)
            self.simulation = Simulation(self.tables, interface)
        except NoTableError as reason:
            self.why_real = str(reason)

        n_envs, masked = env.num_envs, interface.n_actions > 0 and has_masks(env)
        if not masked:
            legal.table = None
        self._most_episodes = max(_EPISODES_PER_STRETCH, 64 * n_envs)
        logged = self._most_episodes + n_envs
        real_step = Hook(lambda: None)
        self.world = World(
            before=interface.new_view(n_envs, masked),
            action=np.zeros((n_envs, *interface.actions.shape), interface.actions.dtype),
            reward=np.zeros(n_envs),
            after=interface.new_view(n_envs, masked),
            terminated=np.zeros(n_envs, bool),
            done=np.zeros(n_envs, bool),
            now=interface.new_view(n_envs, masked),
            clock=clock,
            episode_return=np.zeros(n_envs),
            episode_length=np.zeros(n_envs, np.int64),
            log=Episodes(
                returns=np.empty(logged),
                lengths=np.empty(logged, np.int64),
                timesteps=np.empty(logged, np.int64),
                envs=np.empty(logged, np.min_scalar_type(max(n_envs, 2**16) - 1)),
            ),
            simulator=self.simulation.simulator if self.simulation else NoSimulator(),
            real_step=real_step,
            watcher=Hook(lambda: None),
        )
        stepper: Any = DirectStepper if type(env) is DummyVecEnv else VecStepper
        self.stepper: VecStepper = stepper(env, self.world, interface, legal)
        real_step.call = self.stepper.steps().__next__
        self._monitored = is_vecenv_wrapped(env, VecMonitor) or env.env_is_wrapped(Monitor)[0]
        members = env.unwrapped.envs if isinstance(env.unwrapped, DummyVecEnv) else []
        self._monitors = [monitor for member in members for monitor in monitors_of(member)]
        # Gives something that changes whenever the environments are stepped, as far as we can see.
        self.whereabouts: Callable[[], Any] = (
            self.tables.whereabouts if self.tables else self._steps_monitored
        )

    def close(self) -> None:
        """Break the cycles of references, so that the arrays go without waiting for the collector."""
        self.world.real_step.call = self.world.watcher.call = self.whereabouts = lambda: None

    def run(self, loop: Callable[[], Any], vector_steps: int, episodes: int, real: bool) -> Episodes:
        """Let `loop` run until either count is reached. The result is valid until it runs again."""
        clock, simulation = self.clock, None if real else self.simulation
        first_step = clock[STEPS]
        self._set_limits(vector_steps, episodes, simulating=simulation is not None)
        if simulation:
            simulation.take_over()
        self._time(loop)
        finished = self.newly_finished()
        if simulation:
            simulation.hand_back(self.world, finished, first_step, clock[STEPS])
        return finished

    def run_watched(self, loop: Callable[[], Any], episodes: int, watcher: Callable[[], None]) -> None:
        """Let `loop` take one real step, and as many more as `watcher` allows."""
        self._set_limits(1, episodes, simulating=False)
        self.world.watcher.call, self.clock[WATCHED] = watcher, True
        self._time(loop)

    def _time(self, loop: Callable[[], Any]) -> None:
        started = time.perf_counter()
        loop()
        self.loop_seconds = time.perf_counter() - started

    def _set_limits(self, vector_steps: int, episodes: int, simulating: bool) -> None:
        clock = self.clock
        clock[STEP_LIMIT] = clock[STEPS] + vector_steps * self.env.num_envs
        clock[EPISODE_LIMIT] = clock[EPISODES] + min(episodes, self._most_episodes)
        clock[FIRST_LOGGED_EPISODE] = clock[EPISODES]
        clock[SIMULATING] = simulating

    def newly_finished(self) -> Episodes:
        """The episodes that have ended since the last call. The loop then writes over them."""
        clock = self.clock
        if not (count := clock[EPISODES] - clock[FIRST_LOGGED_EPISODE]):
            return NO_EPISODES
        clock[FIRST_LOGGED_EPISODE] = clock[EPISODES]
        return Episodes(*[column[:count] for column in self.world.log])

    def observations(self) -> Any:
        """Where the environments stand, as the VecEnv would say it."""
        return self.world.now.number.copy() if self.clock[SIMULATING] else self.stepper.observations()

    def _steps_monitored(self) -> list[int]:
        return [monitor.total_steps for monitor in self._monitors]

    def final_infos(self, episodes: Episodes, most: int) -> list[dict[str, Any]]:
        """The last `info` of the latest episodes. A Monitor knows the score behind any reward wrapper."""
        real = list(self.stepper.final_infos)
        self.stepper.final_infos.clear()
        if real and self._monitored:
            return real
        recent = zip(episodes.returns[-most:].tolist(), episodes.lengths[-most:].tolist(), strict=True)
        return real + [{"episode": {"r": total, "l": length}} for total, length in recent]
