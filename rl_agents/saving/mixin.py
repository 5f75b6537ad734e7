"""`save`, `load` and `set_parameters`, with SB3's signatures."""

import functools
import inspect
import re
import warnings
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import check_for_correct_spaces, get_system_info

from rl_agents.saving import attributes
from rl_agents.saving.archive import Archive, read_archive, write_archive
from rl_agents.saving.budget import no_larger_than
from rl_agents.saving.settings import decode, encode, require_code
from rl_agents.saving.wrappers import Wrappers, wrappers_of
from rl_agents.saving.zipped import File, ModelFileError, blaming, name_of
from rl_envs.checks import whole_number

MAX_ENVS = 2**16

_NOT_SETTINGS = {"self", "policy", "env", "_init_setup_model"}
_NEVER_STORED = {"env", "replay_buffer", "rollout_buffer", "_vec_normalize_env", "_logger"}


@functools.cache
def _system_info() -> str:
    return get_system_info(print_info=False)[1]


def constructor_defaults(cls: type) -> dict[str, Any]:
    """The constructor's keywords and their defaults, with those that it passes on as `**kwargs`."""
    defaults: dict[str, Any] = {}
    for ancestor in cls.__mro__:
        if "__init__" in vars(ancestor):
            parameters = inspect.signature(vars(ancestor)["__init__"]).parameters.values()
            for parameter in parameters:
                if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                    defaults.setdefault(parameter.name, parameter.default)
            # `Predictor` takes `**unknown` only to refuse it.
            if not any(p.kind is p.VAR_KEYWORD and p.name != "unknown" for p in parameters):
                break
    return {name: default for name, default in defaults.items() if name not in _NOT_SETTINGS}


@functools.lru_cache
def setting_names(cls: type) -> tuple[str, ...]:
    """The keywords that a file stores."""
    return tuple(name for name in constructor_defaults(cls) if name != "device")


def construct(cls: Any, policy: Any, settings: dict[str, Any]) -> Any:
    """A model that is not set up yet. A setting that its class fixes is assigned afterwards, as SB3 does."""
    passed = {"policy": policy, **settings}
    names = inspect.signature(cls).parameters
    first = [] if "policy" in names and "env" in names else [passed.pop("policy"), passed.pop("env")]
    while True:
        try:
            model = cls(*first, _init_setup_model=False, **passed)
            break
        except TypeError as error:
            fixed = re.search(r"multiple values for (?:keyword )?argument '(\w+)'", str(error))
            if not fixed or fixed[1] not in passed:
                raise
            del passed[fixed[1]]
    for name in settings.keys() - {*passed, "env", "device"}:
        setattr(model, name, settings[name])
    return model


class SafeSaving(BaseAlgorithm):
    # The wrappers of the environment in which it last learned. None if its file does not say.
    learned_behind: Wrappers | None = None
    # What a setting was in the files written before it existed.
    _settings_of_older_files: ClassVar[dict[str, Any]] = {}
    _awaits_weights = False  # while `load` builds the policy, whose first weights then do not matter

    @abstractmethod
    def _get_progress(self) -> dict[str, Any]: ...

    @abstractmethod
    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None: ...

    def _attributes_to_save(self) -> list[str]:
        return []

    def _restore_attribute(self, name: str, value: Any) -> None:
        if name in self._attributes_to_save() or attributes.is_users(self, name):
            attributes.restore(self, name, value)

    def _saved_setting(self, name: str) -> Any:
        return getattr(self, name)

    def _setup_learn(self, total_timesteps: int, *args: Any, **kwargs: Any) -> Any:
        if total_timesteps and self.env is not None:
            self.learned_behind = wrappers_of(self.env)
        return super()._setup_learn(total_timesteps, *args, **kwargs)

    def save(
        self, path: File, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        """Write the model, and the plain attributes that you gave it, but for those in `exclude`."""
        names = [name for name in setting_names(type(self)) if hasattr(self, name)]
        included = [*(include or ())]
        excluded = {*(exclude or ()), *self._excluded_save_params()} - {*included}
        if refused := _NEVER_STORED.intersection(included):
            raise ValueError(
                f"A model's file cannot hold {min(refused)}. For a replay buffer, use save_replay_buffer"
            )
        included += self._attributes_to_save() + self._users_plain_attributes({*names, *excluded, *included})
        aliases = [alias for alias, policy in self.policy_aliases.items() if policy is self.policy_class]
        # One class may have two names, and SB3 allows only the later one on a Dict space.
        alias = aliases[-isinstance(self.observation_space, spaces.Dict)] if aliases else self.policy_class
        data = {
            "algorithm": [cls.__name__ for cls in type(self).__mro__[: type(self).__mro__.index(SafeSaving)]],
            "policy_class": alias,
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "n_envs": self.n_envs,
            "settings": {name: self._saved_setting(name) for name in names if name not in excluded},
            "attributes": {name: getattr(self, name) for name in included if name not in {*names, *excluded}},
            "wrappers": self.learned_behind,
            "progress": self._get_progress()
            | dict.fromkeys(excluded & {"num_timesteps", "exploration_rate"}, 0),
        }
        arrays: dict[str, Any] = {}
        write_archive(path, Archive(encode(data, arrays), self.get_parameters(), arrays, _system_info()))

    def _users_plain_attributes(self, skipped: set[str]) -> list[str]:
        skipped |= {name.partition(".")[0] for name in self._get_torch_save_params()[0]}
        skipped |= {*self._attributes_to_save()}
        own = {
            name: value
            for name, value in vars(self).items()
            if name not in skipped and attributes.is_users(self, name)
        }
        if others := [name for name, value in own.items() if not attributes.is_plain(value)]:
            warnings.warn(
                f"A model's file holds plain data only, so it will lack {', '.join(others)}. "
                f"Say so with save(..., exclude={others}), or in _excluded_save_params.",
                stacklevel=3,
            )
        return [name for name in own if name not in others]

    def set_parameters(self, load_path_or_dict: Any, exact_match: bool = True, device: Any = "auto") -> None:
        if not isinstance(load_path_or_dict, dict):
            load_path_or_dict = read_archive(load_path_or_dict).parameters
        super().set_parameters(load_path_or_dict, exact_match, device)

    @classmethod
    def load(
        cls,
        path: File,
        env: Any = None,
        device: Any = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **kwargs: Any,
    ) -> Self:
        """Read a model without running anything from its file. `kwargs` replace stored settings."""
        archive, custom_objects = read_archive(path), custom_objects or {}
        if print_system_info:
            print(
                f"== CURRENT SYSTEM INFO ==\n{_system_info()}\n== SAVED MODEL SYSTEM INFO ==\n{archive.system_info}"
            )
        if env is not None:
            env = cls._wrap_env(env)
        if "format_version" not in archive.data:
            return cls._load_foreign(
                name_of(path), archive, custom_objects, {"env": env, "device": device} | kwargs
            )
        cls._check_algorithm(name_of(path), archive.data.get("algorithm"))
        if unknown := set(kwargs) - set(setting_names(cls)):
            raise TypeError(f"{cls.__name__} has no setting {', '.join(sorted(unknown))}")
        with blaming(f"{name_of(path)} cannot be loaded"):
            model = cls._rebuild(archive, env, device, custom_objects, force_reset, kwargs)
        if "seed" in kwargs:
            model.set_random_seed(kwargs["seed"])
        return model

    @classmethod
    def _load_foreign(
        cls, name: str, archive: Archive, custom_objects: dict[str, Any], given: dict[str, Any]
    ) -> Self:
        """Open a file that SB3 itself wrote. `given` are arguments for the constructor."""
        raise ModelFileError(
            f"{name} has no format version, so {cls.__name__} did not write it. "
            "If SB3 did, make an agent with the same network and give the file to its set_parameters"
        )

    @classmethod
    def _check_algorithm(cls, name: str, lineage: Any) -> None:
        """`lineage` names the class that wrote the file, and then its ancestors."""
        if not isinstance(lineage, list) or not lineage:
            raise ModelFileError(f"{name} is damaged: it does not name its algorithm")
        if cls.__name__ not in lineage and lineage[0] not in [ancestor.__name__ for ancestor in cls.__mro__]:
            raise ModelFileError(f"{name} holds a {lineage[0]}, not a {cls.__name__}: use {lineage[0]}.load")

    @classmethod
    def _rebuild(
        cls,
        archive: Archive,
        env: Any,
        device: Any,
        custom_objects: dict[str, Any],
        force_reset: bool,
        overrides: dict[str, Any],
    ) -> Self:
        def read(key: str, custom_objects: dict[str, Any] = custom_objects) -> Any:
            return decode(archive.data[key], key, archive.arrays, custom_objects)

        policy, names = read("policy_class"), setting_names(cls)
        stored = cls._settings_of_older_files | read("settings") | custom_objects
        settings = {name: stored[name] for name in names if name in stored} | overrides
        stored_spaces = read("observation_space"), read("action_space")
        require_code([policy, settings.get("policy_kwargs"), stored_spaces])
        model = construct(cls, policy, settings | {"env": env, "device": device})
        if env is None:
            model.observation_space, model.action_space = stored_spaces
            model.n_envs = whole_number("n_envs", read("n_envs"), high=MAX_ENVS)
        else:
            check_for_correct_spaces(env, *stored_spaces)
        model._awaits_weights = True
        with no_larger_than(archive.parameters):
            model._setup_model()
        del model._awaits_weights
        model.set_parameters(archive.parameters)
        if model.use_sde:
            model.policy.reset_noise()  # it was drawn with the untrained spread
        model.learned_behind = read("wrappers", {}) if "wrappers" in archive.data else None
        progress = {name: custom_objects.get(name, value) for name, value in read("progress", {}).items()}
        model._set_progress(
            progress, not force_reset and "position" in progress and model.n_envs == read("n_envs")
        )
        for name, value in read("attributes", {}).items():
            model._restore_attribute(name, custom_objects.get(name, value))
        return model
