"""Sizes are about 100, 10,000 and 100,000 states; `warehouse` has 40, 1,000 and 10,000, and `dense` 30, 300 and
1,000. `benchmarks/planning_problems.py` describes each family. All but `fishery` and `battery` played a part in tuning.
γ is 0.99 unless given. Both sides have their tables built
beforehand, except that `solve` builds ours anew for each call on the grid. `grade` and its peer both know the optimum.

In each cell the peer is the fastest of its methods whose values agree with ours, dense or sparse as suits it:
QuantEcon's value, policy and modified policy iteration (5, 20 or 100 sweeps); mdpsolver's parallel and
Gauss-Seidel solvers, up to the usual size; SciPy's LU and BiCGSTAB. At γ = 1, which the libraries refuse, it is
value iteration in SciPy with no error bound. A peer is stopped at three times our time, or 0.3 s. Peers compile
before they are timed, so for a cold start see `benchmarks.jobs`.
"""

import copy
import dataclasses
import os
import sys
from functools import cache, partial

from benchmarks.sweep.timing import Race, Row, repeated, timed

FAMILIES = (
    "racetrack",
    "corridors",
    "replacement",
    "warehouse",
    "dense",
    "taxi",
    "forest",
    "sailing",
    "pig",
    "epidemic",
    "fishery",
    "battery",
)
SIZES = {"warehouse": (40, 1000, 10_000), "dense": (30, 300, 1000)}
USUAL_SIZES = (100, 10_000, 100_000)
LIBRARIES = "QuantEcon, mdpsolver"


def problem(family: str, size: int):
    """Also gives BLAS its best number of threads: they pay only on large dense matrices."""
    from threadpoolctl import threadpool_limits

    mdp, tables = _built(family, size)
    threadpool_limits(os.cpu_count() if family == "dense" and size >= 300 else 1, "blas")
    return mdp, tables


@cache
def _built(family: str, size: int):
    from benchmarks import planning_problems
    from benchmarks.sweep import peer_planning

    mdp = getattr(planning_problems, family)(size)
    return mdp, peer_planning.Tables(mdp)


def policy_for(mdp, kind: str):
    import numpy as np

    if kind == "optimal":
        from rl_agents.planning import solve

        return solve(mdp, 0.99).policy
    if kind == "uniform":
        return np.full(mdp.R.shape, 1 / mdp.n_actions)
    return np.random.default_rng(0).integers(mdp.n_actions, size=mdp.n_states)


def against(ours, methods) -> Race:
    """`ours()` gives values, and `methods()` lists the peer's. They are tried after our first, cold, call."""

    @cache
    def peer():
        import numpy as np

        from benchmarks.sweep.peer_planning import fastest

        answers = []
        seconds = timed(lambda _: answers.append(np.ravel(ours()))).seconds

        def agrees(theirs):
            return np.allclose(np.ravel(theirs)[: answers[0].size], answers[0], rtol=1e-6, atol=1e-5)

        name, side = fastest(methods(), max(3 * seconds, 0.3), agrees)
        print(f"  peer: {name}", file=sys.stderr)
        return side

    return Race(repeated(ours), lambda count: timed(peer(), count))


def rows(families, call: str, beside: str, race, *arguments):
    for family in families:
        sizes = SIZES.get(family, USUAL_SIZES)
        yield Row(family, call, beside, lambda n, f=family: race(*problem(f, n), *arguments), sizes)


def solving(mdp, tables, gamma, fresh=False):
    from benchmarks.sweep import peer_planning as peer
    from rl_agents.planning import solve

    def methods():
        if gamma == 1:
            return [peer.Method("SciPy", partial(peer.value_iteration, tables, gamma))]
        found = peer.quantecon_methods(tables, gamma, "mpi", "pi", "mpi 5", "mpi 100", "vi")
        updates = ("standard", "gs") if mdp.reward.size < 500_000 and mdp.n_states < 20_000 else ()
        return found + [peer.mdpsolver_method(tables, gamma, "mpi", update) for update in updates]

    return against(lambda: solve(copy.copy(mdp) if fresh else mdp, gamma).V, methods)


def with_horizon(mdp, tables):
    from quantecon.markov import backward_induction

    from benchmarks.sweep import peer_planning as peer
    from rl_agents.planning import solve

    def methods():
        problem = peer.quantecon(tables, 1)
        backward_induction(problem, 1)
        return [peer.Method("QuantEcon", lambda: backward_induction(problem, 100)[0][0])]

    return against(lambda: solve(mdp, 1, horizon=100).V, methods)


def iterating_values(mdp, tables, sweep):
    import numpy as np

    from benchmarks.sweep import peer_planning as peer
    from rl_agents.planning import value_iteration

    def methods():
        if sweep == "asynchronous":
            return [peer.mdpsolver_method(tables, 0.9, "vi", "gs")]
        by_hand = peer.Method("SciPy", partial(peer.value_iteration, tables, 0.9))
        return [by_hand, *peer.quantecon_methods(tables, 0.9, "vi", v_init=np.zeros(tables.S))]

    return against(lambda: value_iteration(mdp, 0.9, sweep=sweep).V, methods)


def iterating_policies(mdp, tables):
    from benchmarks.sweep import peer_planning as peer
    from rl_agents.planning import policy_iteration

    start = mdp.R.argmax(axis=1)

    def methods():
        by_hand = peer.Method("SciPy", partial(peer.policy_iteration, tables, 0.99, start))
        return [by_hand, *peer.quantecon_methods(tables, 0.99, "pi")]

    return against(lambda: policy_iteration(mdp, 0.99, initial=start).V, methods)


def evaluating(mdp, tables, kind, gamma, method="direct"):
    from benchmarks.sweep import peer_planning as peer
    from rl_agents.planning import policy_evaluation

    policy = policy_for(mdp, kind)
    ways = (peer.krylov_values, peer.lu_values) if method == "direct" else (peer.swept_values,)
    methods = [
        peer.Method(f.__name__, partial(peer.with_action_values, f, tables, policy, gamma)) for f in ways
    ]
    return against(lambda: policy_evaluation(mdp, policy, gamma, method=method).V, lambda: methods)


def by_scipy(mdp, tables, policy):
    """The methods that give the start value of `policy()`."""
    from benchmarks.sweep import peer_planning as peer

    return [
        peer.Method(way.__name__, lambda way=way: (mdp.initial * way(tables, policy(), 0.99)).sum())
        for way in (peer.krylov_values, peer.lu_values)
    ]


def grading_array(mdp, tables):
    from rl_agents import grade

    policy = policy_for(mdp, "arbitrary")
    return against(lambda: grade(policy, mdp, 0.99).value, lambda: by_scipy(mdp, tables, lambda: policy))


def grading_ppo(size):
    import numpy as np
    import torch
    from stable_baselines3 import PPO

    from rl_agents import grade
    from rl_envs import MDPEnv

    torch.set_num_threads(1)
    mdp, tables = problem("taxi", size)
    model = PPO("MlpPolicy", env := MDPEnv(mdp), seed=0)

    def ask():
        states = np.arange(mdp.n_states)
        with torch.no_grad():
            model.policy.predict_values(model.policy.obs_to_tensor(states)[0])
        return model.predict(states, deterministic=True)[0]

    return against(lambda: grade(model, env).value, lambda: by_scipy(mdp, tables, ask))


def returning(mdp, tables, kind):
    from benchmarks.sweep import peer_planning as peer
    from rl_agents import grade
    from rl_envs import MDPEnv

    policy = policy_for(mdp, kind)
    graded = cache(lambda: grade(policy, MDPEnv(mdp, max_episode_steps=1000), 0.99))
    method = peer.Method("SciPy", lambda: (mdp.initial * peer.limited_values(tables, policy, 1000)).sum())
    return against(lambda: dataclasses.replace(graded()).episode_return, lambda: [method])


def calling_back(mdp, tables):
    import numpy as np
    from stable_baselines3.common.callbacks import BaseCallback

    from benchmarks.sweep import peer_planning as peer
    from rl_agents import GradeCallback, QLearning
    from rl_envs import MDPEnv

    class ByHand(BaseCallback):
        def steps_until_due(self):
            return 10_000 - self.n_calls % 10_000

        def _on_step(self):
            if self.n_calls % 10_000 == 0:
                policy = self.model.predict(np.arange(mdp.n_states), deterministic=True)[0]
                self.logger.record("value", (mdp.initial * peer.lu_values(tables, policy, 0.99)).sum())
                self.logger.dump(self.num_timesteps)
            return True

    def side(callback):
        return lambda count: QLearning("TabularPolicy", MDPEnv(mdp), seed=0).learn(10_000 * count, callback())

    return Race(side(partial(GradeCallback, episode_return=False)), side(ByHand), least=5)


def solve_rows():
    yield from rows(FAMILIES, "`solve`", LIBRARIES, solving, 0.99)
    yield from rows(("sailing", "epidemic"), "`solve`, γ = 0.9", LIBRARIES, solving, 0.9)
    yield from rows(("racetrack", "taxi", "pig"), "`solve`, γ = 1", "SciPy", solving, 1)
    yield from rows(("replacement", "pig"), "`solve`, horizon 100", "QuantEcon", with_horizon)
    for call, beside, race in (
        ("`solve`", "QuantEcon", partial(solving, gamma=0.99, fresh=True)),
        ("`policy_evaluation`, optimal", "SciPy", partial(evaluating, kind="optimal", gamma=0.99)),
        ("`policy_evaluation`, uniform, γ = 1", "SciPy", partial(evaluating, kind="uniform", gamma=1)),
    ):
        sizes = (10_000, 100_000, 1_000_000)
        yield Row(
            "grid, 10k/100k/1M states",
            call,
            beside,
            lambda n, r=race: r(*problem("grid", n)),
            sizes,
            rounds=0,
        )


def textbook_rows():
    call, both = "`value_iteration`, γ = 0.9", "QuantEcon, SciPy"
    yield from rows(
        ("corridors", "dense", "epidemic", "battery"), call, both, iterating_values, "synchronous"
    )
    yield from rows(("epidemic",), f"{call}, asynchronous", "mdpsolver", iterating_values, "asynchronous")
    yield from rows(("warehouse", "dense", "pig", "fishery"), "`policy_iteration`", both, iterating_policies)
    call = "`policy_evaluation`"
    yield from rows(FAMILIES, f"{call}, uniform", "SciPy", evaluating, "uniform", 0.99)
    yield from rows(("sailing", "pig"), f"{call}, uniform, γ = 1", "SciPy", evaluating, "uniform", 1)
    call += ", iterative, γ = 0.9"
    yield from rows(("taxi", "epidemic"), call, "SciPy", evaluating, "uniform", 0.9, "iterative")


def grade_rows():
    yield from rows(
        ("racetrack", "pig", "epidemic", "battery"), "`grade` of an array", "SciPy", grading_array
    )
    yield Row(
        "taxi, 80/500/5k states", "`grade` of SB3's PPO", "`predict`, SciPy", grading_ppo, (80, 500, 5000)
    )
    for kind in ("arbitrary", "uniform"):
        yield from rows(("pig",), f"`episode_return`, 1,000 steps, {kind}", "SciPy", returning, kind)
    yield from rows(("taxi",), "10,000 steps with `GradeCallback`", "`predict`, SciPy", calling_back)


def averaging(n_servers):
    import gymnasium as gym
    import numpy as np

    from rl_agents.planning import solve_average

    mdp = gym.make("RLCourse/AccessControl-v0", n_servers=n_servers, p_free=0.6 / n_servers).mdp
    T, R = mdp.sparse_T(), np.where(mdp.legal, mdp.R, -np.inf)

    def relative_value_iteration():
        h, change = np.zeros(mdp.n_states), np.array([0, 1])
        while np.ptp(change) > 2e-6:
            change = (R + (T @ h).reshape(R.shape)).max(axis=1) - h
            h += change - change[0]

    return Race(repeated(lambda: solve_average(mdp)), repeated(relative_value_iteration))


def average_rows():
    work = "access control, 10/40/200 servers"
    yield Row(work, "`solve_average`", "relative value iteration in SciPy", averaging, (10, 40, 200))


GROUPS = {
    "solve": solve_rows,
    "average": average_rows,
    "textbook": textbook_rows,
    "grade": grade_rows,
}
