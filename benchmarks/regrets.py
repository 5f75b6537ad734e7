"""Grades the control agents on problems with a table, and rewrites the tables of docs/defaults.md."""

import argparse
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from rl_agents import make_env, shipped_settings, train
from rl_agents.naming.environments import EnvMaker, time_limit_of
from rl_agents.trained.scoring import Scorer
from rl_envs import MDP, MDPEnv, as_mdp

PAGE = Path(__file__).parent.parent / "docs/defaults.md"
TD_FAMILY = ("MonteCarlo", "SARSA", "ExpectedSARSA", "QLearning", "DoubleQLearning", "DynaQ")
TABULAR = (*TD_FAMILY, "REINFORCE", "ActorCritic")
AGENTS = (*TABULAR, "DQN")
# The problems for which the defaults and the shipped settings were chosen.
_OURS = "Football Chain GridWorld JumpGrid CornerGrid WindyGrid Cliff RandomWalk MaximizationBias Gambler ShortCorridor"
ENVS = {name: f"RLCourse/{name}-v0" for name in _OURS.split()} | {
    "FrozenLake": "FrozenLake-v1",
    "Taxi": "Taxi-v4",
}
_MORE = ("DynaMaze", "Racetrack", "Easy21", "CarRental", "AccessControl")
MORE_ENVS = {name: f"RLCourse/{name}-v0" for name in _MORE} | {"Blackjack": "Blackjack-v1"}
IDS = ENVS | MORE_ENVS
_LOOKING_AHEAD = ("TreeBackup", "DynaQPlus", "PrioritizedSweeping")
_BY_GAIN = ("DifferentialSARSA", "DifferentialQLearning", "DifferentialActorCritic")
SEEDS = range(10)
GAMMA = 0.99
# By the comment above each: its agents, its environments, and what they are graded at.
TABLES = {
    "regrets": ((*TD_FAMILY, *_LOOKING_AHEAD, "REINFORCE", "ActorCritic", "DQN"), ENVS, GAMMA),
    "more": (("MonteCarlo", "SARSA", "QLearning", "DynaQ", *_LOOKING_AHEAD, "ActorCritic"), MORE_ENVS, GAMMA),
    "gain": (_BY_GAIN, ("JumpGrid", "CarRental", "AccessControl"), "average"),
}
TOO_SLOW = {("PrioritizedSweeping", "CarRental")}
TOLERANCE = 1e-5  # a few of the grader's

Cells = dict[tuple[str, str], str]  # by environment and column


def uniform_regret(env: str, gamma: float | str = GAMMA) -> float:
    mdp = as_mdp(IDS[env])
    legal = np.ones((mdp.n_observations, mdp.n_actions))
    legal[mdp.observation] = mdp.legal
    return _scorer(env).grade(legal / legal.sum(axis=1, keepdims=True), gamma).regret


def regrets(agent: str, env: str, seeds: Iterable[int] = SEEDS) -> np.ndarray:
    """What `rlcourse train AGENT ENV --seed SEED` reports."""
    scorer = _scorer(env)
    return np.array([scorer.regret(train(agent, scorer.env, seed=seed, progress=False)) for seed in seeds])


def beats_uniform(agent: str, env: str, found: np.ndarray, gamma: float | str = GAMMA) -> bool:
    """Whether no seed is worse, at the agent's own γ. A regret that is not proven counts as worse."""
    gamma = shipped_settings(agent, IDS[env]).get("gamma", gamma)
    return bool((found <= uniform_regret(env, gamma) + TOLERANCE).all())


def regrets_of_defaults(agent: str, env: str, scale: float, seeds: Iterable[int] = SEEDS) -> np.ndarray:
    """Of policies that are learned from the scaled rewards, and graded on the true ones."""
    mdp, scorer = as_mdp(IDS[env]), _scorer(env)
    outcomes = mdp.offsets, mdp.probability, mdp.next_state, scale * mdp.reward, mdp.terminated
    rest = {"initial": mdp.initial, "legal": mdp.legal, "observation": mdp.observation}
    scaled = MDPEnv(
        MDP(mdp.n_states, mdp.n_actions, *outcomes, **rest),
        max_episode_steps=time_limit_of(make_env(IDS[env])),
    )
    return np.array([scorer.regret(train(agent, scaled, seed=seed, progress=False)) for seed in seeds])


def regret_cell(agent: str, env: str, gamma: float | str) -> str:
    if agent == "Uniform":
        return _figure(uniform_regret(env, gamma))
    found = regrets(agent, env)
    text = " / ".join(dict.fromkeys([_figure(found.mean()), _figure(found.max())]))
    text = text if beats_uniform(agent, env, found, gamma) else f"**{text}**"
    return text + " †" * bool(shipped_settings(agent, IDS[env]))


def read_cells(page: str, name: str) -> Cells:
    """The cells that are filled in the table below the comment `name`."""
    lines = _table(page, name)[0].splitlines()
    rows = [[text.strip() for text in line.split("|")[1:-1]] for line in lines]
    return {
        (env, column): text
        for env, *texts in rows[2:]
        for column, text in zip(rows[0][1:], texts, strict=True)
        if text
    }


def with_cells(page: str, name: str, columns: Sequence[str], envs: Iterable[str], new: Cells) -> str:
    """The page with `new` laid over that table's cells."""
    cells, (start, end) = read_cells(page, name) | new, _table(page, name).span()
    rows = [["Environment", *columns], ["---"] * (1 + len(columns))]
    rows += [[env, *(cells.get((env, column), "") for column in columns)] for env in envs]
    return page[:start] + "".join(f"| {' | '.join(row)} |\n" for row in rows) + page[end:]


def _table(page: str, name: str) -> re.Match[str]:
    return re.search(rf"(?<=<!-- {name} -->\n)(\|.*\n)*", page)


def _scorer(env: str) -> Scorer:
    return Scorer(EnvMaker(IDS[env]), episodes=1)


def _figure(number: float, digits: int = 2) -> str:
    if number >= 10:
        return f"{number:,.0f}"
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def main() -> None:
    all_agents = sorted({agent for agents, _, _ in TABLES.values() for agent in agents})
    parser = argparse.ArgumentParser("python -m benchmarks.regrets", description=__doc__)
    for option, choices in ("--agents", all_agents), ("--envs", list(IDS)), ("--tables", list(TABLES)):
        parser.add_argument(option, nargs="+", choices=choices, default=choices)
    options = parser.parse_args()
    for name in options.tables:
        agents, envs, gamma = TABLES[name]
        columns = "Uniform", *agents
        for column, env in itertools.product(columns, envs):
            if (
                column in ("Uniform", *options.agents)
                and env in options.envs
                and (column, env) not in TOO_SLOW
            ):
                text = regret_cell(column, env, gamma)
                print(name, column, env, text, flush=True)
                page = with_cells(PAGE.read_text("utf-8"), name, columns, envs, {(env, column): text})
                PAGE.write_text(page, "utf-8")


if __name__ == "__main__":
    main()
