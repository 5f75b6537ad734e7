"""Each known mistake as a student makes it: an edit of `right/textbook.py`, given as old and new text in turn."""

import functools
import re
from pathlib import Path

TEXTBOOK = (Path(__file__).parent / "right/textbook.py").read_text()

BACKUP = "p * (r + gamma * V[s_next] * (not terminated))"
OUTCOMES = "in P[s][a]:"
MODEL = {
    "bootstraps_at_end": (BACKUP, "p * (r + gamma * V[s_next])"),
    "drops_last_reward": (BACKUP, "p * (r + gamma * V[s_next]) * (not terminated)"),
    "no_discount": (BACKUP, BACKUP.replace("gamma * ", "")),
    "discounts_reward": (BACKUP, "p * gamma * (r + V[s_next] * (not terminated))"),
    "no_future": (BACKUP, "p * r"),
    "current_state": (BACKUP, BACKUP.replace("s_next", "s")),
    "overwrites_outcomes": (
        BACKUP,
        "p * r",
        "return total",
        "return total + gamma * sum({n: p * V[n] for p, n, _, end in P[s][a] if not end}.values())",
    ),
    "unweighted_reward": (BACKUP, "r + p * gamma * V[s_next] * (not terminated)"),
    "equal_outcomes": (BACKUP, BACKUP[4:] + " / len(P[s][a])"),
    "first_outcome": (OUTCOMES, "in P[s][a][:1]:"),
    "last_outcome": ("total +=", "total ="),
    "one_sweep": ("change < 1e-5", "True"),
    "signed_change": ("abs(V[s] - old)", "V[s] - old"),
    "stops_early": ("change < 1e-5", "change < 0.1"),
}
BEST = "max([backup(P, s, a, V, gamma) for a in P[s]])"

UPDATE = "old + alpha * (target - old)"
UPDATES = {
    "adds_target": (UPDATE, "old + alpha * target"),
    "no_step_size": (UPDATE, "target"),
    "swapped_step_size": (UPDATE, "alpha * old + (1 - alpha) * target"),
    "forgets_old_value": (UPDATE, "alpha * (target - old)"),
    "adds_old_value": (UPDATE, f"old + {UPDATE}"),
    "wrong_sign": (UPDATE, "old + alpha * (old - target)"),
}
TARGET, DONE, NEXT_LINE = (
    "r if terminated else r + gamma * future",
    "done = terminated or truncated",
    "\n" + " " * 12,
)


def td_mistakes(old, zeroing):
    return UPDATES | {
        "ends_at_time_limit": (TARGET, TARGET.replace("terminated", "done")),
        "bootstraps_at_end": (TARGET, "r + gamma * future"),
        "bootstraps_if_both": (TARGET, "r if done and not truncated else r + gamma * future"),
        "inverts_bits": (TARGET, "r + gamma * future * ~int(terminated)"),
        "skips_last_step": (DONE, "if terminated or truncated: break"),
        "zeroes_end_state": (DONE, f"{DONE}{NEXT_LINE}if terminated: {zeroing}"),
        "state_not_advanced": ("s = s_next", "pass"),
        "discounts_reward": (TARGET, "gamma * (r if terminated else r + future)"),
        "discounts_old_value": (TARGET, f"r + gamma * ((0 if terminated else future) - {old}) + {old}"),
        "no_discount": (TARGET, TARGET.replace("gamma * ", "")),
    }


POLICY = {
    "ignores_policy": ("random.choices(range(len(chances)), chances)[0]", "chances.argmax()"),
    "ignores_policy, uniformly": ("range(len(chances)), chances)", "range(len(chances)))"),
    "nonzero_start": ("V = [0.0] * env", "V = [1.0] * env", "V = np.zeros(env", "V = np.ones(env"),
}
TRACE, DECAY, RETURN = "e[s] += 1", "e *= gamma * lam", "G = rewards[t] + gamma * G"
FIRST, CREDIT = "states[t] not in states[:t]", "moved(V[states[t]], G, alpha)"
EXPLORE, UNIFORM = "random.random() < epsilon", "random.randrange(len(q))"
CONTROL = td_mistakes("Q[s][a]", "Q[s_next] = [0.0] * len(Q[s])") | {
    "current_state": ("q = Q[s_next]", "q = Q[s]", "choose(q, epsilon)\n", "choose(Q[s_next], epsilon)\n"),
    "shared_rows": ("n for _ in range(env.observation_space.n)]", "n] * env.observation_space.n"),
    "nonzero_start": ("[[0.0] * env", "[[1.0] * env"),
    "reversed_epsilon": (EXPLORE, "random.random() > epsilon"),
    "not_greedy": ("best = max(q)", "best = min(q)"),
    "never_explores": (EXPLORE, "False"),
    "misses_an_action": (UNIFORM, "random.randrange(len(q) - 1)"),
    "explores_too_much": (UNIFORM, "random.choice([a for a in range(len(q)) if a != q.index(max(q))])"),
    "explores_too_little": (EXPLORE, f"{EXPLORE} / 2"),
}
DECAYS = {
    "explores_too_little, by decay": (
        "        done = False",
        "        done, epsilon = False, epsilon * 0.995",
    )
}
EXPECTATION = "(1 - epsilon) * max(q) + epsilon * sum(q) / len(q)"
FUTURES = {
    "q_learning": "max(q)",
    "expected_sarsa": EXPECTATION,
    "mean_of_actions": "sum(q) / len(q)",
    "same_action": "q[a]",
    "argmax_as_value": "q.index(max(q))",
    "action_not_taken": "q[choose(q, epsilon)]",
}
WEIGHTS = {
    "greedy_share_missing": "(1 - epsilon) * max(q) + epsilon / len(q) * sum(sorted(q)[:-1])",
    "ties_counted_twice": "sum(v * (epsilon / len(q) + (1 - epsilon) * (v == max(q))) for v in q)",
    "others_share_epsilon": "(1 - epsilon) * max(q) + epsilon / (len(q) - 1) * sum(sorted(q)[:-1])",
    "swapped_epsilon": "epsilon * max(q) + (1 - epsilon) * sum(q) / len(q)",
}


def futures(right, wrong):
    return {name: (f"future = {right}", f"future = {text}") for name, text in wrong.items() if text != right}


def as_sarsa(name):
    return {"sarsa": (f"def {name}(", "def unused(", "def sarsa(", f"def {name}(")}


STEP, SCORE, MAXIMUM = "w + alpha * delta * x", "(onehot - pi)", "q_next_target.max(axis=1)"
G_T = "sum(gamma**k * r for k, r in enumerate(rewards[t:]))"
MISTAKES = {
    "policy_evaluation": MODEL
    | {
        "averages_actions": ("chances[s][a] *", "1 / len(P[s]) *"),
        "best_action": ("sum(chances[s][a] *", "max("),
        "likeliest_action": ("chances[s][a] *", "(a == policy[s].argmax()) *"),
    },
    "value_iteration": MODEL
    | {
        "averages_actions": (BEST, f"sum{BEST[3:]} / len(P[s])"),
        "max_from_zero": (BEST, f"max(0, {BEST})"),
    },
    "policy_iteration": {
        name: edit for name, edit in MODEL.items() if name not in ("one_sweep", "signed_change")
    }
    | {
        "not_greedy": ("return V, actions", "return V, [0] * len(P)"),
        "unfinished_improvement": (
            "key=lambda a: backup(P, s, a, V, gamma)",
            "key=lambda a: backup(P, s, a, 0 * np.array(V), 1)",
        ),
        "unfinished_improvement, of an alias": ("if improved == actions", "if (actions := improved)"),
        "unfinished_improvement, after one": ("improved == actions", "any(actions) or improved == actions"),
    },
    "monte_carlo": UPDATES
    | POLICY
    | {
        "no_discount": (RETURN, "G += rewards[t]"),
        "every_visit": (FIRST, "True"),
        "last_visit": (FIRST, "states[t] not in states[t + 1 : -1]"),
        "whole_return": (RETURN, f"G = {G_T.replace('[t:]', '')}"),
        "past_rewards": ("reversed(range(len(rewards)))", "range(len(rewards))"),
        "discounts_from_start": (RETURN, "G += gamma**t * rewards[t]"),
        "discounts_reward": (RETURN, "G = gamma * (rewards[t] + G)"),
        "late_return": (RETURN, f"G = {G_T.replace('[t:]', '[t + 1 :]')}"),
        "next_state": ("        G = 0.0", "        G, states = 0.0, states[1:]"),
        "keeps_return": ("        G = 0.0", "        G = locals().get('G', 0.0)"),
        "sample_average": (
            "V = [0.0] * env",
            "N, V = [], [0.0] * env",
            CREDIT,
            "moved(V[states[t]], G, N.append(states[t]) or 1 / N.count(states[t]))",
        ),
    },
    "td": td_mistakes("V[s]", "V[s_next] = 0.0") | POLICY,
    "td_lambda": td_mistakes("V[s]", "V[s_next] = 0.0")
    | POLICY
    | {
        "keeps_traces": ("e = np.zeros(len(V))", "e = locals().get('e', np.zeros(len(V)))"),
        "keeps_traces_at_time_limit": (
            "e = np.zeros(len(V))",
            "e = np.zeros(len(V)) if locals().get('terminated', True) else e",
        ),
        "replacing_traces": (TRACE, "e[s] = 1"),
        "decay_without_gamma": (DECAY, "e *= lam"),
        "decay_without_lambda": (DECAY, "e *= gamma"),
        "no_decay": (DECAY, "pass"),
        "decays_before_update": (DECAY, "pass", TRACE, f"{TRACE}; {DECAY}"),
        "raises_after_update": (TRACE, "pass", DECAY, f"{TRACE}; {DECAY}"),
        "no_traces": (DECAY, "e *= 0"),
        "updates_current_state": ("V += (", "V[s] += (", "- V[s]) * e", "- V[s]) * e[s]"),
    },
    "sarsa": CONTROL | DECAYS | futures("q[a_next]", FUTURES),
    "expected_sarsa": CONTROL | futures(EXPECTATION, FUTURES | WEIGHTS) | as_sarsa("expected_sarsa"),
    "q_learning": CONTROL | DECAYS | futures("max(q)", FUTURES) | as_sarsa("q_learning"),
    "semi_gradient_step": {
        "bootstraps_at_end": ("reward if terminated else ", ""),
        "reversed_flag": ("reward if terminated", "reward if not terminated"),
        "no_discount": ("gamma * (w @", "(w @"),
        "full_gradient": (STEP, "w + alpha * delta * (x - gamma * x_next * (not terminated))"),
        "next_features": (STEP, f"{STEP}_next"),
        "no_features": (STEP, "w + alpha * delta"),
        "wrong_sign": (STEP, "w - alpha * delta * x"),
        "adds_target": (STEP, "w + alpha * target * x"),
        "no_step_size": (STEP, "w + delta * x"),
        "doubled": (STEP, f"{STEP} * 2"),
        "elementwise": ("w @ x", "w * x"),
        "returns_change": (STEP, "alpha * delta * x"),
    },
    "reinforce_gradient": {
        "no_step_discount": ("gamma**t * ", ""),
        "no_discount": ("gamma**t * ", "", "gamma**k * ", ""),
        "undiscounted_return": (G_T, "sum(rewards[t:])"),
        "whole_return": ("rewards[t:]", "rewards"),
        "reward_only": (G_T, "rewards[t]"),
        "reversed_returns": ("rewards[t:]", "rewards[-1 - t :]"),
        "no_softmax_term": (SCORE, "onehot"),
        "taken_action_only": (SCORE, "onehot * (1 - pi[a])"),
        "softmax_of_table": ("np.exp(theta[s]).sum()", "np.exp(theta).sum()"),
        "no_logarithm": (SCORE, f"pi[a] * {SCORE}"),
        "wrong_sign": (SCORE, "(pi - onehot)"),
        "mean_of_steps": ("return gradient", "return gradient / len(states)"),
        "overwrites_visits": ("gradient[s] +=", "gradient[s] ="),
    },
    "dqn_targets": {
        "ends_at_time_limit": ("(1 - terminated)", "(1 - (terminated | truncated))"),
        "bootstraps_at_end": ("(1 - terminated)", "1"),
        "reversed_flag": ("(1 - terminated)", "terminated"),
        "drops_last_reward": (
            "rewards + gamma * (1 - terminated) * future",
            "(rewards + gamma * future) * ~terminated",
        ),
        "no_discount": ("gamma * (1 - terminated)", "(1 - terminated)"),
        "discounts_reward": ("return rewards +", "return gamma * rewards +"),
        "online_network": (MAXIMUM, "q_next_online.max(axis=1)"),
        "double_dqn": (MAXIMUM, "q_next_target[range(len(rewards)), q_next_online.argmax(axis=1)]"),
        "max_of_batch": (MAXIMUM, "q_next_target.max()"),
        "mean_of_actions": (MAXIMUM, "q_next_target.mean(axis=1)"),
        "argmax_as_value": (MAXIMUM, "q_next_target.argmax(axis=1)"),
    },
}


def fixed(exercise, name, value):
    header = re.search(rf"def {exercise}\(.*\n", TEXTBOOK)[0]
    return {f"fixed_{name}, at {value}": (header, f"{header}    {name} = {value}\n")}


# The small cases have α = 0.5, γ = 0.9 and λ = 0.8, so those are the hardest to notice.
for exercise, name, value in [
    ("policy_evaluation", "gamma", 0.99),
    ("value_iteration", "gamma", 0.9),
    ("policy_iteration", "gamma", 0.95),
    ("monte_carlo", "alpha", 0.5),
    ("td", "gamma", 0.9),
    ("td_lambda", "lam", 0.8),
    ("sarsa", "alpha", 0.1),
    ("expected_sarsa", "epsilon", 0.1),
    ("q_learning", "gamma", 0.9),
    ("semi_gradient_step", "gamma", 0.9),
    ("reinforce_gradient", "gamma", 0.99),
    ("dqn_targets", "gamma", 0.99),
]:
    MISTAKES[exercise] |= fixed(exercise, name, value)


def edited_text(*edit):
    text = TEXTBOOK
    for old, new in zip(edit[::2], edit[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


@functools.cache
def edited(*edit):
    """The functions of the textbook's solutions after the edit, by name."""
    exec(edited_text(*edit), functions := {})
    return functions
