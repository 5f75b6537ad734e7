"""The football field."""

from functools import cache

from PIL.Image import Image

from rl_envs.mdp import MDP
from rl_envs.problems.football import FIELD_GOAL, POINTS, SAFETY, TOUCHDOWN
from rl_envs.rendering.canvas import BLUE, INK, RED, WHITE, YELLOW, Canvas, Point, captioned
from rl_envs.rendering.text import caption

_WIDTH, _HEIGHT = 832, 416
_TOP, _BOTTOM, _MIDDLE = 144, 400, 272
_LEFT_GOAL, _RIGHT_GOAL, _END_ZONE = 116, 716, 100
_GRASS, _SURROUND, _LEATHER = ("#3C9446", "#34863E"), "#1E5B2A", "#8B4513"
_SPOTS = {s: (_LEFT_GOAL + 120 * s, _MIDDLE) for s in range(1, 5)} | {
    SAFETY: (_LEFT_GOAL - _END_ZONE // 2, _MIDDLE),
    FIELD_GOAL: (_LEFT_GOAL + 480, 48),
    TOUCHDOWN: (_RIGHT_GOAL + _END_ZONE // 2, _MIDDLE),
}


def image(mdp: MDP, state: int, action: int | None) -> Image:
    return captioned(_scene(state), caption(mdp, state, action))


@cache
def _scene(state: int) -> Image:
    canvas = Canvas(_WIDTH, _HEIGHT, _SURROUND)
    _draw_field(canvas)
    _draw_goalposts(canvas)
    for s, spot in _SPOTS.items():
        if s == state:
            _draw_ball(canvas, spot)
        else:
            canvas.ellipse(spot, (19, 19), WHITE, INK)
            canvas.text(spot, str(s), 22)
    return canvas.finish()


def _draw_field(canvas: Canvas) -> None:
    def x_of(yard: int) -> float:
        return _LEFT_GOAL + (_RIGHT_GOAL - _LEFT_GOAL) * yard / 100

    for yard in range(0, 100, 10):
        canvas.rectangle((x_of(yard), _TOP), (x_of(yard + 10), _BOTTOM), _GRASS[yard // 10 % 2])
    for s, colour, name in ((SAFETY, RED, "SAFETY"), (TOUCHDOWN, BLUE, "TOUCHDOWN")):
        x: float = _SPOTS[s][0]
        canvas.rectangle((x - _END_ZONE / 2, _TOP), (x + _END_ZONE / 2, _BOTTOM), colour)
        canvas.text((x, _MIDDLE - 56), name, 14, WHITE, _END_ZONE - 8)
        canvas.text((x, _MIDDLE + 56), f"{POINTS[s]:+g}", 32, WHITE)
    for yard in range(101):
        x = x_of(yard)
        if yard % 5 == 0:
            canvas.line([(x, _TOP), (x, _BOTTOM)], WHITE, 3 if yard in (0, 100) else 1)
        for y in (_TOP + 6, _MIDDLE - 40, _MIDDLE + 40, _BOTTOM - 6):
            canvas.line([(x, y - 3), (x, y + 3)], WHITE, 1)
        if yard % 10 == 0 and 0 < yard < 100:
            for y in (_TOP + 36, _BOTTOM - 36):
                canvas.text((x, y), f"{min(yard, 100 - yard) // 10} 0", 20, WHITE)
    left, right = _LEFT_GOAL - _END_ZONE, _RIGHT_GOAL + _END_ZONE
    canvas.line([(left, _TOP), (right, _TOP), (right, _BOTTOM), (left, _BOTTOM), (left, _TOP)], WHITE, 4)


def _draw_goalposts(canvas: Canvas) -> None:
    x, y = _SPOTS[FIELD_GOAL]
    crossbar = y + 36
    canvas.line([(x - 46, 10), (x - 46, crossbar), (x + 46, crossbar), (x + 46, 10)], YELLOW, 5)
    canvas.line([(x, crossbar), (x, _TOP - 3)], YELLOW, 7)
    canvas.text((x + 120, y - 16), "FIELD GOAL", 14, WHITE)
    canvas.text((x + 120, y + 14), f"{POINTS[FIELD_GOAL]:+g}", 32, WHITE)


def _draw_ball(canvas: Canvas, centre: Point) -> None:
    x, y = centre
    for half_length, half_width, colour in ((40, 24, WHITE), (36, 21, _LEATHER)):
        edge = [(half_length * i / 12, half_width * (1 - (i / 12) ** 2) ** 0.8) for i in range(-12, 13)]
        canvas.polygon([(x + side * dx, y + side * dy) for side in (1, -1) for dx, dy in edge], colour)
    canvas.line([(x - 14, y), (x + 14, y)], WHITE)
    for dx, reach in ((-22, 14), (-9, 5), (-3, 5), (3, 5), (9, 5), (22, 14)):
        canvas.line([(x + dx, y - reach), (x + dx, y + reach)], WHITE)
