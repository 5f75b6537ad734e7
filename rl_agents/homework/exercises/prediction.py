"""The exercises that learn V of a given policy: Monte Carlo, TD(0) and TD(λ)."""

import random
from typing import Any

import numpy as np

from rl_agents.homework.calling import Caller
from rl_agents.homework.exercises.chance import is_implausible
from rl_agents.homework.exercises.diagnosis import Mistakes, with_mistakes
from rl_agents.homework.exercises.episodes import (
    TD_MISTAKES,
    UPDATE_MISTAKES,
    Played,
    Script,
    Step,
    change,
    diagnose_loop,
    long_script,
    short_scripts,
    step_sizes,
    td_target,
)
from rl_agents.homework.report import Report

_CHANCES = [0.75, 0.25, 0.0]
_TD = {name: sentence.format(future="γ V(s')") for name, sentence in TD_MISTAKES.items()}
_TRACES = {
    "keeps_traces": "You carry the traces into the next episode. Set them to 0 when one starts.",
    "keeps_traces_at_time_limit": "You clear the traces only after `terminated`. Clear them at a time limit too.",
    "replacing_traces": "You set the trace to 1. This exercise accumulates: add 1 to it.",
    "decay_without_gamma": "Your traces decay by λ. They decay by γλ.",
    "decay_without_lambda": "Your traces decay by γ. They decay by γλ.",
    "no_decay": "Your traces never decay. Multiply them by γλ at each step.",
    "decays_before_update": "You decay the trace that you just raised. Update first, and decay afterwards.",
    "raises_after_update": "You raise the current state's trace after the update. Raise it before.",
    "no_traces": "You update only the current state, as TD(0) does. Update every state by α δ times its trace.",
    "updates_current_state": "You use the trace only in the current state. Update every state by α δ times its trace.",
}
_RETURNS = {
    "every_visit": "You update at every visit. This exercise uses only an episode's first visit to a state.",
    "last_visit": "You use the last visit to a state. Going backwards, the first one that you meet is the last.",
    "whole_return": "You give every state the return of the whole episode. Count only the rewards that follow it.",
    "past_rewards": "You add up the rewards that came before a state. Go through the episode backwards.",
    "discounts_from_start": "You discount from the episode's start. The reward that follows the visit has weight 1.",
    "discounts_reward": "You discount the first reward too: G = r + γ G.",
    "late_return": "Your return leaves out the reward of the step itself. Update G before you use it.",
    "next_state": "You credit the return to the state that a step led to. It belongs to the state that it left.",
    "keeps_return": "You carry G into the next episode. Set it to 0 for each.",
    "sample_average": "You average the returns. This exercise moves V by the constant step size α.",
    **UPDATE_MISTAKES,
}


def examine_monte_carlo(call: Caller, rng: random.Random) -> Report:
    return _examine(_MonteCarlo, call, rng, _RETURNS)


def examine_td(call: Caller, rng: random.Random) -> Report:
    return _examine(_TemporalDifference, call, rng, _TD)


def examine_td_lambda(call: Caller, rng: random.Random) -> Report:
    return _examine(_TemporalDifference, call, rng, _TD | _TRACES, lam=True)


def _examine(
    kind: type[Played], call: Caller, rng: random.Random, known: dict[str, str], lam: bool = False
) -> Report:
    cases = []
    # Courses differ on what Monte Carlo does with an episode that is cut short.
    for episodes in [*short_scripts(rng, time_limits=kind is not _MonteCarlo), long_script(rng, 4, 250)]:
        script = Script(episodes, len(_CHANCES))
        policy = np.array([rng.sample(_CHANCES, len(_CHANCES)) for _ in range(script.n_states)])
        arguments: dict[str, Any] = {"policy": policy, "episodes": len(episodes)}
        arguments |= step_sizes(rng, script.is_small)
        if lam:
            arguments["lam"] = 0.8 if script.is_small else rng.choice([0.0, 0.4, 0.5, 0.9, 1.0])
        cases.append(kind(call, script, arguments))
    report = diagnose_loop(cases, known)
    if "state_not_advanced" not in report.mistakes and (problem := _acting_problem(cases)):
        return with_mistakes([*report.problems, problem], [*report.mistakes, "ignores_policy"])
    return report


def _acting_problem(cases: list[Played]) -> str | None:
    advice = "Draw each action with the chances policy[s]."
    for case in cases:
        for step in case.steps:
            if not (row := case.arguments["policy"][step.s])[step.a]:
                return f"You took action {step.a} where policy[{step.s}] is {row.tolist()}. {advice}"
    # One call only: a function that seeds its own generator draws the same numbers in each.
    policy, steps = cases[-1].arguments["policy"], cases[-1].steps
    likeliest = [policy[step.s, step.a] == _CHANCES[0] for step in steps]
    if is_implausible(likeliest, _CHANCES[0]):
        return (
            f"You took the action of chance {_CHANCES[0]} in {sum(likeliest)} of {len(steps)} steps. {advice}"
        )
    return None


class _TemporalDifference(Played):
    name = "V"

    def expected(self, mistakes: Mistakes) -> list[list[float]]:
        V, traces = [0.0] * self.shape[0], dict[int, float]()
        lam = 0 if "no_traces" in mistakes else self.arguments.get("lam", 0)
        decay = (
            1 if "no_decay" in mistakes else lam if "decay_without_gamma" in mistakes else self.gamma * lam
        )
        decay = self.gamma if "decay_without_lambda" in mistakes else decay
        for t, step in enumerate(self.steps_as_seen(mistakes)):
            s = step.s
            if step.terminated and "zeroes_end_state" in mistakes:
                V[step.s_next] = 0.0
            target = td_target(step, V[s], V[step.s_next], self.gamma, mistakes)
            if "lam" not in self.arguments:
                self.updates[s,] = t, V[s], target
            move = (
                0
                if step.is_last and "skips_last_step" in mistakes
                else change(V[s], target, self.alpha, mistakes)
            )
            before, traces = (
                traces,
                traces | {s: 1 if "replacing_traces" in mistakes else traces.get(s, 0) + 1},
            )
            used = before if "raises_after_update" in mistakes else traces
            for state, trace in ({s: traces[s]} if "updates_current_state" in mistakes else used).items():
                V[state] += move * trace * (decay if "decays_before_update" in mistakes else 1)
            clears = step.terminated if "keeps_traces_at_time_limit" in mistakes else step.is_last
            clears = clears and "keeps_traces" not in mistakes
            traces = {} if clears else {state: decay * trace for state, trace in traces.items()}
        return [V]


class _MonteCarlo(Played):
    name = "V"

    def expected(self, mistakes: Mistakes) -> list[list[float]]:
        # The order of the updates matters only where a state gets several.
        return [self._replay(mistakes, order) for order in ([1, -1] if "every_visit" in mistakes else [1])]

    def _replay(self, mistakes: Mistakes, order: int) -> list[float]:
        V, counts, start, G = [0.0] * self.shape[0], [0] * self.shape[0], 0, 0.0
        for end in (t + 1 for t, step in enumerate(self.steps) if step.is_last):
            episode = self.steps[start:end]
            returns = self._returns(episode, G if "keeps_return" in mistakes else 0, mistakes)
            states = [step.s_next if "next_state" in mistakes else step.s for step in episode]
            for t, s in list(enumerate(states))[::order]:
                others = states[t + 1 :] if "last_visit" in mistakes else states[:t]
                if s not in others or "every_visit" in mistakes:
                    counts[s] += 1
                    self.updates[s,] = start + t, V[s], returns[t]
                    alpha = 1 / counts[s] if "sample_average" in mistakes else self.alpha
                    V[s] += change(V[s], returns[t], alpha, mistakes)
            start, G = end, returns[0]
        return V

    def _returns(self, episode: list[Step], G: float, mistakes: Mistakes) -> list[float]:
        gamma, order = 1 if "no_discount" in mistakes else self.gamma, 1 if "past_rewards" in mistakes else -1
        returns = []
        for step in episode[::order]:
            later, G = G, step.r * (gamma if "discounts_reward" in mistakes else 1) + gamma * G
            returns.append(later if "late_return" in mistakes else G)
        if "whole_return" in mistakes:
            return [G] * len(episode)
        return [
            G * (gamma**t if "discounts_from_start" in mistakes else 1)
            for t, G in enumerate(returns[::order])
        ]
