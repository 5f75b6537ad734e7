import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from rl_envs import MDP, MDPEnv
from rl_envs.sampling import pick

T = np.array([[[0.25, 0.75, 0], [0, 0, 1]], [[1, 0, 0], [0, 0.5, 0.5]], [[0, 0, 0], [0, 0, 0]]])
R_NEXT = np.arange(18.0).reshape(3, 2, 3)
R = np.array([[0.75, 5], [6, 10.5], [0, 0]])


@pytest.mark.parametrize("to_sparse", [None, sparse.csr_array, sparse.coo_matrix, sparse.lil_matrix])
@pytest.mark.parametrize("by_next_state", [False, True])
def test_every_array_form_gives_the_same_model(to_sparse, by_next_state):
    def convert(array):
        return to_sparse(array.reshape(6, 3)) if to_sparse else array

    mdp = MDP.from_arrays(convert(T), convert(R_NEXT) if by_next_state else R, terminal=[2])
    np.testing.assert_allclose(mdp.R, R)
    np.testing.assert_array_equal(mdp.T[:2], T[:2])
    np.testing.assert_array_equal(mdp.sparse_T().toarray(), mdp.T.reshape(6, 3))
    assert mdp.R_next[0, 0].tolist() == ([0, 1, 0] if by_next_state else [0.75, 0.75, 0])
    assert mdp.outcomes(0, 1) == [(1, 2, 5, True)]
    assert mdp.outcomes(2, 1) == [(1, 2, 0, True)]
    assert mdp.terminal.tolist() == [False, False, True]
    assert mdp.initial.tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize("n_actions", [2, 3])
@pytest.mark.parametrize("by_next_state", [False, True])
@pytest.mark.parametrize(
    ("convert", "actions_first"),
    [
        (np.asarray, True),
        (list, True),
        (lambda array: sparse.vstack(list(map(sparse.csr_array, array))), True),
        (lambda array: list(map(sparse.csr_array, array)), False),
        (lambda array: np.array(list(map(sparse.csr_matrix, array)), object), False),
    ],
)
def test_a_matrix_for_each_action(convert, actions_first, by_next_state, n_actions):
    rng = np.random.default_rng(0)
    moves, paid = rng.dirichlet(np.ones(3), (n_actions, 3)), rng.normal(size=(n_actions, 3, 3))
    expected = (moves * paid).sum(axis=2).T
    mdp = MDP.from_arrays(
        convert(moves), convert(paid) if by_next_state else expected, actions_first=actions_first
    )
    np.testing.assert_allclose(mdp.T, moves.transpose(1, 0, 2))
    np.testing.assert_allclose(mdp.R, expected)


def test_a_reward_for_each_state_is_paid_by_each_of_its_actions():
    assert MDP.from_arrays(T, [4, -2, 0], terminal=[2]).R.tolist() == [[4, 4], [-2, -2], [0, 0]]
    on_entering = MDP.from_arrays(T, np.broadcast_to([4, 0, 8], T.shape), terminal=[2])
    assert on_entering.R.tolist() == [[1, 8], [4, 4], [0, 0]]


@pytest.mark.parametrize(
    "given",
    [
        {"T": [[[0.5, 0.5], [0, 1]], [[9, 9], [0, 1]]], "R": [[5, 10], [-np.inf, -1]]},
        {"T": [[0, 1], [0.5, 0.5], [0, 1]], "R": [-1, 5, 10], "pairs": ([1, 0, 0], [1, 0, 1])},
        {
            "T": sparse.csr_array([[0.5, 0.5], [0, 1], [0, 1]]),
            "R": [5, 10, -1],
            "pairs": ([0, 0, 1], [0, 1, 1]),
        },
    ],
)
def test_illegal_pairs_are_left_out_or_pay_minus_infinity(given):
    mdp = MDP.from_arrays(**given)
    assert mdp.legal.tolist() == [[True, True], [False, True]]
    assert mdp.R[mdp.legal].tolist() == [5, 10, -1]
    assert mdp.T[mdp.legal].tolist() == [[0.5, 0.5], [0, 1], [0, 1]]


def test_ten_float32_tenths_are_accepted_and_sum_to_one():
    mdp = MDP.from_arrays(np.full((10, 1, 10), 0.1, np.float32), np.zeros((10, 1)))
    np.testing.assert_allclose(mdp.T.sum(axis=2), 1, rtol=1e-14)


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ([0.4, 0.5, 0], "sum to 0.9"),
        ([np.nan, 1, 0], "nan is not a probability"),
        ([np.inf, 1, 0], "sum to inf"),
        ([-0.5, 1.5, 0], "-0.5 is not a probability"),
        ([0, 0, 0], "no outcome"),
    ],
)
def test_a_bad_row_is_named(row, fault):
    bad = T.copy()
    bad[1, 0] = row
    with pytest.raises(ValueError, match=rf"state 1 \('b'\), action 0.*{fault}"):
        MDP.from_arrays(bad, R, terminal=["c"], state_names="abc")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"T": T.transpose(1, 0, 2)}, "actions_first=True"),
        ({"T": [[1], [1, 2]]}, "rectangular"),
        ({"T": np.zeros((0, 1, 0))}, "T must be"),
        ({"T": sparse.csr_array((6, 3)), "R": sparse.csr_array((6, 3))}, "state 0, action 0 has no outcome"),
        ({"R": np.zeros(6)}, "R must have shape.*pairs="),
        ({"R": np.ones(3)}, "terminal state's reward would never be"),
        ({"R": [sparse.eye_array(3)] * 2}, "actions_first=True"),
        ({"R": np.full((3, 2), -np.inf)}, "state 0 has no legal action"),
        ({"R": np.full((3, 2), np.inf)}, "inf is not finite"),
        ({"T": [sparse.eye_array(3), sparse.eye_array(2)]}, r"one \[S, S\] for each action"),
        ({"T": sparse.eye_array(4, 3)}, "pairs="),
        ({"T": np.eye(3)}, r"T\[:, None\]"),
        ({"actions_first": True}, r"T must be dense \[A, S, S\]"),
        ({"T": np.eye(3), "pairs": ([0, 1, 3], [0, 0, 0])}, "states from 0 to 2"),
        ({"T": np.eye(3), "pairs": ([0, 1], [0, 0])}, "an item for each row"),
        ({"T": np.eye(3), "R": [0, 0, 0], "pairs": ([0, 1, 1], [0, 0, 0])}, "state 1, action 0.*sum to 2"),
        ({"R": R + np.nan}, "state 0, action 0: the reward nan"),
        ({"terminal": [3]}, "terminal must list"),
        ({"terminal": [-1]}, "terminal must list"),
        ({"terminal": [0, 0, 1]}, "mask of True and False"),
        ({"T": T + 0j}, "T must be.*complex"),
        ({"T": sparse.coo_array((10**10, 10**5)), "R": 0}, "the limit is"),
        ({"legal": [[0, 2], [0, 1], [0, 1]]}, "legal must be True or False, not 2"),
        ({"state_names": {"a", "b", "c"}}, "in order"),
        ({"initial": 3}, "no state 3"),
        ({"initial": [0, 1]}, "3 probabilities"),
        ({"initial": [0.5, 0.4, 0]}, "sum to 0.9"),
        ({"initial": [1.5, -0.5, 0]}, "-0.5 for state 1"),
        ({"legal": [[1, 1], [0, 0], [1, 1]]}, "state 1 has no legal action"),
        ({"legal": [1, 1]}, "legal must have shape"),
        ({"observation": [0, 1, -1]}, "observation"),
        ({"state_names": "aab"}, "Two states"),
        ({"action_names": "abc"}, "2 actions but 3"),
    ],
)
def test_bad_arguments_name_the_cause(change, message):
    with pytest.raises(ValueError, match=message):
        MDP.from_arrays(**{"T": T, "R": R, "terminal": [2]} | change)


def test_an_illegal_action_acts_as_the_first_legal_one_and_its_row_is_not_read():
    holes = T.copy()
    holes[1, 0] = np.nan
    mdp = MDP.from_arrays(holes, R, terminal=[2], legal=[[1, 1], [0, 1], [0, 0]])
    assert mdp.outcomes(1, 0) == mdp.outcomes(1, 1) == [(0.5, 1, 10.5, False), (0.5, 2, 10.5, True)]
    assert mdp.legal.tolist() == [[True, True], [False, True], [True, True]]


def test_a_model_may_be_terminal_throughout():
    assert MDP.from_arrays([[[0]]], [[3]], terminal=0).outcomes(0, 0) == [(1, 0, 0, True)]


def test_a_model_cannot_be_changed_even_after_pickling_or_through_its_inputs():
    reward = np.ones(1)
    mdp = MDP(1, 1, [0, 1], [1.0], [0], reward, [False])
    reward[0] = 2
    for model in (mdp, pickle.loads(pickle.dumps(mdp))):
        assert model.R.tolist() == [[1]]
        for name in (
            "offsets",
            "probability",
            "reward",
            "initial",
            "legal",
            "cumulative",
            "T",
            "R",
            "R_next",
        ):
            assert not getattr(model, name).flags.writeable
        with pytest.raises(AttributeError, match="immutable"):
            model.reward = reward


def test_duplicate_and_impossible_outcomes_are_kept_and_sampled_truly():
    listed = [(0.0, 0, 99.0, False), (0.25, 0, 4.0, False), (0.75, 0, -4.0, False), (0.0, 0, 99.0, False)]
    env = MDPEnv(MDP.from_table({0: {0: listed}}))
    assert {0: {0: listed}} == env.P
    assert (env.T.item(), env.R.item(), env.R_next.item()) == (1, -2, -2)
    env.reset(seed=0)
    rewards = np.array([env.step(0)[1] for _ in range(4000)])
    assert set(rewards) == {4, -4}
    assert (rewards == 4).mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    ("P", "message"),
    [
        ({0: {0: [(1.0, 1, 0, False)]}}, "next state 1 is outside"),
        ({0: {0: [(1.0, 0.5, 0, False)]}}, r"P\[0\]\[0\].*states that are integers"),
        ({0: {0: [(1.0, 0, 0)]}}, r"P\[0\]\[0\] must list"),
        ({0: {0: []}}, "no outcome"),
        ({"a": {"go": [(1.0, "a", 0, False)]}}, "MDP.from_function"),
        ([[[(1.0, 0, 0, False)]], []], "state 1 0 actions"),
    ],
)
def test_a_bad_table_names_the_cause(P, message):
    with pytest.raises(ValueError, match=message):
        MDP.from_table(P)


def test_p_refuses_changes_that_would_not_reach_the_environment_but_its_copies_take_them():
    P = MDPEnv(MDP.from_arrays(T, R, terminal=[2])).P
    for part, key in ((P, 0), (P[0], 1), (P[0][1], 0)):
        with pytest.raises(TypeError, match="read-only"):
            part[key] = []
    for mine in (copy.deepcopy(P), pickle.loads(pickle.dumps(P))):
        assert mine == P
        mine[0][1][0] = (1.0, 0, 9.0, False)
        assert MDP.from_table(mine).R[0].tolist() == [0.75, 9]
    assert P[np.array(0)][1] == [(1, 2, 5, True)]


def test_a_state_is_not_terminal_if_an_episode_goes_on_into_it():
    assert not MDP.from_table([[[(1.0, 1, 0, False)]], [[(1.0, 1, 0, True)]]]).terminal.any()


def test_a_long_chain_builds_nothing_dense():
    n = 100_000
    tracemalloc.start()
    env = MDPEnv(MDP.from_arrays(sparse.eye_array(n, k=1), np.ones((n, 1)), 0, [n - 1]))
    env.reset()
    assert env.step(0)[:2] == (1, 1)
    assert env.P[n - 2] == {0: [(1, n - 1, 1, True)]}
    for name in ("T", "R_next"):
        with pytest.raises(ValueError, match="sparse_T"):
            getattr(env, name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_running_sums_expectations_and_pick_agree_with_numpy_on_ragged_rows():
    rng = np.random.default_rng(0)
    rows = [rng.dirichlet(np.ones(n)) for n in [*rng.integers(1, 300, 2000), 300_000, 1]]
    offsets = np.cumsum([0, *map(len, rows)])
    reward, nothing = rng.normal(size=offsets[-1]), np.zeros(offsets[-1], int)
    mdp = MDP(len(rows), 1, offsets, np.concatenate(rows), nothing, reward, nothing)
    np.testing.assert_array_equal(mdp.cumulative, np.concatenate([row.cumsum() for row in rows]))
    for s, row in enumerate(rows):
        start, stop, u = offsets[s], offsets[s + 1], rng.random()
        assert mdp.R[s, 0] == pytest.approx(row @ reward[start:stop])
        assert pick(mdp.cumulative, start, stop, u) - start == np.argmax(row.cumsum() > u)
