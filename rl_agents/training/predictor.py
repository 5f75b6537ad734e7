"""What an agent is before it learns: a policy, its spaces, its random numbers, and `predict`."""

import contextlib
import copy
import functools
import os
import random
from abc import abstractmethod
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import A2C
from stable_baselines3.common.base_class import BaseAlgorithm, maybe_make_env
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from rl_agents.acting.policy import AgentPolicy
from rl_agents.networks.quick_start import without_importing_dynamo
from rl_agents.saving.mixin import setting_names
from rl_agents.stepping.encoding import Encoder, Interface
from rl_agents.stepping.masks import LegalActions, has_masks
from rl_agents.stepping.monitor import RecentMonitor
from rl_agents.stepping.normalization import normalized
from rl_agents.stepping.simulation import KnownTables
from rl_agents.stepping.step_checks import check_space
from rl_agents.stepping.world import View
from rl_envs import MDP, MDPEnv, NoTableError
from rl_envs.checks import of_type, whole_number
from rl_envs.conversions import checked_id

_SB3_POLICY_NAMES: dict[type, str] = {cls: name for name, cls in A2C.policy_aliases.items()}
# An update with so many products in a forward pass takes the kernels about as long as torch needs to issue its calls.
_MOST_PRODUCTS_ON_CPU = 2**24


class Predictor(BaseAlgorithm):
    _normalization: dict[str, Any] | None = None  # from a file
    _takes_raw_observations = False
    _acts_by_axis = False

    def __init__(
        self,
        policy: Any,
        env: GymEnv | str | None,
        learning_rate: Any,
        *,
        policy_kwargs: dict[str, Any] | None = None,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: Any = "auto",
        _init_setup_model: bool = True,
        **unknown: Any,
    ) -> None:
        if unknown:
            known = ", ".join(
                name for name in setting_names(type(self)) if name not in self.refused_settings()
            )
            hint = " The step size α is learning_rate." * ("alpha" in unknown)
            raise TypeError(
                f"{type(self).__name__} has no setting {', '.join(unknown)}.{hint} It has {known}"
            )
        if isinstance(policy, type) and policy not in self.policy_aliases.values():
            policy = _SB3_POLICY_NAMES.get(policy, policy)
        if isinstance(policy, gym.Env | VecEnv) or (env is None and _init_setup_model):
            example = f'{type(self).__name__}("{next(iter(self.policy_aliases))}", env)'
            raise TypeError(f"An agent needs a policy and then an environment, as in {example}")
        if not isinstance(policy, str) and not (isinstance(policy, type) and issubclass(policy, BasePolicy)):
            raise self._unknown_policy(policy)
        of_type("policy_kwargs", policy_kwargs, dict | None, "a dictionary")
        of_type("tensorboard_log", tensorboard_log, str | os.PathLike | None, "a folder's path")
        of_type("verbose", verbose, Integral, "0, 1 or 2")
        self.stats_window_size = whole_number("stats_window_size", stats_window_size)
        overwritten: dict[str, Any] = {
            name: vars(self)[name] for name in ("use_sde", "sde_sample_freq") if name in vars(self)
        }
        super().__init__(
            policy,
            checked_id(env) if isinstance(env, str) else env,
            learning_rate,
            policy_kwargs=policy_kwargs,
            stats_window_size=self.stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device=device,
            support_multi_env=True,
            seed=None if seed is None else whole_number("seed", seed, 0, 2**32 - 1),
        )
        vars(self).update(overwritten)
        self._chooses_device = device == "auto"
        # Without a seed they follow NumPy's global generator, as SB3's exploration does.
        entropy = np.random.randint(2**32, size=4, dtype=np.uint32)  # noqa: NPY002
        self._generator, self._predict_generator = np.random.default_rng(entropy).spawn(2)
        if _init_setup_model:
            self._setup_model()

    # What a subclass supplies

    @abstractmethod
    def _build_policy(self) -> Encoder:
        """Check the settings, create `self.policy`, and return the encoder of its inputs."""

    @abstractmethod
    def _choose(self, view: View, observation: Any, deterministic: bool) -> np.ndarray:
        """An action for each row, numbered as in a `World`. Random draws come from `_predict_generator`."""

    @abstractmethod
    def _action_probabilities(self, view: View, observation: Any) -> np.ndarray: ...

    @abstractmethod
    def _state_values(self, view: View) -> np.ndarray: ...

    @classmethod
    def refused_settings(cls) -> list[str]:
        """The constructor's keywords that it only inherits."""
        return []

    @property
    def has_values(self) -> bool:
        """Whether `state_values` are in the units of the rewards that the model's user sees."""
        return not (
            self._takes_raw_observations and self._normalization and self._normalization["scales_rewards"]
        )

    # Setting up

    def _setup_model(self) -> None:
        self.set_random_seed(self.seed)
        vars(self).pop("_interface", None)
        with without_importing_dynamo():
            encoder = self._build_policy()
        self._interface = Interface(encoder, self.observation_space, self.action_space, self._acts_by_axis)
        self._legal = LegalActions(self._interface)
        if isinstance(self.policy, AgentPolicy):
            self._choose_device(self.policy, self.policy.why_uncompiled)
            self.device, self.policy.legal = self.policy.place_on(self.device), self._legal
        self._layout = _layout_of(self.policy)
        self._read_legal_actions()

    def _choose_device(self, network: torch.nn.Module, why_uncompiled: Callable[[], str | None]) -> None:
        """Have "auto" leave a GPU alone if the compiled kernels are quicker on this network, which is yet to move."""
        if not self._chooses_device or self.device.type == "cpu":
            return
        self._chooses_device = False
        rows = max(self.n_envs, getattr(self, "batch_size", None) or 1)
        n_weights = sum(tensor.numel() for tensor in network.parameters())
        if rows * n_weights <= _MOST_PRODUCTS_ON_CPU and not why_uncompiled():
            self.device = torch.device("cpu")
            if self.verbose:
                print("Staying on the CPU, where compiled code is quicker for a network of this size.")

    def _check_policy(self, policy: Any) -> None:
        """Compiled code checks no bounds, so a policy that users assign or edit must fit where the first one did."""
        of_type("policy", policy, BasePolicy, "a policy, such as another agent's")
        encoder = getattr(policy, "encoder", self._interface.encoder)
        if _layout_of(policy) != self._layout or not _encode_alike(
            encoder, self._interface.encoder, self.observation_space
        ):
            raise ValueError(
                f"This policy does not fit the {type(self).__name__}: its spaces, its features or the shape of its "
                "table differ. Make a new agent with those settings, and use set_parameters"
            )

    def _refuse(self, reason: str, **neutral_values: Any) -> None:
        """Refuse settings that make no sense for this agent, unless they are at their neutral values."""
        for name, neutral in neutral_values.items():
            if getattr(self, name) != neutral:
                raise ValueError(f"{type(self).__name__} takes no {name}={getattr(self, name)!r}: {reason}")

    def _read_legal_actions(self) -> None:
        self._legal.may_forbid = self.env is not None and has_masks(self.env)
        if self.env is not None and self._legal.may_forbid:
            with contextlib.suppress(NoTableError):  # then they are remembered as they are seen
                self._legal.read_mdp(KnownTables(self.env).mdp)

    def set_random_seed(self, seed: int | None = None) -> None:
        if seed is None:
            return
        if torch.accelerator.is_available():
            super().set_random_seed(seed)
        else:
            seed_global_generators(seed)
            self.action_space.seed(seed)
            if self.env is not None:
                self.env.seed(seed)
        self._seed_own_generators(seed)

    def _seed_own_generators(self, seed: int) -> None:
        # Children, because the first environment draws from `default_rng(seed)` itself.
        for child, generator in enumerate(self._generators()):
            generator.bit_generator.state = first_state(seed, child)

    def _generators(self) -> tuple[np.random.Generator, np.random.Generator]:
        return self._generator, self._predict_generator

    def _get_policy_from_name(self, policy_name: str) -> Any:
        if policy_name not in self.policy_aliases:
            raise self._unknown_policy(policy_name)
        return self.policy_aliases[policy_name]

    def _unknown_policy(self, policy: Any) -> ValueError:
        known = " or ".join(map(repr, self.policy_aliases))
        return ValueError(f"{type(self).__name__} takes {known} as its policy, not {policy!r}")

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        if isinstance(env, gym.vector.VectorEnv):
            raise TypeError("Agents take SB3's VecEnvs, not Gymnasium's: use `make_vec_env(id, n_envs=...)`")
        env = MDPEnv(env) if isinstance(env, MDP) else maybe_make_env(env, verbose)
        if isinstance(env, gym.Env):
            check_space(env.observation_space)
        if monitor_wrapper and isinstance(env, gym.Env) and not is_wrapped(env, Monitor):
            env = RecentMonitor(env)
        return BaseAlgorithm._wrap_env(env, verbose, monitor_wrapper)

    def set_env(self, env: GymEnv | str, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)  # type: ignore[arg-type]
        self._read_legal_actions()

    # Acting

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """The action for one observation or a batch: the best one if `deterministic`, else as in training.

        Without `action_masks`, the legal actions are those that the environment last gave for that observation.
        """
        view, batched = self._view_of(observation, action_masks)
        if action_masks is None:
            self._legal.warn_if_unknown(view)
        actions = self._interface.actions.decode_batch(self._choose(view, observation, deterministic))
        return actions if batched else actions[0], state

    def action_probabilities(self, observation: Any, action_masks: Any = None) -> np.ndarray:
        """The chance of each action under `predict(deterministic=False)`, for one observation or a batch."""
        view, batched = self._view_of(observation, action_masks)
        return self._action_probabilities(view, observation)[slice(None) if batched else 0]

    def state_values(self, observation: Any, action_masks: Any = None) -> np.ndarray:
        """V for one observation or a batch."""
        if not self.has_values:
            raise ValueError(f"This {type(self).__name__} has no values in the units of the rewards")
        view, batched = self._view_of(observation, action_masks)
        return self._state_values(view)[slice(None) if batched else 0]

    def take_raw_observations(self) -> None:
        """Let a loaded model that was trained under `VecNormalize` act without it. It can then no longer learn."""
        self._takes_raw_observations = (
            self._normalization is not None and self.get_vec_normalize_env() is None
        )

    def _view_of(self, observation: Any, action_masks: Any = None) -> tuple[View, bool]:
        """The encoded observations and their legal actions, and whether they came as a batch."""
        if self._takes_raw_observations and self._normalization:
            observation = normalized(observation, self._normalization)
        return self._legal.view_of(observation, action_masks)


def seed_global_generators(seed: int) -> None:
    """As SB3 does, but without queueing seeds for absent devices, which takes as long as making an agent."""
    of_torch = torch.manual_seed if torch.accelerator.is_available() else torch.default_generator.manual_seed
    for seeder in random.seed, np.random.seed, of_torch:
        seeder(seed)


@functools.lru_cache(2048)  # each setting of an experiment has the same seeds
def first_state(seed: int, *child: int) -> Mapping[str, Any]:
    """Of the generator `default_rng(seed)`, or of a child that it would spawn."""
    return np.random.PCG64(np.random.SeedSequence(seed, spawn_key=child)).state


def _layout_of(policy: BasePolicy) -> tuple[Any, ...]:
    """Its spaces, and the shapes of its tables. A network's inner layers may be of any size."""
    tensors = () if "optimizer" in vars(policy) else (*policy.parameters(), *policy.buffers())
    return policy.observation_space, policy.action_space, [(tensor.shape, tensor.dtype) for tensor in tensors]


def _encode_alike(one: Encoder, other: Encoder, space: gym.Space) -> bool:
    if one is other:
        return True
    space = copy.deepcopy(space)  # its own generator is the user's
    space.seed(0)
    return all(
        np.array_equal(one.encode(probe), other.encode(probe))
        for probe in (space.sample() for _ in range(32))
    )
