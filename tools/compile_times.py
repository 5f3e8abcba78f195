#!/usr/bin/env python3
"""Times how long users' files take to compile, each in turn with a small program on Eigen, which is the unit.

Exit status: 0 every target was met; 1 one was missed, or a build failed; 2 bad arguments.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
PROGRAMS_FOLDER = REPOSITORY / "tools" / "compile_times"


@dataclass(frozen=True)
class Target:
    units: float | None = None
    megabytes: float | None = None


# A name that ends with "_compiled" links flopwatch::compiled, and its time includes the link.
PROGRAMS = {
    "measure": Target(),
    "verify": Target(2),
    "microbenchmark": Target(6, 800),
    "benchmark": Target(6, 800),
    "sweep": Target(),
    "verify_compiled": Target(),
    "microbenchmark_compiled": Target(1.25),
    "benchmark_compiled": Target(1.25),
    "sweep_compiled": Target(),
}


@dataclass(frozen=True)
class Cost:
    seconds: float  # Of the CPU.
    megabytes: float


def cost_of(command: str, folder: Path) -> Cost:
    child = subprocess.Popen(shlex.split(command), cwd=folder)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


class Project:
    """A user's CMake project, with one checkout of flopwatch as a subdirectory."""

    def __init__(self, source: Path, folder: Path, with_library: bool) -> None:
        self.folder = folder
        options = [f"-DFLOPWATCH_SOURCE={source}", f"-DCMAKE_PREFIX_PATH={REPOSITORY / 'build' / 'deps'}"]
        configure = ["cmake", "-S", str(PROGRAMS_FOLDER), "-B", str(folder), "-G", "Unix Makefiles", *options]
        subprocess.run(configure, check=True, stdout=subprocess.DEVNULL)
        if with_library:
            build = ["cmake", "--build", str(folder), f"-j{os.cpu_count()}", "--target", "flopwatch_compiled"]
            subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
        self.commands: list[str] = [
            entry["command"] for entry in json.loads((folder / "compile_commands.json").read_text())
        ]

    def rebuild(self, name: str) -> Cost:
        compiling = cost_of(next(line for line in self.commands if f"CMakeFiles/{name}.dir/" in line), self.folder)
        if not name.endswith("_compiled"):
            return compiling
        linking = cost_of((self.folder / "CMakeFiles" / f"{name}.dir" / "link.txt").read_text(), self.folder)
        return Cost(compiling.seconds + linking.seconds, max(compiling.megabytes, linking.megabytes))


def report(name: str, project: Project, other: Project | None, rounds: int) -> bool:
    """Prints a line for one program, and returns whether it met its target."""
    ratios, against, costs = [], [], []
    unit = project.rebuild("unit").seconds
    for _ in range(rounds):
        costs.append(project.rebuild(name))
        if other and name != "microbenchmark" and not name.endswith("_compiled"):
            against.append(costs[-1].seconds / other.rebuild(name).seconds)
        before, unit = unit, project.rebuild("unit").seconds
        ratios.append(2 * costs[-1].seconds / (before + unit))
    units, megabytes, target = statistics.median(ratios), max(cost.megabytes for cost in costs), PROGRAMS[name]
    met = units <= (target.units or units) and megabytes <= (target.megabytes or megabytes)
    line = f"{name:<24} {units:5.2f} units ({min(ratios):.2f} to {max(ratios):.2f}), "
    line += f"{statistics.median(cost.seconds for cost in costs):.1f} s, {megabytes:.0f} MB"
    if against:
        line += f"; {statistics.median(against):.2f} of the other checkout's time"
    if target.units:
        line += f"; target {target.units:g} units{f' and {target.megabytes:g} MB' if target.megabytes else ''}"
        line += " met" if met else " missed"
    print(line, flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=f"any of {', '.join(PROGRAMS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=3, help="(default: %(default)s)")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="also time that checkout's headers, in turn")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(PROGRAMS):
        parser.error(f"there is no program {', '.join(sorted(unknown))}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    names = options.programs or list(PROGRAMS)
    work = REPOSITORY / "build" / "compile-times"
    try:
        project = Project(REPOSITORY, work / "own", any(name.endswith("_compiled") for name in names))
        other = Project(options.against.resolve(), work / "other", False) if options.against else None
        outcomes = [report(name, project, other, options.rounds) for name in names]
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"a build failed: {error}", file=sys.stderr)
        return 1
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
