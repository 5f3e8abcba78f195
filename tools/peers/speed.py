#!/usr/bin/env python3
"""Measures flopwatch and its tuned peers in turn, in fresh processes. Exits with 1 on a miss."""

# This process imports no framework, since a child's peak memory starts from its parent's.

import argparse
import importlib.util
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from programs import chosen, default_threads, make_parser, run, run_flopwatch

WORKER = [sys.executable, Path(__file__).with_name("peer_worker.py")]
OURS = "flopwatch"
LAYOUT = "{:<28}{:>10}{:>10}  {:<10}{:>7}  {:<21}{:<9}{:<8}{}"
LEARNING_RATES = {"sgd": 1e-3, "adam": 1e-5}

# Every peer runs under both. The second keeps its memory, on huge pages, as flopwatch's arena does.
ALLOCATORS = {
    "default allocator": "",
    "tuned allocator": (
        "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=20000000000:glibc.malloc.hugetlb=1"
    ),
}


@dataclass(frozen=True)
class Setting:
    build: Path
    threads: int
    scratch: Path


@dataclass(frozen=True)
class Contest:
    unit: str
    work: float  # Of one step, in what `unit` counts.
    target: float  # The least ratio of our rate to the fastest peer's.
    ours: list[object]
    peers: dict[str, list[object]]  # Commands that print the median seconds of a step.
    memory_peer: str | None = None  # The side whose peak memory ours may not pass.
    roof_rate: float | None = None  # What the roofline allows, in `unit`.


@dataclass(frozen=True)
class Sample:
    rate: float
    peak_bytes: int


Samples = dict[str, list[Sample]]


def roof_rate(setting: Setting, model: str, batch: int, dtype: str) -> float | None:
    """The items a second that the roofline allows. It takes a run of its own, since the probes of the
    roofs would add to the peak memory of a timed one."""
    arguments = ["train", model, "--batch", batch, "--warmup", 0, "--steps", 1, "--threads", setting.threads]
    result, _ = run_flopwatch(setting.build, *arguments, "--dtype", dtype, roofline=True)
    roofline = result["roofline"]
    return result["items_per_second"] / roofline["fraction"] if roofline else None


def training(
    setting: Setting,
    model: str,
    batch: int,
    steps: int,
    warmup: int = 1,
    unit: str = "images/s",
    target: float = 1.0,
    optimizer: str = "sgd",
    dtype: str = "f32",
) -> Contest:
    """Both sides keep the network's own dropout."""
    shared = [model, "--batch", batch, "--steps", steps, "--threads", setting.threads]
    shared += ["--optimizer", optimizer, "--learning-rate", LEARNING_RATES[optimizer], "--dtype", dtype]
    # PyTorch's heap still grows in its second step, so it gets one more to warm up.
    peers = {"PyTorch": [*WORKER, "train_pytorch", *shared, "--warmup", warmup + 1]}
    return Contest(
        unit,
        batch,
        target,
        ["train", *shared, "--warmup", warmup],
        peers,
        "PyTorch, default allocator",
        roof_rate(setting, model, batch, dtype),
    )


def exported(setting: Setting, model: str, batch: int) -> Path:
    onnx = setting.scratch / f"{model}-{batch}.onnx"
    if not onnx.exists():
        run([*WORKER, "export_onnx", model, "--batch", batch, "--onnx", onnx])
    return onnx


def inference(setting: Setting, model: str, batch: int) -> Contest:
    onnx = exported(setting, model, batch)
    shared = [model, "--batch", batch, "--warmup", 10, "--steps", 60, "--threads", setting.threads]
    peers = {"ONNX Runtime": [*WORKER, "infer_onnxruntime", *shared, "--onnx", onnx]}
    return Contest("images/s", batch, 0.95, ["infer", *shared], peers)


def against_openvino(setting: Setting, model: str, batch: int, steps: int, dtype: str) -> Contest:
    shared = [model, "--batch", batch, "--warmup", 1 + steps // 4, "--steps", steps]
    shared += ["--threads", setting.threads, "--dtype", dtype]
    peers = {"OpenVINO": [*WORKER, "infer_openvino", *shared, "--onnx", exported(setting, model, batch)]}
    return Contest("items/s", batch, 1.05, ["infer", *shared], peers)


def matmul(setting: Setting, size: int) -> Contest:
    run(["cmake", "--build", setting.build, "--target", "matmul_onednn"])
    seconds = 1 if size <= 1024 else 4
    program = setting.build / "bin" / "matmul_onednn"
    peers = {f"dnnl::{call}": [program, call, size, seconds] for call in ("sgemm", "matmul")}
    ours = ["matmul", f"{size}x{size}x{size}", "--max-time", seconds, "--threads", setting.threads]
    return Contest("GFLOP/s", 2 * size**3 / 1e9, 0.95, ours, peers)


TRAINING_ROWS: dict[str, Callable[[Setting], Contest]] = {
    "resnet50-train": partial(training, model="resnet50", batch=32, steps=2, target=1.6),
    "alexnet-train": partial(training, model="alexnet", batch=32, steps=3),
    "vgg16-train": partial(training, model="vgg16", batch=16, steps=1),
    "inception-v3-train": partial(training, model="inception-v3", batch=16, steps=2),
    "mobilenet-v2-train": partial(training, model="mobilenet-v2", batch=32, steps=3, target=1.6),
    "distilbert-train": partial(
        training, model="distilbert", batch=16, steps=2, unit="seqs/s", optimizer="adam"
    ),
    "mlp-train": partial(training, model="mlp", batch=8192, steps=9, warmup=2, unit="rows/s", target=1.10),
}
OPENVINO_ROWS: dict[str, Callable[[Setting], Contest]] = {
    f"{model}-{dtype}-openvino": partial(against_openvino, model=model, batch=batch, steps=steps, dtype=dtype)
    for model, batch, steps in [("resnet50", 1, 60), ("mobilenet-v2", 1, 400), ("distilbert", 16, 4)]
    for dtype in ("f32", "bf16")
}
# The targets for the geometric means of those rows' ratios.
MEANS = {"training": (TRAINING_ROWS, 1.20), "OpenVINO": (OPENVINO_ROWS, 1.30)}

ROWS: dict[str, Callable[[Setting], Contest]] = {
    **TRAINING_ROWS,
    "resnet50-autocast": partial(training, model="resnet50", batch=32, steps=2, target=1.5, dtype="bf16"),
    "mlp-autocast": partial(TRAINING_ROWS["mlp-train"], target=1.3, dtype="bf16"),
    **OPENVINO_ROWS,
    "resnet50-infer": partial(inference, model="resnet50", batch=1),
    **{f"matmul-{size}": partial(matmul, size=size) for size in (256, 512, 1024, 2048, 4096)},
}


def sample_ours(contest: Contest, setting: Setting) -> Sample:
    result, peak_bytes = run_flopwatch(setting.build, *contest.ours)
    return Sample(contest.work / result["seconds"]["median"], peak_bytes)


def sample_peer(contest: Contest, setting: Setting, command: list[object], tunables: str) -> Sample:
    finished = run(command, {"GLIBC_TUNABLES": tunables, "OMP_NUM_THREADS": str(setting.threads)})
    return Sample(contest.work / float(finished.output), finished.peak_resident_bytes)


def measure(contest: Contest, setting: Setting, rounds: int) -> Samples:
    sides = {OURS: partial(sample_ours, contest, setting)}
    for peer, command in contest.peers.items():
        for allocator, tunables in ALLOCATORS.items():
            sides[f"{peer}, {allocator}"] = partial(sample_peer, contest, setting, command, tunables)
    samples: Samples = {side: [] for side in sides}
    for number in range(rounds):
        # Reversing every other round keeps a drift of the machine from favouring one side.
        for side in reversed(sides) if number % 2 else sides:
            samples[side].append(sides[side]())
            print(
                f"  round {number + 1}  {side:<34}{samples[side][-1].rate:10.2f} {contest.unit:<9}"
                f"{samples[side][-1].peak_bytes / 1e9:6.2f} GB",
                file=sys.stderr,
                flush=True,
            )
    return samples


@dataclass(frozen=True)
class Line:
    """One of the table."""

    row: str
    ratios: list[float]  # One for each round.
    target: float
    at_most: bool = False
    ours: float | None = None
    theirs: float | None = None
    unit: str = ""
    peer: str = ""
    roof_share: float | None = None

    @property
    def met(self) -> bool:
        ratio = statistics.median(self.ratios)
        return ratio <= self.target if self.at_most else ratio >= self.target

    def __str__(self) -> str:
        ours, theirs = ("" if figure is None else f"{figure:.2f}" for figure in (self.ours, self.theirs))
        return LAYOUT.format(
            self.row,
            ours,
            theirs,
            self.unit,
            "" if self.roof_share is None else f"{self.roof_share:.0%}",
            f"{statistics.median(self.ratios):.2f} ({min(self.ratios):.2f} to {max(self.ratios):.2f})",
            f"{'<=' if self.at_most else '>='} {self.target:.2f}",
            "met" if self.met else "MISSED",
            self.peer,
        ).rstrip()


def judge(row: str, contest: Contest, samples: Samples) -> list[Line]:
    rates = {side: statistics.median(sample.rate for sample in taken) for side, taken in samples.items()}
    peer = max((side for side in rates if side != OURS), key=rates.__getitem__)
    lines = [
        Line(
            row,
            [ours.rate / theirs.rate for ours, theirs in zip(samples[OURS], samples[peer])],
            contest.target,
            ours=rates[OURS],
            theirs=rates[peer],
            unit=contest.unit,
            peer=peer,
            roof_share=rates[OURS] / contest.roof_rate if contest.roof_rate else None,
        )
    ]
    if peer := contest.memory_peer:
        ours, theirs = ([sample.peak_bytes / 1e9 for sample in samples[side]] for side in (OURS, peer))
        lines.append(
            Line(
                f"{row} memory",
                [mine / other for mine, other in zip(ours, theirs)],
                1,
                at_most=True,
                ours=statistics.median(ours),
                theirs=statistics.median(theirs),
                unit="GB",
                peer=peer,
            )
        )
    return lines


def mean_of(group: str, lines: list[Line]) -> list[Line]:
    """Nothing unless every row of the group ran."""
    rows, target = MEANS[group]
    ratios = [line.ratios for line in lines if line.row in rows]
    if len(ratios) < len(rows):
        return []
    means = [statistics.geometric_mean(of_one_round) for of_one_round in zip(*ratios)]
    return [Line(f"{group}, geometric mean", means, target)]


def obstacle(row: str, build: Path) -> str | None:
    """Why the row cannot be judged on this machine."""
    if row in OPENVINO_ROWS and importlib.util.find_spec("openvino") is None:
        return "OpenVINO is missing; run `pip install --no-deps openvino`"
    probe = ["matmul", "64x64x64", "--dtype", "bf16", "--max-time", 0.1]
    if ("bf16" in row or "autocast" in row) and run_flopwatch(build, *probe)[0]["emulated"]:
        return "this processor has no bf16"
    return None


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def main() -> int:
    parser = make_parser(__doc__, list(ROWS))
    parser.add_argument("--rounds", type=positive, default=5, help="(default: 5)")
    parser.add_argument(
        "--threads", type=positive, help="for every side (default: what flopwatch would choose)"
    )
    options = parser.parse_args()
    threads = options.threads or default_threads(options.build)

    lines = []
    with tempfile.TemporaryDirectory() as scratch:
        setting = Setting(options.build, threads, Path(scratch))
        for row in chosen(list(ROWS), options.prefixes):
            print(row, file=sys.stderr, flush=True)
            if reason := obstacle(row, options.build):
                print(f"{row} is left out: {reason}", flush=True)
                continue
            contest = ROWS[row](setting)
            lines += judge(row, contest, measure(contest, setting, options.rounds))
    for group in MEANS:
        lines += mean_of(group, lines)

    print(
        f"\nMedians of {options.rounds} rounds on {threads} threads; a ratio is flopwatch / peer in a round."
    )
    print(LAYOUT.format("", OURS, "peer", "", "of roof", "ratio (range)", "target", "", "peer"))
    print(*lines, sep="\n")
    return 0 if all(line.met for line in lines) else 1


if __name__ == "__main__":
    sys.exit(main())
