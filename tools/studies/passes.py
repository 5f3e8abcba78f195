#!/usr/bin/env python3
"""Holds each op over elements, channels or rows against its memory roof. Run it on an idle machine.

Exit status: 0 every op reached the target; 1 one did not; 2 bad arguments.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
TARGET = 0.7
DTYPES = ["f32", "bf16"]
ELEMENTS = 3 * 2**24  # In 16 bits, 100 MB for each tensor.
OPS = [
    f"add count={ELEMENTS}",
    f"activate count={ELEMENTS} activation=relu",
    f"activate count={ELEMENTS} activation=gelu",
    f"activate-backward count={ELEMENTS} activation=gelu",
    f"dropout batch=32 width={ELEMENTS // 32} rate=0.1",
    f"bias-gradient rows={ELEMENTS // 384} channels=384",
    f"batch-norm rows={ELEMENTS // 96} channels=96 activation=relu",
    f"batch-norm rows={ELEMENTS // 96} channels=96 training activation=relu",
    f"batch-norm-backward rows={ELEMENTS // 96} channels=96 activation=relu",
    f"layer-norm rows={ELEMENTS // 1024} channels=1024",
    f"layer-norm-backward rows={ELEMENTS // 1024} channels=1024",
    f"softmax rows={ELEMENTS // 384} width=384",
    f"softmax rows={ELEMENTS // 384} width=384 backward",
]


def share_of_roof(command: Path, op: str) -> float | None:
    """Each op has a process of its own, so that its roof is probed within seconds of it."""
    line = [str(command), "op", op, "--max-time", "0.2", "--no-energy", "--no-counters", "--json", "-"]
    output = subprocess.run(line, check=True, capture_output=True, text=True).stdout
    roofline = json.loads(output)["results"][0]["roofline"]
    return float(roofline["fraction"]) if roofline else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3, help="(default: 3)")
    parser.add_argument("--command", type=Path, default=REPOSITORY / "build" / "release" / "bin" / "flopwatch")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    all_met = True
    for op in OPS:
        cells = []
        for dtype in DTYPES:
            taken = [share_of_roof(options.command, f"{op} dtype={dtype}") for _ in range(options.rounds)]
            shares = [share for share in taken if share is not None]
            met = bool(shares) and statistics.median(shares) >= TARGET
            figure = f"{statistics.median(shares):.0%}" if shares else "withheld"
            cells.append(f"{dtype} {figure:>4} {'met   ' if met else 'MISSED'}")
            all_met &= met
        print(f"{op:<64}", *cells, flush=True)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
