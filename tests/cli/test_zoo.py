import contextlib
import io
import re
from pathlib import Path

import gymnasium as gym
import optuna
import pytest
import stable_baselines3

import rl_agents
from rl_agents import Linear, load_model, shipped_settings
from rl_agents.naming.agent_spec import AgentSpec
from rl_agents.naming.agents import our_agents
from rl_agents.naming.environments import EnvMaker
from rl_agents.shipped import SHIPPED
from tests.experiments.support import Hidden, read_csv

pytestmark = pytest.mark.usefixtures("plain_loops")

BANDIT_AGENTS = [name for name, cls in our_agents().items() if issubclass(cls, rl_agents.SampleAverage)]


def test_the_zoo_changes_gymnasium_only_while_it_runs(rlcourse, monkeypatch):
    seen = []
    monkeypatch.setattr(rl_agents.SARSA, "learn", lambda *_, **__: seen.append(gym.wrappers.TimeLimit))
    rlcourse("zoo train --algo sarsa --env Chain")
    assert seen[0].__module__ == "rl_zoo3.gym_patches"
    assert gym.wrappers.TimeLimit is gym.wrappers.common.TimeLimit is seen[0].__base__


def test_train_and_enjoy(rlcourse):
    line = "zoo train --algo q-learning --env football -n 3000 --eval-freq 3000 --seed 0 --verbose 0"
    rlcourse(f"{line} -params gamma:0.9 learning_rate:1.0 epsilon:1.0")
    assert "Mean reward: 7.00" in rlcourse("zoo enjoy --algo QLearning --env football --no-render -n 10")
    marks = rlcourse("evaluate logs --env Football --json")
    assert [(row["own_gamma"], row["regret"]) for row in marks["rows"]] == [
        (0.9, 0)
    ] * 2  # the best and the last

    import rl_zoo3

    assert rl_zoo3.ALGOS["dqn"] is stable_baselines3.DQN
    assert "qlearning" not in rl_zoo3.ALGOS


@pytest.mark.parametrize("number", [0, 1])
def test_a_search_of_two_trials_and_training_with_one_of_them(rlcourse, number):
    study = "--algo sarsa --env Football -n 500 --storage study.log --study-name s --seed 0"
    assert "Number of finished trials:  2" in rlcourse(f"zoo train {study} --optimize --n-trials 2")
    trial = read_csv(next(Path("logs/sarsa").glob("report*.csv")))[number]
    assert trial["state"] == "COMPLETE"
    rlcourse(f"zoo train {study} --trial-id {number}")
    model = load_model(next(Path("logs").rglob("*.zip")))
    assert model.learning_rate.omega == pytest.approx(float(trial["params_omega"]))
    assert model.epsilon.end == pytest.approx(float(trial["params_final_epsilon"]))


TUNED_BY_THE_ZOO = {("PPO", "Pendulum-v1"), ("PPO", "MountainCarContinuous-v0")}


@pytest.mark.parametrize(("agent", "env_id"), sorted(SHIPPED.keys() - TUNED_BY_THE_ZOO))
def test_the_zoo_starts_from_the_shipped_settings(agent, env_id, tmp_path, monkeypatch):
    from rl_agents.experiments import zoo

    seen = []
    monkeypatch.setattr(
        getattr(rl_agents, agent), "learn", lambda model, steps, **_: seen.extend([model, steps])
    )
    with contextlib.redirect_stdout(io.StringIO()):
        zoo.train(["--algo", agent, "--env", env_id, "-f", tmp_path, "--eval-freq", "-1"])
    (model, steps), shipped = seen, shipped_settings(agent, env_id)
    assert (steps, model.n_envs) == (shipped.pop("n_timesteps"), shipped.pop("n_envs", 1))
    assert model.policy_class is model.policy_aliases[shipped.pop("policy")]
    for name, value in shipped.items():
        kept = getattr(model, name)  # the Zoo wraps a constant rate, and DQN its `train_freq`
        assert getattr(kept, "val", getattr(kept, "frequency", kept)) == value, name


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        *(
            (agent, "Football")
            for agent, cls in our_agents().items()
            if agent not in ("PPO", *BANDIT_AGENTS) and not issubclass(cls, rl_agents.TD)
        ),
        *SHIPPED,
    ],
)
def test_agents_accept_all_that_their_search_spaces_suggest(agent, env):
    from rl_agents.experiments.zoo import search

    maker, study = EnvMaker(env), optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    spec = AgentSpec.of(agent, maker, {})
    for _ in range(3):
        trial = study.ask()
        sampled = search.sample(spec.agent, spec.settings, trial)
        assert sampled == search.convert(trial.params)
        if env == "Football":
            assert ("lam" in sampled) == (agent in ("SARSA", "ExpectedSARSA", "QLearning"))
        model = AgentSpec.of(agent, maker, sampled).build(maker, 0)
        assert {name: getattr(model, name) for name in sampled} == sampled


def test_a_trial_whose_values_overflow_is_pruned(rlcourse, monkeypatch):
    def learn(*args, **kwargs):
        raise rl_agents.DivergenceError

    monkeypatch.setattr(rl_agents.SARSA, "learn", learn)
    rlcourse(
        "zoo train --algo sarsa --env Chain --optimize --n-trials 2 --storage sqlite:///s --study-name s",
        status=2,
    )
    trials = optuna.load_study(study_name="s", storage="sqlite:///s").trials
    assert [trial.state.name for trial in trials] == ["PRUNED"] * 2


def test_sb3s_algorithms_and_a_configuration_of_ones_own(rlcourse):
    shown = rlcourse("zoo train --algo sb3-dqn --env Chain -n 8 -params buffer_size:8")
    assert re.search(r"Loading hyperparameters from: .*dqn\.yml", shown)
    Path("logs/sb3_dqn").rename("logs/dqn")  # where the Zoo itself would have put it
    assert "Mean reward: 1.00" in rlcourse("zoo enjoy --algo dqn --env Chain --no-render -n 10")
    Path("mine.py").write_text(
        "from rl_agents import Linear\n"
        "hyperparams = {'default': dict(policy='TabularPolicy', n_timesteps=9, learning_rate=Linear(0.5, 0.1))}"
    )
    rlcourse("zoo train --algo sarsa --env Chain --conf-file mine.py")
    assert load_model(next(Path("logs/sarsa").rglob("*.zip"))).learning_rate == Linear(0.5, 0.1)
    rlcourse(
        "zoo train --algo qlearning --env Chain -n 9 -params 'epsilon:Linear(1,0)' lam:0.5 traces:replacing "
        "gamma:2**-1"
    )
    model = load_model(next(Path("logs/qlearning").rglob("*.zip")))
    assert (model.epsilon, model.traces, model.gamma) == (Linear(1, 0), "replacing", 0.5)
    assert "LSTD does not change" in rlcourse("zoo train --algo lstd --env Chain --optimize", status=2)


def test_ppo_has_the_zoos_settings_and_search_and_goes_on_from_sb3s_runs(rlcourse):
    rlcourse("zoo train --algo sb3-ppo --env CartPole -n 1 -params n_epochs:1")
    Path("logs/sb3_ppo").rename("logs/ppo")  # where the Zoo itself would have put it
    assert "Mean reward" in rlcourse("zoo enjoy --algo ppo --env CartPole --no-render -n 600")
    theirs = "logs/ppo/CartPole-v1_1/CartPole-v1.zip"
    assert rl_agents.PPO.load(theirs, "CartPole-v1").clip_range(0.5) == 0.1
    rlcourse(f"zoo train --algo ppo --env CartPole -n 300 -i {theirs} -params 'learning_rate:Linear(1e-3,0)'")
    model = load_model("logs/ppo/CartPole-v1_2/CartPole-v1.zip")
    assert (type(model), model.n_envs, model.num_timesteps) == (rl_agents.PPO, 8, 512)
    assert (model.learning_rate, model.clip_range(0.5)) == (Linear(1e-3, 0), 0.1)
    assert "Mean reward" in rlcourse("zoo enjoy --algo ppo --env CartPole --no-render -n 600")
    study = "--algo ppo --env CartPole -n 64 --eval-episodes 1 --storage study.log --study-name s --seed 0"
    assert "batch_size_pow" in rlcourse(f"zoo train {study} --optimize --n-trials 1 --n-evaluations 1")


@pytest.mark.parametrize("algo", ["sarsa", "lstd"])
def test_the_zoo_obeys_masks_and_replays_an_agent_without_a_learning_rate(algo, rlcourse, monkeypatch):
    monkeypatch.setitem(gym.registry, "Hidden-v0", gym.envs.registration.EnvSpec("Hidden-v0", Hidden))
    assert "Eval num_timesteps=10" in rlcourse(f"zoo train --algo {algo} --env Hidden -n 20 --eval-freq 10")
    assert "Mean reward" in rlcourse(f"zoo enjoy --algo {algo} --env Hidden --no-render -n 20")
