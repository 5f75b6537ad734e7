"""Agents that misbehave, in a module that workers can import."""

import csv
import os

from rl_agents import QLearning


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class Fussy(QLearning):
    """Fails with seed 1, notes each run in the file $RUN_LOG, and presses Ctrl-C at the seed $STOP_AT."""

    def learn(self, *args, **kwargs):
        if os.environ.get("STOP_AT") == str(self.seed):
            raise KeyboardInterrupt
        if log := os.environ.get("RUN_LOG"):
            with open(log, "a") as file:
                file.write(str(self.seed))
        if self.seed == 1:
            raise RuntimeError("seed 1 is unlucky")
        return super().learn(*args, **kwargs)


class Crashing(QLearning):
    """Takes its process down with seed 1."""

    def learn(self, *args, **kwargs):
        if self.seed == 1:
            os._exit(1)
        return super().learn(*args, **kwargs)
