"""A loop may start as plain Python and be compiled later, so both ways must give the same bits."""

import ast
import signal
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env

import rl_agents
from rl_agents.compiling import binding, exp, notice_ctrl_c
from rl_agents.compiling.interrupts import holding_ctrl_c
from rl_agents.training import rule_agent
from rl_agents.training.stretches import StretchLength
from tests.agents.support import GRID, weights
from tests.agents.test_contract import ADAGRAD, COMPILED, PAIRS, SMALL_NETWORK, Pair

# Their observations and log σ are float32, where NumPy's and Numba's arithmetic part most easily.
ON_PENDULUM = [
    Pair("ActorCritic", "LinearPolicy", {}),
    Pair("ActorCritic", "MlpPolicy", {"normalize_advantage": True, "ent_coef": 0.01, **SMALL_NETWORK}),
    Pair("PPO", "MlpPolicy", {"n_steps": 50, "batch_size": 25, "n_epochs": 2, **SMALL_NETWORK}),
]


def cases():
    """`make test` does the pairs that the contract's tests compile anyway. The slow tests do the rest."""
    for pair in PAIRS:
        if pair.policy == "CnnPolicy" or ADAGRAD.items() <= pair.settings.items():  # torch runs these
            continue
        is_quick = str(pair) in COMPILED
        together = pytest.mark.xdist_group(str(pair))
        yield pytest.param(pair, None, 1, marks=[together] if is_quick else [together, pytest.mark.slow])
        yield pytest.param(pair, None, 3, marks=[together, pytest.mark.slow])
    for pair in ON_PENDULUM:
        yield pytest.param(pair, "Pendulum-v1", 1, marks=pytest.mark.slow)


def compile_after(monkeypatch, share):
    """As from an empty cache. Returns the loops that have started as Python."""
    loops = []

    def waiting(function, *state, share_done):
        monkeypatch.setattr(binding._Loop, "pays_with", lambda *_: share_done() >= share)
        loops.append(binding.NotYetCompiled(function, state, share_done))
        return loops[-1]

    monkeypatch.setattr(rule_agent, "bind_when_it_pays", waiting)
    monkeypatch.setattr(binding._Loop, "add_seconds", lambda *_: None)
    monkeypatch.setattr(StretchLength, "adapt", lambda stretch, *_: setattr(stretch, "steps", 50))
    return loops


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("pair", "env", "n_envs"), list(cases()), ids=str)
def test_one_seed_gives_one_result_wherever_the_loop_is_swapped(pair, env, n_envs, monkeypatch):
    def learned():
        agent = pair.new(env if n_envs == 1 else make_vec_env(pair.env, n_envs)).learn(pair.steps)
        return weights(agent).tobytes(), [(info["r"], info["l"]) for info in agent.ep_info_buffer]

    warm = learned()
    for share, is_swapped in (0.5, True), (np.inf, False):
        loops = compile_after(monkeypatch, share)
        assert learned() == warm
        assert bool(loops[-1].compiled) == is_swapped


def test_no_code_that_runs_both_ways_has_a_whole_power():
    """Numba multiplies and Python calls `pow`. They differ too rarely for short runs to show it."""
    found = []
    for path in Path(rl_agents.__file__).parent.glob("[aor]*/*.py"):
        for definition in ast.parse(path.read_text("utf-8")).body:
            if any("jitable" in ast.unparse(each) for each in getattr(definition, "decorator_list", ())):
                for node in ast.walk(definition):
                    match node:
                        case ast.BinOp(op=ast.Pow(), right=ast.Constant()) if not isinstance(
                            node.left, ast.Constant
                        ):
                            found.append(f"{path.name}: {ast.unparse(node)}")
    assert found == []


def test_exp_overflows_as_compiled_code_does():
    assert (exp(1e3), exp(np.float32(100))) == (np.inf, pytest.approx(2.6881171418161356e43))


def test_ctrl_c_waits_until_python_has_finished_the_update(monkeypatch):
    from rl_agents.approximators import table

    def press_then_check(target, value):
        if agent.num_timesteps == 20:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, sys._getframe(1))  # as if pressed in our code
        return td_error(target, value)

    td_error, agent = table.td_error, rl_agents.QLearning("TabularPolicy", GRID, seed=0)
    compile_after(monkeypatch, np.inf)
    monkeypatch.setattr(table, "td_error", press_then_check)
    with pytest.raises(KeyboardInterrupt):
        agent.learn(10**6)
    assert 20 <= agent.visits.sum() == agent.num_timesteps < 10**5


def test_ctrl_c_does_not_wait_for_a_user_s_environment(monkeypatch):
    class Stuck(gym.Wrapper):
        def step(self, action):
            signal.raise_signal(signal.SIGINT)
            pytest.fail("Ctrl-C was held")

    compile_after(monkeypatch, np.inf)
    with pytest.raises(KeyboardInterrupt):
        rl_agents.QLearning("TabularPolicy", Stuck(gym.make(GRID))).learn(10)


def test_long_work_in_one_step_lets_ctrl_c_through():
    with holding_ctrl_c():
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            notice_ctrl_c()


def test_compare_s_reruns_give_one_result_too(monkeypatch):
    def figures():
        runs = rl_agents.compare("SARSA", "Cliff", 3000, seeds=3, n_jobs=1).runs
        return [(run["episodes"], run["training_return"]) for run in runs]

    warm, loops = figures(), compile_after(monkeypatch, 0.5)
    assert figures() == warm
    assert loops[-1].compiled
