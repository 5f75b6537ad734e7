"""The MDP of an environment that publishes a toy-text table `P`."""

import copy
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rl_envs.mdp import MDP, NoTableError

_TRIAL_STEPS = 5_000
_TRIAL_EPISODE_LENGTH = 200
_TRIAL_RESETS = 100


def read_toy_text(env: Any, initial: Any = None) -> MDP:
    name = type(env).__name__
    if getattr(env, "fickle_passenger", False):
        raise NoTableError("With fickle_passenger=True, Taxi changes destination in ways P does not list.")
    try:
        mdp = MDP.from_table(env.P, getattr(env, "initial_state_distrib", initial))
    except ValueError as error:
        raise NoTableError(f"The table of {name} is not an MDP: {error}") from error
    spaces = (gym.spaces.Discrete(mdp.n_states), gym.spaces.Discrete(mdp.n_actions))
    if (getattr(env, "observation_space", None), getattr(env, "action_space", None)) != spaces:
        raise NoTableError(f"The spaces of {name} are not {spaces}, as its table P would have them.")
    return mdp


def read_after_trial(env: Any) -> MDP:
    """For a class we do not know: play a copy, and refuse at the first step that `P` does not list."""
    name = type(env).__name__
    advice = "To use the table regardless, call MDP.from_table(env.unwrapped.P, initial=...)."
    try:
        player = copy.deepcopy(env)
        player.render_mode = None
        starts = {int(player.reset(seed=seed)[0]) for seed in range(_TRIAL_RESETS)}
        if len(starts) > 1 and not hasattr(env, "initial_state_distrib"):
            raise NoTableError(f"{name} starts at random but has no initial_state_distrib. {advice}")
        mdp = read_toy_text(env, min(starts))
        if not starts <= set(mdp.start_states.tolist()):
            raise NoTableError(f"{name} starts in states that its initial_state_distrib rules out. {advice}")
        for s, a, (next_state, reward, terminated, *_) in _trial_steps(player, mdp):
            seen = (int(next_state), float(reward), bool(terminated))
            if not any(p > 0 and tuple(listed) == seen for p, *listed in mdp.outcomes(s, a)):
                raise NoTableError(
                    f"P is not the model of {name}: state {s}, action {a} gave "
                    f"(next_state, reward, terminated) = {seen}, which P does not list."
                )
    except NoTableError:
        raise
    except Exception as error:
        raise NoTableError(f"{name} could not be tried against its table P ({error!r}). {advice}") from error
    return mdp


def _trial_steps(player: Any, mdp: MDP) -> Iterator[tuple[int, int, Any]]:
    rng = np.random.default_rng(0)
    state, done = 0, True
    for step, action in enumerate(rng.integers(mdp.n_actions, size=_TRIAL_STEPS).tolist()):
        if done or step % _TRIAL_EPISODE_LENGTH == 0:
            state = player.reset()[0]
        result = player.step(action)
        yield int(state), action, result
        state, done = result[0], result[2] or result[3]
    # Random play may never get far. Toy-text keeps its state in `s`, so any row can be tried directly.
    if getattr(player, "s", None) == state:
        rows = np.flatnonzero(np.repeat(~mdp.terminal, mdp.n_actions))
        for row in rng.permutation(rows)[:_TRIAL_STEPS].tolist():
            player.reset()
            state, action = divmod(row, mdp.n_actions)
            player.s = state
            yield state, action, player.step(action)
