#!/usr/bin/env python3
"""Measures how well verdicts hold from one process to the next. Run it on an idle machine.

Exit status: 0 every target was met; 1 one was missed; 2 bad arguments.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from operator import truediv
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
EIGHT_OPS = [
    "matmul 64x64x64",
    "matmul 256x256x256",
    "matmul 1024x1024x1024",
    "conv mb8ic64ih28oc64kh3ph1",
    "add count=100000",
    "add count=20000000",
    "softmax rows=256 width=512",
    "layer-norm rows=512 channels=768",
]
SEARCHED_OPS = [
    "matmul 16x16x16",
    "matmul 64x64x64",
    "matmul 64x64x64 dtype=bf16",
    "matmul 8x1024x1024",
    "matmul 384x384x384",
    "matmul 1536x1536x1536",
    "conv mb1ic32ih14oc32kh3ph1",
    "conv mb16ic256ih28oc128kh1",
    "conv mb32ic128ih28oc128kh3ph1 pass=backward-weights",
    "conv mb32ic256ih14oc256kh3ph1 pass=backward-data",
]
LAYOUTS = ["-O3", "-O2", "-O3 -march=native", "-O3 -falign-functions=1 -falign-loops=1", "-O3 -falign-functions=256"]
Result = dict[str, Any]


class Study:
    def __init__(self, command: Path, folder: Path, trials: int | None) -> None:
        self.command, self.folder, self.trials = command, folder, trials
        self.environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
        self.all_met = True

    def judge(self, what: str, figure: str, target: str, met: bool) -> None:
        print(f"{what}: {figure}; target {target}, {'met' if met else 'MISSED'}", flush=True)
        self.all_met &= met

    def judge_count(self, what: str, outcomes: list[bool], percent: int) -> None:
        """The target is a most below 50%, and else a least."""
        share = 100 * sum(outcomes) / len(outcomes)
        target = f"at {'most' if percent < 50 else 'least'} {percent}%"
        met = share <= percent if percent < 50 else share >= percent
        self.judge(what, f"{sum(outcomes)} of {len(outcomes)}", target, met)

    def run(self, *words: str, name: str = "results.json") -> list[Result]:
        line = [str(self.command), *words, "--no-energy", "--json", str(self.folder / name)]
        subprocess.run(line, check=True, stdout=subprocess.DEVNULL, env=self.environment)
        results: list[Result] = json.loads((self.folder / name).read_text())["results"]
        return results

    def status_of_diff(self, old: str, new: str, slowed: int = 0, factor: float = 1) -> int:
        """Result number `slowed` of the new file has all of its times multiplied by `factor`."""
        file = json.loads((self.folder / new).read_text())
        timing = file["results"][slowed]["seconds"]
        timing |= {key: factor * value for key, value in timing.items() if isinstance(value, float)}
        timing["samples"] = [factor * sample for sample in timing["samples"]]
        (self.folder / "slowed.json").write_text(json.dumps(file))
        line = [str(self.command), "diff", old, "slowed.json"]
        return subprocess.run(line, check=False, stdout=subprocess.DEVNULL, cwd=self.folder).returncode

    def diffs(self, flags: list[str], factor: float) -> tuple[list[int], list[int]]:
        """Returns the statuses on neighbouring runs, as they are and with each result slowed in turn."""
        names = [f"run-{number}.json" for number in range((self.trials or 100) + 1)]
        for name in names:
            self.run("op", *EIGHT_OPS, "--no-roofline", *flags, name=name)
        pairs = list(pairwise(names))
        slowed = [self.status_of_diff(*pair, i, factor) for pair in pairs for i in range(len(EIGHT_OPS))]
        return [self.status_of_diff(*pair) for pair in pairs], slowed


def study_diff(study: Study) -> None:
    unchanged, slowed = study.diffs([], 1.5)
    study.judge_count("unchanged runs, status 1", [status == 1 for status in unchanged], 5)
    study.judge_count("unchanged runs, status 0", [status == 0 for status in unchanged], 80)
    study.judge_count("one result 50% slower, status 1", [status == 1 for status in slowed], 95)


def study_repeat(study: Study) -> None:
    unchanged, slowed = study.diffs(["--repeat", "5"], 1.1)
    study.judge_count("--repeat 5, unchanged runs, status 1", [status == 1 for status in unchanged], 5)
    study.judge_count("--repeat 5, one result 10% slower, status 1", [status == 1 for status in slowed], 90)


def study_compare(study: Study) -> None:
    program = study.folder / "layouts"
    for flags in LAYOUTS:
        source = REPOSITORY / "tools" / "studies" / "layouts.cpp"
        build = [os.environ.get("CXX", "c++"), "-std=c++17", *flags.split(), f"-I{REPOSITORY / 'include'}"]
        subprocess.run([*build, str(source), "-o", str(program)], check=True)
        verdicts = [subprocess.check_output([program], text=True).split() for _ in range(study.trials or 100)]
        study.judge_count(f"{flags}: false alarms", [equal in ("faster", "slower") for equal, _ in verdicts], 2)
        study.judge_count(f"{flags}: 1% found", [longer == "slower" for _, longer in verdicts], 98)


@contextmanager
def busy_cpus() -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def study_busy(study: Study) -> None:
    for words in (["matmul", "256x256x256"], ["train", "resnet50", "--batch", "2", "--steps", "10"]):
        kept, shares = [], [0.0]
        for _ in range(study.trials or 3):
            idle = study.run(*words, "--retune")[0]
            with busy_cpus():
                busy = study.run(*words, "--retune")[0]
            kept.append(idle["seconds"]["median"] / busy["seconds"]["median"])
            shares += [busy["roofline"]["fraction"]] if busy["roofline"] else []
        figure = f"{statistics.median(kept):.2f} ({min(kept):.2f} to {max(kept):.2f})"
        study.judge(f"{' '.join(words)}: busy over idle rate", figure, "0.2", min(kept) >= 0.2)
        study.judge(f"  the highest of its {len(shares) - 1} shares", f"{max(shares):.0%}", "105%", max(shares) <= 1.05)


def study_search(study: Study) -> None:
    """Holds each pick against the best of all that were ever picked, which are then timed in turn."""
    for op in SEARCHED_OPS:
        quick = ["op", op, "--no-roofline", "--no-counters"]
        search = [*quick, "--retune", "--max-time", "0.4"]
        picks = [study.run(*search)[0]["implementation"] for _ in range(study.trials or 20)]
        seconds: dict[str, list[float]] = {kernel: [] for kernel in picks}
        for _ in range(15 if len(seconds) > 1 else 0):
            for kernel, times in seconds.items():
                times.append(study.run(*quick, "--kernel", kernel, "--max-time", "0.2")[0]["seconds"]["median"])
        # Ratios within a round, since the machine drifts by more than 5% between rounds.
        ratios = {kernel: list(map(truediv, times, seconds[picks[0]])) for kernel, times in seconds.items()}
        usual = {kernel: statistics.median(its or [1]) for kernel, its in ratios.items()}
        study.judge_count(f"{op}: picks within 5%", [usual[pick] <= 1.05 * min(usual.values()) for pick in picks], 95)


def study_preparation(study: Study) -> None:
    words = ["train", "resnet50", "--batch", "32", "--steps", "3", "--warmup", "1", "--no-roofline"]
    for what, flags, most in (("at first", ["--retune"], 7), ("with the cache", [], 3)):
        result = study.run(*words, *flags)[0]
        steps = result["preparation_seconds"] / result["seconds"]["median"]
        figure = f"{steps:.1f} steps of {result['seconds']['median']:.2f} s"
        study.judge(f"preparing ResNet-50, {what}", figure, str(most), steps <= most)


STUDIES: dict[str, Callable[[Study], None]] = {
    "diff": study_diff,
    "repeat": study_repeat,
    "compare": study_compare,
    "busy": study_busy,
    "search": study_search,
    "preparation": study_preparation,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", nargs="+", choices=list(STUDIES))
    parser.add_argument("--trials", type=int, help="(default: 100 pairs or processes, 20 searches, 3 busy runs)")
    parser.add_argument("--command", type=Path, default=REPOSITORY / "build" / "release" / "bin" / "flopwatch")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leaves the result files in this folder")
    options = parser.parse_args()
    if options.trials is not None and options.trials < 1:
        parser.error("--trials must be at least 1")
    with tempfile.TemporaryDirectory() as folder:
        kept = (options.keep or Path(folder)).resolve()
        kept.mkdir(parents=True, exist_ok=True)
        study = Study(options.command.resolve(), kept, options.trials)
        for name in options.studies:
            STUDIES[name](study)
    return 0 if study.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
