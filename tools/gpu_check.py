#!/usr/bin/env python3
"""Tests flopwatch on this machine's GPU, compares it with PyTorch there, and writes a report.

Exit status: 0 every step passed; 1 a step failed or a target was missed; 2 bad arguments; 3 there is no GPU.
"""

import argparse
import dataclasses
import shlex
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from gpu_run import programs
from gpu_run.contests import WORKER
from gpu_run.devices import EMULATOR, find_gpu
from gpu_run.process import Step, StepFailed
from gpu_run.report import Report
from gpu_run.steps import CUDA_ONLY, LIMITS, Checks, Findings, Sizes

ALL_SECONDS = sum(LIMITS.values())
MOST_PACKED_BYTES = 60_000_000
TINY_LLAMA = programs.REPOSITORY / "tests" / "rehearsal" / "llama"
REHEARSAL = Sizes("mlp", 2, 1, (32, 64), f"{TINY_LLAMA}", tokens=2, heads=4, context=16, seconds=0.01)


def run_steps(checks: Checks, report: Report, names: list[str], seconds: float | None) -> None:
    """Goes on after a failure, and writes the report after each step, in case the run is cut short."""
    scale = seconds / sum(LIMITS[name] for name in names) if seconds and names else 1
    deadline = time.monotonic()
    environment = checks.programs.environment(checks.gpu.backend)
    with ExitStack() as stack:
        log = stack.enter_context(report.file.with_suffix(".log").open("a", errors="replace"))
        for name in names:
            start, found = time.monotonic(), Findings()
            deadline += scale * LIMITS[name]
            step = Step(deadline, log, environment)
            try:
                if name == "ops" and "resnet50" in names:
                    checks.start_compiling(step, stack)
                getattr(checks, name)(step, found)
            except (StepFailed, OSError, ValueError, LookupError, TypeError) as error:
                found.faults.append(str(error) if isinstance(error, StepFailed) else repr(error))
            report.add(name, time.monotonic() - start, found)
            print(report.step_text(name), flush=True)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP", help=f"any of {', '.join(LIMITS)} (default: all)")
    add("--pack", metavar="ARCHITECTURE", help="only build for sm_90, gfx942 or the like, into the --packed folder")
    add("--packed", metavar="DIR", type=Path, nargs="?", const=programs.PACKED, help="(default: build/packed)")
    add("--built", metavar="DIR", type=Path, help="run the programs of this build folder as they are")
    add("--backend", choices=("cuda", "hip", "emulator"), help="(default: the one that has a device)")
    add("--batch", type=int, help=f"for ResNet-50 (default: {Sizes.batch})")
    add("--rounds", type=int, default=Sizes.rounds, help="the most of each comparison (default: %(default)s)")
    add("--seconds", type=int, help=f"for the chosen steps together (default: their limits, {ALL_SECONDS} for all)")
    add("--resume", action="store_true", help="keep the report in --out, and leave out the steps that passed")
    add("--worker", metavar="COMMAND", help="runs in place of this Python with tools/peers/gpu_worker.py")
    add("--out", type=Path, default=programs.REPOSITORY / "build", help="the report's folder (default: build)")
    return parser


def pack(architecture: str, folder: Path) -> None:
    backend = "cuda" if architecture.startswith("sm_") else "hip"
    size = programs.pack(programs.build(backend, architecture), backend, architecture, folder)
    if size > MOST_PACKED_BYTES:
        raise programs.BuildFailed(
            f"{folder} holds {size / 1e6:.0f} MB, and the limit is {MOST_PACKED_BYTES / 1e6:.0f}"
        )
    print(f"{folder} holds {size / 1e6:.0f} MB. Take it along with tools/, and pass --packed.")


def check(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    gpu = find_gpu(options.backend)
    if not gpu:
        vendors = {"cuda": "NVIDIA", "hip": "AMD", None: "NVIDIA or AMD"}[options.backend]
        print(f"There is no {vendors} GPU here, or no driver for it, so nothing was checked.", file=sys.stderr)
        return 3
    known = [name for name in LIMITS if gpu.backend != "hip" or name not in CUDA_ONLY]
    if set(options.steps) - set(known):
        parser.error(f"{', '.join(CUDA_ONLY)} are steps for CUDA only")
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        report = Report(options.out, gpu, options.resume)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if options.packed:
        found = programs.unpack(options.packed.resolve(), gpu.backend, gpu.architecture)
    elif options.built:
        found = programs.built(options.built.resolve(), gpu.backend)
    else:
        found = programs.build(gpu.backend, gpu.architecture)
    sizes = REHEARSAL if gpu == EMULATOR else Sizes()
    sizes = dataclasses.replace(sizes, batch=options.batch or sizes.batch, rounds=options.rounds)
    checks = Checks(gpu, found, sizes, shlex.split(options.worker) if options.worker else WORKER)
    chosen = [name for name in known if name in (options.steps or known)]
    print(f"{gpu.name} ({gpu.backend})", flush=True)
    run_steps(checks, report, [name for name in chosen if not report.has_passed(name)], options.seconds)
    print(f"The report is {report.file}, with a .txt and a .log beside it.")
    return 0 if all(map(report.has_passed, chosen)) else 1


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    if unknown := set(options.steps) - set(LIMITS):
        parser.error(f"there is no step {', '.join(sorted(unknown))}")
    if any(value is not None and value < 1 for value in (options.batch, options.rounds, options.seconds)):
        parser.error("--batch, --rounds and --seconds must be at least 1")
    if options.pack and not options.pack.startswith(("sm_", "gfx")):
        parser.error(f"--pack takes an architecture such as sm_90 or gfx942, and not '{options.pack}'")
    # The children are in process groups of their own, and are ended only if this process unwinds.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if not options.pack:
            return check(parser, options)
        pack(options.pack, options.packed or programs.PACKED)
    except programs.BuildFailed as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
