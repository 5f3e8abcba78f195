"""Times flopwatch and PyTorch in turn on one GPU."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_run.process import Step, StepFailed

WORKER = [sys.executable, Path(__file__).resolve().parents[1] / "peers" / "gpu_worker.py"]

Result = dict[str, Any]
Job = Mapping[str, object]


@dataclass
class Row:
    name: str
    unit: str
    work: float  # Of one call or step, in what `unit` counts.
    target: float | None  # The least ratio of our rate to that of PyTorch's best setting.
    jobs: Mapping[str, Job]  # For the worker, by the name of the setting.
    ours: list[float] = field(default_factory=list)  # A rate for each round.
    theirs: dict[str, list[float]] = field(default_factory=dict)
    result: Result = field(default_factory=dict)  # Our latest.

    def best_setting(self) -> str | None:
        return max(self.theirs, key=lambda setting: statistics.median(self.theirs[setting]), default=None)

    def ratios(self) -> list[float]:
        best = self.best_setting()
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs[best] if best else [], strict=False)]

    def outcome(self) -> str:
        if self.result.get("status") != "ok":
            return "not measured"
        if self.result.get("fallback"):
            return "fell back"
        if len(self.theirs) < len(self.jobs):
            return "not compared"
        if self.target is None:
            return "measured"
        return "met" if statistics.median(self.ratios()) >= self.target else "missed"

    def line(self) -> str:
        if self.outcome() == "not measured":
            return f"{self.name}: not measured: {self.result.get('reason') or 'there is no result'}"
        text = f"{self.name}: {statistics.median(self.ours):.1f} {self.unit}"
        for setting, rates in self.theirs.items():
            text += f", PyTorch ({setting}) {statistics.median(rates):.1f}"
        if ratios := self.ratios():
            text += f"; ratio {statistics.median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f}, n={len(ratios)})"
        if rejected := self.result.get("rejected_kernels"):
            text += f"; {len(rejected)} of the vendor's kernels failed their check"
        return f"{text}; {'' if self.target is None else f'target {self.target:.2f} '}{self.outcome()}"

    def record(self) -> dict[str, object]:
        kept = {"name": self.name, "unit": self.unit, "target": self.target, "outcome": self.outcome()}
        return kept | {"flopwatch": self.ours, "pytorch": self.theirs, "result": self.result}


def results_of(step: Step, line: Sequence[object]) -> list[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "results.json"
        # A case that fails or cannot run leaves the others' results, and its own reason.
        step.run([*line, "--json", file], accept=(0, 1, 3))
        results: list[Result] = json.loads(file.read_text())["results"] if file.is_file() else []
    if not results:
        raise StepFailed("flopwatch wrote no results")
    return results


def sample_ours(step: Step, line: Sequence[object], rows: Sequence[Row]) -> None:
    for row, result in zip(rows, results_of(step, [*line, "--no-roofline", "--no-energy"]), strict=False):
        if row.result and row.result["status"] != "ok":
            continue  # A later round does not undo a failure.
        row.result = result
        if result["status"] == "ok":
            row.ours.append(row.work / result["seconds"]["median"])


def hold(
    step: Step, line: Sequence[object], rows: Sequence[Row], worker_command: Sequence[object], rounds: int
) -> None:
    """Fills in the rows, one for each result of `line` in its order, over as many rounds as fit."""
    with step.start(worker_command, {}, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:

        def sample_theirs() -> None:
            for row in rows:
                for setting, job in row.jobs.items():
                    rate = row.work / step.ask(worker, job)
                    row.theirs.setdefault(setting, []).append(rate)

        for number in range(rounds):
            # The sides change places, so that a drift of the clocks favours neither.
            if number % 2 == 1:
                sample_theirs()
            start = time.monotonic()
            sample_ours(step, line, rows)
            ours_seconds = time.monotonic() - start
            if number % 2 == 0:
                sample_theirs()
            if step.seconds_left() < 1.5 * ours_seconds + 10:
                break
