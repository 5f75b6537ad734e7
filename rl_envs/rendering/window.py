"""The window of `render_mode="human"`."""

import numpy as np
import pygame
from numpy.typing import NDArray


class Window:
    """One for each environment. Once the user closes it, the environment runs on without drawing."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._window: pygame.Window | None = None
        self.closed = False
        self._clock = pygame.time.Clock()

    def show(self, frame: NDArray[np.uint8], fps: int) -> None:
        if self.closed:
            return
        # Another environment's close() may have shut pygame down.
        if self._window is None or not pygame.display.get_init():
            pygame.display.init()
            self._window = pygame.Window(self._title, (frame.shape[1], frame.shape[0]))
        self._window.get_surface().blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), (0, 0))
        self._window.flip()
        self._clock.tick(fps)
        for event in pygame.event.get(pygame.WINDOWCLOSE):
            if event.window is self._window:
                self.close()
            elif event.window is not None:
                pygame.event.post(event)

    def close(self) -> None:
        if self._window is not None and pygame.display.get_init():
            self._window.destroy()
        self._window, self.closed = None, True
