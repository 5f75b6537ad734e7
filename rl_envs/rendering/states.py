"""Any MDP: the states around the current one, in order, with arcs to those it can reach."""

import math

from PIL.Image import Image

from rl_envs.mdp import MDP
from rl_envs.rendering.canvas import BLUE, GREY, INK, ORANGE, WHITE, Canvas
from rl_envs.rendering.text import SHOWN_STATES, around, name_of

_WIDTH, _HEIGHT, _BASELINE = 768, 192, 140


def image(mdp: MDP, state: int) -> Image:
    canvas = Canvas(_WIDTH, _HEIGHT)
    shown = around(state, SHOWN_STATES, mdp.n_states)
    spacing = (_WIDTH - 48) / len(shown)
    x_of = {s: 24 + spacing * (i + 0.5) for i, s in enumerate(shown)}
    rx, ry = min(60, 0.44 * spacing), 26

    outcomes = slice(mdp.offsets[state * mdp.n_actions], mdp.offsets[(state + 1) * mdp.n_actions])
    for target in set(mdp.next_state[outcomes][mdp.probability[outcomes] > 0].tolist()) & set(shown):
        if not mdp.terminal[state]:
            _draw_arc(canvas, x_of[state], x_of[target], _BASELINE - ry)
    for s, x in x_of.items():
        fill = ORANGE if s == state else WHITE
        canvas.ellipse((x, _BASELINE), (rx, ry), fill, INK)
        if mdp.terminal[s]:
            canvas.ellipse((x, _BASELINE), (rx - 4, ry - 4), fill, INK, 1)
        canvas.text((x, _BASELINE), name_of(s, mdp.state_names), 18, room=2 * rx - 12)
    for hidden, x in ((shown.start > 0, 14), (shown.stop < mdp.n_states, _WIDTH - 14)):
        if hidden:
            canvas.text((x, _BASELINE - 6), "...", 20, GREY)
    return canvas.finish()


def _draw_arc(canvas: Canvas, source: float, target: float, y: float) -> None:
    if source == target:
        source, target = source - 12, target + 12
    rise = min(100, 24 + abs(target - source) / 6)
    points = [(source + (target - source) * i / 40, y - rise * math.sin(math.pi * i / 40)) for i in range(41)]
    canvas.line(points[:-1], BLUE)
    canvas.arrow(points[-2], points[-1], BLUE)
