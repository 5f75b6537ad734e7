"""The finished runs of an experiment, one line of JSON each, added as they come."""

import contextlib
import json
from collections.abc import Iterable
from pathlib import Path

from rl_agents.experiments.comparison.results import FILES
from rl_agents.experiments.comparison.run import Outcome

_NAME = "journal.jsonl"


class Journal:
    """`keys` tell the variants apart. More seeds and more variants may join those that are in the folder."""

    def __init__(self, folder: Path, keys: list[str], seeds: Iterable[int], overwrite: bool) -> None:
        self._keys, path = keys, folder / _NAME
        self._finished: dict[tuple[str, int], dict] = {}
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"{folder} is a file, and the results need a folder")
        if overwrite:
            for name in *FILES, _NAME:
                (folder / name).unlink(missing_ok=True)
        elif path.exists():
            self._read(path)
        is_foreign = not path.exists() and any((folder / name).exists() for name in FILES)
        if is_foreign or {key for key, _ in self._finished} - set(keys):
            raise FileExistsError(
                f"{folder} holds results for other agents, settings, code or lengths. "
                "Choose another folder, or ask to overwrite them."
            )
        if {seed for _, seed in self._finished} - set(seeds):
            raise FileExistsError(
                f"{folder} holds results for more seeds, which its tables would lose. "
                "Include them, choose another folder, or ask to overwrite them."
            )
        folder.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a", encoding="ascii")

    def _read(self, path: Path) -> None:
        with path.open("rb") as lines:
            for line in lines:
                with contextlib.suppress(ValueError, TypeError):  # a line cut short: that run is done again
                    key, seed, figures, curve, versions = json.loads(line)
                    self._finished[key, seed] = {"figures": figures, "curve": curve, "versions": versions}

    def find(self, variant: int, seed: int) -> Outcome | None:
        fields = self._finished.get((self._keys[variant], seed))
        return None if fields is None else Outcome(variant, seed, **fields)

    def add(self, outcomes: Iterable[Outcome]) -> None:
        """Failed runs are left out, to be tried again."""
        for run in outcomes:
            if not run.error:
                fields = self._keys[run.variant], run.seed, run.figures, run.curve, run.versions
                # The break comes first, so that a line cut short cannot spoil the next.
                self._file.write(f"\n{json.dumps(fields, separators=(',', ':'))}")
        self._file.flush()

    def close(self) -> None:
        self._file.close()
