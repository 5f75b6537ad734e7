"""The jobs: what each does, our program for it, and the peers'."""

from typing import NamedTuple

from benchmarks.jobs.running import Program, call, command
from benchmarks.jobs.scripts import ALPHA, EPISODES, EPSILON


class Job(NamedTuple):
    what: str  # {} stands for the size
    size: int
    ours: Program
    peers: dict[str, Program]
    prepare: Program | None = None  # writes the files that all sides start from

    def title(self, size: int | None = None) -> str:
        return self.what.format(f"{size or self.size:,}")


def _bettermdptools(function: str, *arguments: object) -> dict[str, Program]:
    return {"bettermdptools": call(f"bettermdptools.{function}", *arguments, venv=".venv-bettermdptools")}


def _rejax(function: str, *arguments: object) -> dict[str, Program]:
    return {"rejax": call(f"rejax.{function}", *arguments, venv=".venv-rejax")}


def _from_arrays(what: str, size: int, family: str, function: str, *peers: str) -> Job:
    programs = {peer: call(f"planning.{function}_by_{peer.lower()}") for peer in peers}
    return Job(what, size, call(f"planning.{function}"), programs, call("inputs.arrays", family))


def _from_csv(size: int) -> Job:
    return Job(
        "`rlcourse solve`: a CSV file of {} states to a CSV file of values",
        size,
        command("solve table.csv --gamma 0.95 --csv values.csv --overwrite"),
        {"pandas and QuantEcon": call("planning.csv_by_quantecon", 0.95)},
        call("inputs.csv_table"),
    )


def _beside_mushroom(what: str, size: int, function: str, *arguments: object, **more: Program) -> Job:
    ours, theirs = (call(f"{module}.{function}", *arguments) for module in ("tabular", "mushroom"))
    return Job(what, size, ours, {"MushroomRL": theirs} | more)


def _train_table(size: int) -> Job:
    line = f"train QLearning Taxi --steps {{}} --learning-rate {ALPHA} --epsilon {EPSILON} --overwrite"
    peers = {"a JAX script": call("scripts.train_table", "Taxi-v4", ALPHA)}
    return Job("`rlcourse train`: Q-learning on Taxi, {} steps", size, command(line), peers)


def _cliff(seeds: int) -> Job:
    settings = f"--episodes {EPISODES} --learning-rate {ALPHA} --epsilon {EPSILON} --gamma 1"
    ours = command(f"compare SARSA QLearning Cliff --seeds {{}} {settings} --overwrite")
    what = "`rlcourse compare`: SARSA and Q-learning on the cliff, {} seeds"
    return Job(what, seeds, ours, {"a JAX script": call("scripts.cliff")})


_LIBRARIES = {"SB3": "stable_baselines3", "SBX": "sbx", "MaskablePPO": "sb3_contrib"}


def _drop_in(what: str, size: int, function: str, *libraries: str, **more: Program) -> Job:
    """One program, in which only the import differs."""
    peers = {name: call(f"drop_in.{function}", _LIBRARIES[name]) for name in libraries}
    return Job(what, size, call(f"drop_in.{function}", "rl_agents"), peers | more)


def _zoo(what: str, size: int, algo: str, env_id: str) -> Job:
    options = f"--algo {algo} --env {env_id} -n {{}} --seed 0 --verbose 0 --eval-freq -1 --num-threads 1"
    peers = {"the Zoo": Program(f"-m rl_zoo3.train {options}")}
    return Job(f"`rlcourse zoo train`: {what}", size, command(f"zoo train {options}"), peers)


_LAKE, _BLACKJACK = "FrozenLake8x8-v1", "Blackjack-v1"

PLANNING = [
    Job(
        "Solve FrozenLake8x8",
        1,
        call("planning.lake"),
        _bettermdptools("solve", _LAKE) | {"QuantEcon": call("planning.lake_by_quantecon")},
    ),
    _from_csv(10_000),
    _from_csv(100_000),
    _from_arrays(
        "Solve a battery's trading, {} states", 100_000, "battery", "solve", "QuantEcon", "mdpsolver"
    ),
    _from_arrays("Solve a grid of {} states", 1_000_000, "grid", "solve", "QuantEcon"),
    _from_arrays("Solve a dense random MDP of {} states", 1000, "dense", "solve", "QuantEcon"),
    _from_arrays("Solve a fishery of {} states for 100 steps", 100_000, "fishery", "horizon", "QuantEcon"),
    _from_arrays("The best gain of a fishery of {} states", 10_000, "fishery", "gain", "mdpsolver"),
    _from_arrays("A policy's regret in an epidemic of {} states", 10_000, "epidemic", "regret", "QuantEcon"),
]

TABLES = [
    _beside_mushroom(
        "Q-learning on FrozenLake8x8, {} steps",
        300_000,
        "q_learning",
        _LAKE,
        **_bettermdptools("q_learning", _LAKE) | {"a JAX script": call("scripts.train_table", _LAKE, 0.1)},
    ),
    Job(
        "Q-learning on Blackjack, {} steps",
        500_000,
        call("tabular.q_learning", _BLACKJACK),
        {"MushroomRL": call("mushroom.blackjack")} | _bettermdptools("q_learning", _BLACKJACK),
    ),
    _beside_mushroom("Q-learning on a user's environment in Python, {} steps", 300_000, "on_own_environment"),
    _beside_mushroom(
        "Q-learning with a user's callback on each of {} steps", 300_000, "with_callback", _LAKE
    ),
    _beside_mushroom("A user's own rule, {} steps", 300_000, "own_rule", _LAKE),
    _beside_mushroom("Average-reward Q-learning on JumpGrid, {} steps", 300_000, "differential"),
    _beside_mushroom("SARSA(λ) with tiles on MountainCar, {} steps", 100_000, "tiled_sarsa"),
    _train_table(2_000_000),
    _train_table(20_000_000),
    _cliff(100),
    _cliff(1000),
    Job(
        "The ten-armed testbed: three ε, {} runs each",
        2000,
        call("tabular.testbed"),
        {"a NumPy script": call("scripts.testbed")},
    ),
]

NETWORKS = [
    _drop_in("DQN on CartPole, SB3's defaults, {} steps", 10_000, "dqn", "SB3", **_rejax("dqn")),
    _drop_in("The same, {} steps", 100_000, "dqn", "SB3", **_rejax("dqn")),
    _drop_in("DQN on CartPole, the Zoo's settings, {} steps", 50_000, "zoo_dqn", "SB3", "SBX"),
    _drop_in("A2C on CartPole, {} steps", 25_000, "a2c", "SB3"),
    _drop_in(
        "PPO on CartPole, SB3's defaults, {} steps", 100_000, "ppo", "SB3", **_rejax("ppo", "CartPole-v1")
    ),
    _drop_in(
        "PPO on Pendulum, minibatches of 256, {} steps", 2_000_000, "pendulum", **_rejax("ppo", "Pendulum-v1")
    ),
    _drop_in("PPO on a user's environment in Python, {} steps", 50_000, "own_environment", "SB3", "SBX"),
    _drop_in("PPO on the same as a `FunctionEnv`, {} steps", 50_000, "own_simulator", "SB3", "SBX"),
    _drop_in("PPO with a user's callback on each of {} steps", 50_000, "with_callback", "SB3", "SBX"),
    _drop_in("PPO with a user's feature extractor, {} steps", 20_000, "own_extractor", "SB3"),
    _drop_in("PPO with action masks, {} steps", 20_000, "masked", "MaskablePPO"),
    _drop_in(
        "PPO on 16 Acrobots with `VecNormalize`, evaluations, checkpoints and TensorBoard, {} steps",
        100_000,
        "with_tooling",
        "SB3",
        "SBX",
    ),
    _drop_in("PPO on Breakout, the Zoo's settings, {} steps", 3072, "atari_ppo", "SB3"),
    _drop_in("DQN on Seaquest, the Zoo's settings with a short warm-up, {} steps", 4000, "atari_dqn", "SB3"),
    _zoo("PPO on Pendulum, with `use_sde`, {} steps", 50_000, "ppo", "Pendulum-v1"),
    _zoo("DQN on Acrobot, {} steps", 10_000, "dqn", "Acrobot-v1"),
    Job(
        "`rlcourse evaluate`: {} of SB3's untrained DQN files, 20 episodes each",
        80,
        command("evaluate class --env CartPole"),
        {"SB3": call("drop_in.evaluate", "CartPole-v1")},
        call("inputs.models"),
    ),
    Job(
        "`rlcourse watch`: a GIF of {} steps of CartPole",
        500,
        command("watch class/0.zip --env CartPole --episodes 1k --max-steps {} --gif play.gif --overwrite"),
        {"SB3 and Pillow": call("drop_in.watch", "CartPole-v1")},
        call("inputs.model"),
    ),
]

SECTIONS = {"Planning": PLANNING, "Tables and features": TABLES, "Networks": NETWORKS}
