"""The football field."""

from functools import cache

from PIL.Image import Image

from rl_envs.rendering.canvas import BLUE, INK, RED, WHITE, YELLOW, Canvas, Point, captioned

_WIDTH, _HEIGHT = 832, 416
_TOP, _BOTTOM, _MIDDLE = 144, 400, 272
_LEFT_GOAL, _RIGHT_GOAL, _END_ZONE = 116, 716, 100
_GRASS, _SURROUND, _LEATHER = ("#3C9446", "#34863E"), "#1E5B2A", "#8B4513"
_SAFETY, _TOUCHDOWN = (_LEFT_GOAL - _END_ZONE // 2, _MIDDLE), (_RIGHT_GOAL + _END_ZONE // 2, _MIDDLE)
_FIELD_GOAL = _LEFT_GOAL + 480, 48
_SPOTS = [_SAFETY, *((_LEFT_GOAL + 120 * s, _MIDDLE) for s in range(1, 5)), _FIELD_GOAL, _TOUCHDOWN]


def image(state: int, points: tuple[tuple[int, float], ...], caption: str) -> Image:
    """`points` pairs each state that scores with what it pays."""
    return captioned(_scene(state, points), caption)


@cache
def _scene(state: int, points: tuple[tuple[int, float], ...]) -> Image:
    canvas, scores = Canvas(_WIDTH, _HEIGHT, _SURROUND), {_SPOTS[s]: f"{paid:+g}" for s, paid in points}
    _draw_field(canvas, scores)
    _draw_goalposts(canvas, scores[_FIELD_GOAL])
    for s, spot in enumerate(_SPOTS):
        if s == state:
            _draw_ball(canvas, spot)
        else:
            canvas.ellipse(spot, (19, 19), WHITE, INK)
            canvas.text(spot, str(s), 22)
    return canvas.finish()


def _draw_field(canvas: Canvas, scores: dict[tuple[int, int], str]) -> None:
    def x_of(yard: int) -> float:
        return _LEFT_GOAL + (_RIGHT_GOAL - _LEFT_GOAL) * yard / 100

    for yard in range(0, 100, 10):
        canvas.rectangle((x_of(yard), _TOP), (x_of(yard + 10), _BOTTOM), _GRASS[yard // 10 % 2])
    for spot, colour, name in ((_SAFETY, RED, "SAFETY"), (_TOUCHDOWN, BLUE, "TOUCHDOWN")):
        x: float = spot[0]
        canvas.rectangle((x - _END_ZONE / 2, _TOP), (x + _END_ZONE / 2, _BOTTOM), colour)
        canvas.text((x, _MIDDLE - 56), name, 14, WHITE, _END_ZONE - 8)
        canvas.text((x, _MIDDLE + 56), scores[spot], 32, WHITE)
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


def _draw_goalposts(canvas: Canvas, score: str) -> None:
    x, y = _FIELD_GOAL
    crossbar = y + 36
    canvas.line([(x - 46, 10), (x - 46, crossbar), (x + 46, crossbar), (x + 46, 10)], YELLOW, 5)
    canvas.line([(x, crossbar), (x, _TOP - 3)], YELLOW, 7)
    canvas.text((x + 120, y - 16), "FIELD GOAL", 14, WHITE)
    canvas.text((x + 120, y + 14), score, 32, WHITE)


def _draw_ball(canvas: Canvas, centre: Point) -> None:
    x, y = centre
    for half_length, half_width, colour in ((40, 24, WHITE), (36, 21, _LEATHER)):
        edge = [(half_length * i / 12, half_width * (1 - (i / 12) ** 2) ** 0.8) for i in range(-12, 13)]
        canvas.polygon([(x + side * dx, y + side * dy) for side in (1, -1) for dx, dy in edge], colour)
    canvas.line([(x - 14, y), (x + 14, y)], WHITE)
    for dx, reach in ((-22, 14), (-9, 5), (-3, 5), (3, 5), (9, 5), (22, 14)):
        canvas.line([(x + dx, y - reach), (x + dx, y + reach)], WHITE)
