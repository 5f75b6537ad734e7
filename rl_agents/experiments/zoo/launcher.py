"""The Zoo has no hook for plugins, so its tables are changed for the length of one call."""

import argparse
import importlib
import sys
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import rl_zoo3
import rl_zoo3.enjoy
import rl_zoo3.train
from rl_zoo3.hyperparams_opt import HYPERPARAMS_CONVERTER, HYPERPARAMS_SAMPLER
from rl_zoo3.utils import StoreDict, create_test_env
from stable_baselines3.common import callbacks
from stable_baselines3.common.evaluation import evaluate_policy

from rl_agents.experiments.zoo.manager import DROP_INS, Manager
from rl_agents.experiments.zoo.time_limit import PatchedTimeLimit, time_limit_as
from rl_agents.naming.agents import find_agent, our_agents
from rl_agents.naming.environments import find_spec
from rl_agents.naming.notation import read_value
from rl_agents.naming.spelling import find_name
from rl_agents.saving.archive import read_data
from rl_agents.trained.player import Player


def train(arguments: Sequence[str]) -> None:
    """Run the Zoo's `train` with its own command-line arguments, as in `["--algo", "sarsa", "--env", "Cliff"]`."""
    with mock.patch.object(callbacks, "evaluate_policy", _evaluate_with_masks):
        _launch(rl_zoo3.train.train, "train", arguments)


def _evaluate_with_masks(model: Any, env: Any, **options: Any) -> Any:
    return evaluate_policy(Player(model, env), env, **options)


def enjoy(arguments: Sequence[str]) -> None:
    """Run the Zoo's `enjoy` on the folder `logs` by default. It unpickles, so use it on your own runs only."""
    envs = []

    def make_env(*given: Any, **options: Any) -> Any:
        envs.append(create_test_env(*given, **options))
        return envs[-1]

    def load(name: str, path: str, custom_objects: dict[str, Any], **options: Any) -> Any:
        if "format_version" in read_data(path):  # it needs no stand-ins for pickled schedules
            return Player(find_agent(name).load(path, **options), envs[-1])
        # The Zoo's own runs of `dqn` and `ppo` lie in the same folders as ours.
        return find_agent(f"SB3-{name}").load(path, custom_objects=custom_objects, **options)

    loaders = {name.lower(): SimpleNamespace(load=partial(load, name)) for name in our_agents()}
    with mock.patch.object(rl_zoo3.enjoy, "create_test_env", make_env):
        _launch(rl_zoo3.enjoy.enjoy, "enjoy", ["--folder", "logs", *arguments], **loaders)


def _launch(script: Callable[[], None], name: str, arguments: Sequence[str], **others: Any) -> None:
    algorithms = {name.lower(): cls for name, cls in our_agents().items()}
    algorithms |= {name: find_agent(name) for name in DROP_INS}
    with (
        time_limit_as(PatchedTimeLimit),
        mock.patch.dict(rl_zoo3.ALGOS, algorithms | others),
        mock.patch.dict(
            HYPERPARAMS_SAMPLER, {new: HYPERPARAMS_SAMPLER[old] for new, old in DROP_INS.items()}
        ),
        mock.patch.dict(
            HYPERPARAMS_CONVERTER, {new: HYPERPARAMS_CONVERTER[old] for new, old in DROP_INS.items()}
        ),
        mock.patch.object(rl_zoo3.train, "ExperimentManager", Manager),
        mock.patch.object(sys.modules[script.__module__], "StoreDict", _StoreSettings),
        mock.patch.object(sys, "argv", [f"rlcourse zoo {name}", *_with_exact_names(arguments)]),
    ):
        script()


class _StoreSettings(StoreDict):
    """What the Zoo cannot evaluate, such as `epsilon:Linear(1,0)` or a bare word, is read in our notation."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        settings: dict[str, Any] = {}
        for pair in values:
            try:
                super().__call__(parser, namespace, [pair])
                settings |= getattr(namespace, self.dest)
            except (NameError, SyntaxError):
                name, colon, text = pair.partition(":")
                if not colon:
                    raise ValueError(f"The Zoo takes {option_string} NAME:VALUE, not {pair}") from None
                settings[name] = read_value(text)
        setattr(namespace, self.dest, settings)


def _with_exact_names(arguments: Sequence[str]) -> list[str]:
    """The Zoo takes an algorithm and an environment only as they are registered."""
    parser = argparse.ArgumentParser("rlcourse zoo", add_help=False, allow_abbrev=False)
    parser.add_argument("--algo")
    parser.add_argument("--env")
    parser.add_argument("--gym-packages", nargs="+", default=[])
    given, rest = parser.parse_known_args([str(argument) for argument in arguments])
    for module in given.gym_packages:
        importlib.import_module(module)
    if given.algo:
        rest += ["--algo", find_name("algorithm", given.algo, rl_zoo3.ALGOS)]
    if given.env:
        rest += ["--env", find_spec(given.env, any_atari_id=True).id]
    return [*rest, "--gym-packages", *given.gym_packages] if given.gym_packages else rest
