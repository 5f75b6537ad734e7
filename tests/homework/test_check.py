"""What `check` says, and what it does with functions that misbehave."""

import random
import subprocess
import sys
import threading

import numpy as np
import pytest
from scipy.stats import binom

from rl_agents.homework import check, own_problem
from rl_agents.homework.exercises import chance
from rl_agents.planning import solve
from rl_envs import MDP
from tests.homework.mistakes import MISTAKES, edited
from tests.homework.test_solutions import STYLES

RIGHT = STYLES["textbook"]


def with_mistakes(exercise, *names):
    return edited(*(text for name in names for text in MISTAKES[exercise][name]))[exercise]


def test_a_mistake_comes_with_a_case_that_can_be_worked_by_hand():
    report = check(with_mistakes("sarsa", "ends_at_time_limit"), "sarsa")
    # Both actions of state 1 are worth 0.5 * -2, so the entry is 0.5 * (1 + 0.9 * -1), and not 0.5 * 1.
    (problem,) = report.problems
    assert problem.startswith("At a time limit you dropped γ Q(s', a').")
    assert "should be 0.05, and yours is 0.5." in problem
    assert problem.endswith("→ reward 1, state 1, truncated")
    assert (report.passed, bool(report), report.score) == (False, False, 0.5)


@pytest.mark.parametrize(
    ("exercise", "names"),
    [
        ("q_learning", ["ends_at_time_limit", "adds_target"]),
        ("q_learning", ["bootstraps_at_end", "never_explores"]),
        ("td_lambda", ["keeps_traces", "replacing_traces"]),
        ("value_iteration", ["bootstraps_at_end", "max_from_zero"]),
    ],
)
def test_two_mistakes_are_both_named(exercise, names):
    report = check(with_mistakes(exercise, *names), exercise)
    assert (report.mistakes, len(report.problems), report.score) == (names, 2, 0)


def test_an_unknown_mistake_shows_the_first_difference():
    report = check(
        edited("reward if terminated", "reward + 7 if terminated")["semi_gradient_step"], "semi_gradient_step"
    )
    assert (report.score, report.mistakes) == (0, [])
    assert "The first difference: w[0] should be" in report.problems[0]
    assert "terminated = True" in report.problems[0]


def test_a_fixed_setting_is_named_with_its_value_and_the_acting_is_still_checked():
    def q_learning(env, episodes, alpha, gamma, epsilon):
        return RIGHT["q_learning"](env, episodes, alpha, 0.97, 0.1)

    report = check(q_learning, "q_learning")
    assert report.problems[0].startswith("You use γ = 0.97, whatever `gamma` is. Q[")
    assert (report.mistakes[0], len(report.mistakes), report.score) == ("fixed_gamma", 2, 0)


@pytest.mark.parametrize("exercise", ["value_iteration", "monte_carlo", "sarsa"])
def test_rewards_that_are_cut_to_whole_numbers_do_not_pass(exercise):
    cutting = edited("p * (r +", "p * (int(r) +", "append(r)", "append(int(r))", "else r +", "else int(r) +")
    assert not check(cutting[exercise], exercise)


def test_a_function_that_fails_is_told_where_its_arguments_went():
    def q_learning(env, alpha=0.1, gamma=0.9, eps=0.1, n=500):
        return RIGHT["q_learning"](env, n, alpha, gamma, eps)

    assert check(q_learning, "q_learning").remarks[0].endswith("called with eps=episodes, n=epsilon.")
    assert check(lambda table, g: RIGHT["value_iteration"](table, g), "value_iteration").remarks == []


def test_uneven_exploration_is_caught():
    uneven = edited("random.randrange(len(q))", "min(random.randrange(2 * len(q) + 4), len(q) - 1)")
    assert check(uneven["q_learning"], "q_learning").mistakes[0].startswith("explores_")


@pytest.mark.parametrize(
    ("style", "exercise", "remarks"),
    [
        ("textbook", "q_learning", []),
        ("dictionaries", "sarsa", ["first of tied actions"]),
        ("plain_lists", "sarsa", ["same seed in every episode"]),
        ("classes", "semi_gradient_step", ["caller's array `w`"]),
    ],
)
def test_poor_habits_are_only_remarks(style, exercise, remarks):
    report = check(STYLES[style][exercise], exercise)
    assert (report.score, len(report.remarks)) == (1, len(remarks))
    assert all(text in remark for text, remark in zip(remarks, report.remarks, strict=True))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("return Q", "return None"), "returned None. It must return Q"),
        (
            ("return Q", "return np.array(Q).T"),
            "shape (3, 2) here, and you returned an array of shape (2, 3)",
        ),
        (("return Q", "return Q, []"), "you returned the tuple"),
        (("return Q", "return np.full_like(Q, np.nan)"), "nan"),
        (("return Q", "return zeros(env)"), "nothing but zeros"),
        (("return Q", "return np.array(Q, int)"), "only whole numbers"),
        (("return Q", "raise SystemExit(3)"), "called exit: 3"),
        (("return Q", "raise NotImplementedError"), "not written yet"),
        (("return Q", "return 1 / 0"), "raised ZeroDivisionError: division by zero.\nAt <string>, line"),
        (("return Q", "return env.unwrapped.P"), "does not show its table"),
        (("s, _ = env.reset()", "s = env.reset()"), "write `s, _ = env.reset()`"),
        (("terminated, truncated, _ =", "done, _ ="), "env.step returns five values"),
        (("s, _ = env.reset()", "s = 0"), "env.step before env.reset"),
        (("done = terminated or truncated", "done = terminated"), "after a step that was truncated"),
        (("done = terminated or truncated", "done = env.reset()"), "in the middle of an episode"),
        (("range(episodes)", "range(episodes + 1)"), "one more episode"),
        (("range(episodes)", "range(1, episodes)"), "With episodes = 1, you played 0"),
        (("env.step(a)", "env.step(float(a))"), "takes an integer from 0 to 1"),
        (
            ("q_learning(env, episodes,", "q_learning(env,"),
            "must take (env, episodes, alpha, gamma, epsilon)",
        ),
    ],
)
def test_what_goes_wrong_is_put_into_words(edit, message):
    report = check(edited(*edit)["q_learning"], "q_learning")
    assert report.score == 0
    assert message in report.problems[0]


def test_a_swapped_pair_is_explained():
    report = check(lambda P, gamma: RIGHT["policy_iteration"](P, gamma)[::-1], "policy_iteration")
    assert "V comes first" in report.problems[0]


def test_an_endless_loop_is_stopped_in_any_thread():
    def value_iteration(P, gamma):
        while True:
            try:  # noqa: SIM105
                sum(range(100))
            except Exception:
                pass

    reports = []
    thread = threading.Thread(
        target=lambda: reports.append(check(value_iteration, "value iteration", seconds=0.1))
    )
    thread.start()
    thread.join()
    assert "did not finish within 0.1 s" in reports[0].problems[0]
    assert "in value_iteration" in reports[0].problems[0]


def test_tensors_are_read():
    import torch

    def dqn_targets(rewards, online, target, terminated, truncated, gamma):
        future = torch.tensor(target, requires_grad=True).amax(1)
        return torch.tensor(rewards) + gamma * future * torch.tensor(~terminated)

    assert check(dqn_targets, "dqn_targets")


@pytest.mark.parametrize(
    "function",
    [
        lambda P, theta=1e-9, gamma=0.9: RIGHT["value_iteration"](P, gamma if theta == 1e-9 else 0),
        lambda table, *, gamma: RIGHT["value_iteration"](table, gamma),
        lambda gamma, table, /: RIGHT["value_iteration"](table, gamma),
        lambda P, gamma: np.squeeze(RIGHT["value_iteration"](P, gamma)),
        lambda P, gamma: np.c_[RIGHT["value_iteration"](P, gamma)],
    ],
)
def test_names_say_which_argument_is_which_and_axes_of_one_do_not_count(function):
    assert check(function, "value_iteration")


def test_a_check_is_repeatable_silent_and_leaves_the_generators_alone(capsys):
    random.seed(1)
    reports = [
        str(check(with_mistakes("td", "ignores_policy, uniformly"), "td", seed=seed)) for seed in "aab"
    ]
    assert reports[0] == reports[1] != reports[2]
    assert random.random() == random.Random(1).random()
    assert check(STYLES["classes"]["value_iteration"], "value_iteration")
    assert capsys.readouterr().out == ""


def test_a_report_stays_text_and_fills_an_assertion():
    def td(*_):
        raise ValueError("<script>\x1b[2J")

    report = check(td, "td")
    assert "&lt;script&gt;" in report._repr_html_()
    assert "\x1b" not in str(report)
    with pytest.raises(AssertionError, match="td: not passed\n- Your code raised ValueError"):
        report.assert_passed()
    check(RIGHT["td"], "td").assert_passed()


def test_wrong_arguments_are_refused():
    with pytest.raises(ValueError, match="Did you mean q_learning"):
        check(RIGHT["q_learning"], "q_lerning")
    with pytest.raises(ValueError, match="the function itself"):
        check("q_learning", RIGHT["q_learning"])
    with pytest.raises(ValueError, match="Only the learning task has options"):
        check(RIGHT["td"], "td", gamma=0.5)


@pytest.mark.parametrize(("n", "p"), [(250, 0.75), (200, 0.25), (400, 0.3)])
def test_false_alarms_are_as_rare_as_promised(n, p):
    alarms = [k for k in range(n + 1) if chance.is_implausible(np.arange(n) < k, p)]
    assert chance.FALSE_ALARM / 1e4 < binom.pmf(alarms, n, p).sum() <= chance.FALSE_ALARM


def test_checks_load_neither_torch_nor_numba():
    code = f"""
import runpy, sys
from rl_agents.homework import check
from rl_agents.homework.exercises import EXERCISES
functions = runpy.run_path({str(RIGHT["__file__"])!r})
print(all(check(functions[name], name) for name in EXERCISES), {{"torch", "numba"}} & set(sys.modules))
"""
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "True set()\n"
    )


def test_each_name_has_a_problem_of_its_own():
    values = [solve(own_problem(name), 0.95).start_value for name in ("Ada", "Ada", "Alan")]
    assert values[0] == values[1] != values[2]


def test_the_learning_task_is_graded_exactly():
    # Two states whose actions pay these in opposite orders. Acting blindly is worth 5.5, and the optimum 8.
    rewards = [0.0, 4.0, 7.0, 8.0]
    P = {s: {a: [(1.0, s, rewards[::order][a], True)] for a in range(4)} for s, order in enumerate([1, -1])}

    def taking(wanted):
        def learning(env, steps, gamma):
            policy = {}
            for t in range(steps):
                s, _ = env.reset()
                if env.step(t % 4)[1] == wanted:
                    policy[s] = t % 4
            return policy

        return check(learning, "learning", env=MDP.from_table(P, [0.5, 0.5]), steps=200, target=0.8)

    assert [taking(wanted).score for wanted in rewards] == pytest.approx(
        [0, 0, (7 - 5.5) / (8 - 5.5) / 0.8, 1]
    )


@pytest.mark.parametrize(
    ("learning", "message"),
    [
        (lambda env, steps, gamma: solve(env, gamma).policy, "NoTableError"),
        (lambda env, steps, gamma: [0] * env.observation_space.n, "without taking a step"),
        (lambda env, steps, gamma: RIGHT["learning"](env, steps + 1, gamma), "more than the 50 steps"),
    ],
)
def test_the_learning_task_has_no_short_cut(learning, message):
    report = check(learning, "learning", steps=50)
    assert report.score == 0
    assert message in report.problems[0]


@pytest.mark.parametrize(("unlucky", "calls", "passed"), [(0, 1, True), (2, 3, True), (3, 3, False)])
def test_the_learning_task_has_three_attempts(unlucky, calls, passed):
    P = {s: {a: [(1.0, s, float(a == s), True)] for a in range(2)} for s in range(2)}
    envs = []

    def learning(env, steps, gamma):
        envs.append(env)
        Q = np.zeros((2, 2))
        for _ in range(steps):
            s, _ = env.reset()
            Q[s, 0] = env.step(0)[1] - 0.5
        return Q if len(envs) > unlucky else -Q

    report = check(learning, "learning", env=MDP.from_table(P, [0.5, 0.5]), steps=50)
    assert (len(envs), report.passed) == (calls, passed)


def test_the_learning_task_agrees_with_the_planners():
    report = check(RIGHT["learning"], "learning", env="GridWorld", gamma=0.9)
    assert report.passed
    assert f"the optimum {solve('RLCourse/GridWorld-v0', 0.9).start_value:.4g}," in report.remarks[0]


def test_a_known_problem_is_renumbered():
    known = solve("FrozenLake-v1", 0.95).policy

    def learning(env, steps, gamma):
        env.reset()
        env.step(0)
        return known

    assert not any(check(learning, "learning", env="FrozenLake-v1", seed=seed) for seed in range(5))
