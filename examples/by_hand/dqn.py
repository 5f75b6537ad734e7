"""DQN: on batches of stored transitions, descend the Huber loss of r + γ max Q_target(s', ·) − Q(s, a)."""

import copy
import random
from collections import deque

import gymnasium as gym
import numpy as np
import torch
from torch import nn

BUFFER_SIZE, BATCH_SIZE, WARM_UP, SYNC_EVERY = 10_000, 64, 100, 100


def epsilon_greedy(q: torch.Tensor, epsilon: float) -> int:
    if random.random() < epsilon:
        return random.randrange(len(q))
    return int(q.argmax())  # a network starts from random weights, so there are no ties to break


def dqn(env: gym.Env, Q: nn.Module, steps: int, alpha: float, gamma: float, epsilon: float) -> None:
    """Train Q, a network that maps an observation to a value for each action."""
    Q_target = copy.deepcopy(Q)
    optimizer = torch.optim.Adam(Q.parameters(), lr=alpha)
    buffer = deque(maxlen=BUFFER_SIZE)
    s, _ = env.reset()
    for step in range(1, steps + 1):
        a = epsilon_greedy(Q(torch.tensor(s, dtype=torch.float32)), epsilon)
        s_next, r, terminated, truncated, _ = env.step(a)
        buffer.append((s, a, r, s_next, terminated))  # not `truncated`: after a time limit, s' still counts
        s = env.reset()[0] if terminated or truncated else s_next
        if step % SYNC_EVERY == 0:
            Q_target.load_state_dict(Q.state_dict())
        if step > WARM_UP:
            optimizer.zero_grad()
            loss(Q, Q_target, random.choices(buffer, k=BATCH_SIZE), gamma).backward()
            optimizer.step()


def loss(Q: nn.Module, Q_target: nn.Module, batch: list[tuple], gamma: float) -> torch.Tensor:
    columns = zip(*batch, strict=True)
    s, a, r, s_next, terminated = (torch.tensor(np.array(column), dtype=torch.float32) for column in columns)
    with torch.no_grad():  # the target is held fixed
        target = r + gamma * (1 - terminated) * Q_target(s_next).amax(dim=1)
    return nn.functional.huber_loss(Q(s)[torch.arange(len(batch)), a.long()], target)


if __name__ == "__main__":
    random.seed(0)
    torch.manual_seed(0)
    env = gym.wrappers.FlattenObservation(gym.make("rl_envs:RLCourse/Football-v0"))  # one-hot states
    env.reset(seed=0)
    Q = nn.Sequential(nn.Linear(7, 64), nn.ReLU(), nn.Linear(64, 4))
    dqn(env, Q, steps=2_000, alpha=0.005, gamma=0.9, epsilon=0.5)
    print(Q(torch.eye(7)[4]).detach().numpy().round(2))  # near 7, 5.67, 3 and 6.3
