"""Driving an agent's loop through one `learn` call: stretches of steps, and callbacks and logs between them."""

import operator
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rl_agents.stepping.environments import Environments
from rl_agents.stepping.world import (
    EPISODE_LIMIT,
    EPISODES,
    NO_EPISODES,
    STEP_LIMIT,
    STEPS,
    WATCHED,
    Episodes,
)
from rl_agents.training.callbacks import Callbacks
from rl_agents.training.pacing import LogTimer, Stride

if TYPE_CHECKING:
    from rl_agents.training.agent import Agent


class Driver:
    def __init__(self, agent: "Agent", runner: Environments, cadence: Callbacks) -> None:
        self.agent, self.runner, self.cadence = agent, runner, cadence
        self.go_on = True
        self._names = agent._live_setting_names()
        self._read_settings = operator.attrgetter(*self._names)
        is_table = runner.world.now.x.ndim == 1  # whose steps are known to be quick
        self._stride = Stride(max(16, 2**15 // agent.n_envs * is_table))
        self._make_loop()

    def run(self, log_timer: LogTimer, last_episode: int) -> None:
        agent, cadence, had_callbacks = self.agent, self.cadence, True
        while self.go_on and (steps_left := agent._steps_left()) > 0 and agent._episode_num < last_episode:
            cadence.begin_rollout()
            if had_callbacks and self._was_disturbed():
                self.runner = agent._restart_runner()
                self._make_loop()
            elif not agent._steps_of_room() or not self._follow_settings():
                self._make_loop()
            first_step, first_episode = agent.num_timesteps, agent._episode_num
            had_callbacks = self._run_stretch(
                min(steps_left, self._stride.steps, log_timer.steps_left, agent._steps_of_room()),
                min(last_episode - first_episode, cadence.episodes_until_due(), log_timer.episodes_left),
            )
            steps = (agent.num_timesteps - first_step) // agent.n_envs
            if log_timer.advance(steps, agent._episode_num - first_episode):
                agent.dump_logs()
        cadence.end_rollout()
        if log_timer.logs_at_end and log_timer.has_news:
            agent.dump_logs()

    def _make_loop(self) -> None:
        self._loop = self.agent._make_loop(self.runner.world)
        self._settings = self._read_settings(self.agent)
        # A setting that is named twice, as when a user's rule asks for ε, is also read in some other way.
        self._curves = [
            self._names.count(name) == 1 and self.agent._curves.latest(name) for name in self._names
        ]

    def _follow_settings(self) -> bool:
        """Pass on what callbacks have assigned, and say whether the loop could take all of it."""
        settings = self._read_settings(self.agent)
        for index, new in enumerate(settings):
            if new is not (old := self._settings[index]) and new != old:
                curve = isinstance(old, float) and self._curves[index]
                if not (curve and self.agent._curves.retune(self._names[index], new, curve)):
                    return False
        self._settings = settings
        return True

    def _run_stretch(self, steps: int, episodes: int) -> bool:
        """Take up to so many vector steps or episodes, and say whether callbacks ran."""
        runner, until_due = self.runner, self.cadence.steps_until_due()
        first_step, started = runner.clock[STEPS], time.perf_counter()
        if self.cadence.every_step:
            runner.run_watched(self._loop, episodes, self._watch(steps).__next__)
        else:
            # The step on which a callback is due is a real one, so that the callback finds true `infos`.
            due = until_due == 1
            finished = runner.run(self._loop, min(steps, until_due - 1 or 1), episodes, real=due)
            self._attend(finished, due)
            if due:
                return True
        steps, seconds = (
            (runner.clock[STEPS] - first_step) // self.agent.n_envs,
            time.perf_counter() - started,
        )
        self._stride.adapt(steps, runner.loop_seconds, seconds - runner.loop_seconds)
        return until_due == 1

    def _attend(self, finished: Episodes, due: bool) -> None:
        """After a stretch: bring SB3's attributes up to date, and call the callbacks if one is `due`."""
        agent, runner = self.agent, self.runner
        steps = (runner.clock[STEPS] - agent.num_timesteps) // agent.n_envs
        agent.num_timesteps, agent._last_obs = runner.clock[STEPS], runner.observations()
        agent._bookmark.whereabouts = runner.whereabouts()
        self._count(finished)
        if due:
            runner.stepper.describe_step(self.cadence.locals, agent._last_obs)
        if not self.cadence.advance(steps, finished):
            self._stop()
        agent._finish_step(self.cadence if due else None)

    def _watch(self, steps: int) -> Iterator[None]:
        """`_attend` for each step of a stretch, which goes on unless callbacks change what the loop was made for."""
        agent, runner, cadence, clock = self.agent, self.runner, self.cadence, self.runner.clock
        stepper, bookmark, whereabouts = runner.stepper, agent._bookmark, runner.whereabouts
        read_settings, finish_step, n_envs = self._read_settings, agent._finish_step, agent.n_envs
        while True:
            agent.num_timesteps = timesteps = clock[STEPS]
            agent._last_obs = observations = stepper.observations()
            bookmark.whereabouts = place = whereabouts()
            finished = NO_EPISODES
            if stepper.final_infos:
                self._count(finished := runner.newly_finished())
                steps = 1 if clock[EPISODES] >= clock[EPISODE_LIMIT] else steps
            stepper.describe_step(cadence.locals, observations)
            if not cadence.advance(1, finished):
                self._stop()
                steps = 1
            finish_step(cadence)
            if steps := steps - 1:
                if cadence.has_rollout_hooks:
                    cadence.begin_rollout()
                is_untouched = agent._last_obs is observations and agent.env is runner.env
                is_untouched = is_untouched and whereabouts() == place
                if is_untouched and (read_settings(agent) == self._settings or self._follow_settings()):
                    clock[STEP_LIMIT], clock[WATCHED] = timesteps + n_envs, True
            yield

    def _count(self, finished: Episodes) -> None:
        if finished is not NO_EPISODES:
            self.agent._episode_num = self.runner.clock[EPISODES]
            infos = self.runner.final_infos(finished, self.agent.stats_window_size)
            self.agent._update_info_buffer(infos, [True] * len(infos))  # type: ignore[arg-type]

    def _stop(self) -> None:
        self.go_on = False
        self.agent._note_stop()

    def _was_disturbed(self) -> bool:
        """Whether a callback has replaced the environments, stepped them, or edited a table that we simulate."""
        agent, runner = self.agent, self.runner
        if agent.env is not runner.env or agent._last_obs is None or agent._bookmark.is_lost(runner):
            return True
        return not self.cadence.every_step and runner.tables is not None and runner.tables.have_changed()
