"""The Zoo's `ExperimentManager`, taught our settings and schedules. All that we assume of its insides is here."""

import copy
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import optuna
import yaml
from rl_zoo3.exp_manager import ExperimentManager
from rl_zoo3.hyperparams_opt import HYPERPARAMS_CONVERTER, HYPERPARAMS_SAMPLER
from rl_zoo3.utils import ALGOS

from rl_agents.approximators.error import DivergenceError
from rl_agents.experiments.zoo import search
from rl_agents.naming.agent_spec import AgentSpec
from rl_agents.naming.environments import EnvMaker
from rl_agents.schedules import Exponential, Linear, PerVisit
from rl_agents.training.agent import Agent

# The names under which SB3's own agents go, where ours take their place.
DROP_INS = {"sb3_dqn": "dqn", "sb3_ppo": "ppo"}

# The Zoo imports a configuration that is not a file.
_MODULE = "rlcourse's shipped settings"


class Manager(ExperimentManager):
    config: str
    custom_hyperparams: dict[str, Any] | None

    def read_hyperparameters(self) -> tuple[dict[str, Any], dict[str, Any]]:
        if self.algo in DROP_INS and not self.args.conf_file:
            self.config = str(Path(self.config).with_name(f"{DROP_INS[self.algo]}.yml"))
        is_ours = issubclass(agent := ALGOS[self.algo], Agent)
        has_our_search = is_ours and self.algo != "ppo"  # the Zoo's suits ours, and its studies go on
        if has_our_search:
            HYPERPARAMS_CONVERTER[self.algo] = search.convert
        if self.trial_id is not None and not (self.storage and self.study_name):
            raise ValueError("--trial-id needs the --storage and the --study-name of a search")
        if self.trial_id == 0:  # the Zoo takes it for "no trial"
            trial = self.load_trial(self.storage, self.study_name, 0)
            self.custom_hyperparams = trial | (self.custom_hyperparams or {})
        if not is_ours:
            return super().read_hyperparameters()
        if not self.args.conf_file:
            module: Any = SimpleNamespace(hyperparams={self.env_name.gym_id: self._our_settings(agent)})
            sys.modules[_MODULE] = module
            self.config = _MODULE
        try:
            settings, saved = super().read_hyperparameters()
        finally:
            sys.modules.pop(_MODULE, None)
        if self.optimize_hyperparameters and has_our_search:
            search.require_space(agent)
            HYPERPARAMS_SAMPLER[self.algo] = partial(search.sample, agent, copy.copy(settings))
        return settings, saved

    def _our_settings(self, agent: type) -> dict[str, Any]:
        env_id = self.env_name.gym_id
        if self.algo in DROP_INS.values():  # the Zoo's own settings come first
            tuned = yaml.safe_load(Path(self.config).read_text())
            if self._is_atari or env_id in tuned:
                return tuned.get(env_id, tuned["atari"])
        # The Zoo adds the rest of `--hyperparams` itself; these two decide which shipped settings apply.
        asked = {
            name: value
            for name, value in (self.custom_hyperparams or {}).items()
            if name in ("policy", "beta")
        }
        if "." in str(asked.get("policy")):
            asked["policy"] = "MlpPolicy"
        spec = AgentSpec.of(agent, EnvMaker(env_id, None if self._is_atari else self.env_kwargs), asked)
        settings = spec.settings | {"n_timesteps": spec.usual_steps}
        if self._is_atari:
            settings |= {
                "env_wrapper": "stable_baselines3.common.atari_wrappers.AtariWrapper",
                "frame_stack": 4,
            }
        return settings

    @staticmethod
    def _preprocess_schedules(hyperparams: dict[str, Any]) -> dict[str, Any]:
        theirs = {
            name: value
            for name, value in hyperparams.items()
            if not isinstance(value, Linear | Exponential | PerVisit | None)
        }
        hyperparams.update(ExperimentManager._preprocess_schedules(theirs))
        return hyperparams

    def objective(self, trial: optuna.Trial) -> float:
        try:
            return super().objective(trial)
        except DivergenceError as error:  # as the Zoo does with SB3's NaNs
            raise optuna.TrialPruned(str(error)) from error
