"""Rehearses tools/gpu_check.py on the emulator, from packed programs: gpu_check_test.py BUILD_FOLDER."""

import dataclasses
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(REPOSITORY / "tools"))

from gpu_run import process, programs, steps  # noqa: E402

BUILD = Path(sys.argv.pop(1))
QUICK_CASES = (
    "an id outside the table gives NaN, and reads nothing",
    "each library of the build has a right kernel for plain work",
    "a divisor agrees with division",
)
SANITIZER = '#!/bin/sh\nwhile [ "${1##*/}" != flopwatch_tests ]; do shift; done\nexec "$@"\n'


def peer(seconds):
    """The command of a stand-in for PyTorch, whose every job takes that long."""
    return shlex.join([sys.executable, "-c", f"import sys\nfor _ in sys.stdin: print({seconds}, flush=True)"])


class Rehearsal(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)
        cls.built = programs.built(BUILD, "emulator")
        few = [case for case in cls.built.test_cases if case.name in QUICK_CASES]
        few.append(next(case for case in cls.built.test_cases if case.file == "run/epochs_test.cpp"))
        programs.pack(dataclasses.replace(cls.built, test_cases=few), "emulator", "emulator", cls.folder / "packed")
        (cls.folder / "compute-sanitizer").write_text(SANITIZER)
        (cls.folder / "compute-sanitizer").chmod(0o755)

    def check(self, *arguments):
        """Returns the exit status, and the report's steps by name."""
        out = self.folder / self.id()
        line = [REPOSITORY / "tools" / "gpu_check.py", "--backend", "emulator", "--packed", self.folder / "packed"]
        path = os.pathsep.join([str(self.folder), os.environ["PATH"]])
        ended = subprocess.run(
            [sys.executable, *line, "--out", out, "--rounds", "1", *arguments], env=os.environ | {"PATH": path}
        )
        report = json.loads((out / "gpu_check.json").read_text())
        return ended.returncode, {step["name"]: step for step in report["steps"]}

    def test_every_step_runs_and_a_failure_stops_none(self):
        status, report = self.check("--worker", peer(1000))
        self.assertEqual(list(report), list(steps.LIMITS))
        # The emulator has neither a sensor nor the memory for a roof's probe.
        self.assertEqual([name for name in report if report[name]["status"] != "passed"], ["timing", "energy"])
        self.assertEqual(status, 1)
        self.assertEqual(report["racecheck"]["tests"], {QUICK_CASES[0]: "passed"})
        for row in report["matmul"]["comparisons"]:
            _, size, dtype = row["name"].split()
            self.assertRegex(row["result"]["id"], f"x{size}/{dtype}/")

    def test_a_run_resumes_with_the_steps_that_did_not_pass(self):
        status, first = self.check("matmul", "decoding", "--worker", peer(1e-9))
        self.assertEqual((status, first["decoding"]["status"]), (1, "passed"))
        self.assertIn("matmul 32 f32 missed", first["matmul"]["faults"])
        status, second = self.check("matmul", "decoding", "--resume", "--worker", peer(1000))
        self.assertEqual((status, second["decoding"]), (0, first["decoding"]))

    def test_our_figures_are_kept_when_the_peer_fails(self):
        status, report = self.check("resnet50", "--worker", "false")
        [row] = report["resnet50"]["comparisons"]
        self.assertEqual((status, row["outcome"], len(row["flopwatch"])), (1, "not compared", 1))

    def test_the_packed_programs_need_only_the_c_library_from_outside(self):
        packed = programs.unpack(self.folder / "packed", "emulator", "")
        for program in (packed.command, packed.tests):
            linked = subprocess.check_output(["ldd", program], env=os.environ | packed.environment(""), text=True)
            outside = re.findall(rf"(\S+)\.so\S* => (?!{re.escape(str(self.folder))})", linked)
            self.assertLessEqual(set(outside), {"libc", "libm", "libdl", "librt", "libpthread"})

    def test_four_failures_are_no_skip_and_no_test_is_no_pass(self):
        with tempfile.TemporaryFile("w+") as log:
            step, found = process.Step(time.monotonic() + 60, log, {}), steps.Findings()
            steps.Checks.run_programs(step, found, {"four": ["sh", "-c", "echo 4 failed; exit 4"]})
            steps.Checks.run_programs(step, found, {})
        self.assertEqual(found.faults, ["no test passed", "four: sh ended with status 4", "no test passed"])

    def test_the_limits_fit_nine_minutes(self):
        self.assertLess(sum(steps.LIMITS.values()), 540)

    def test_no_test_case_of_a_file_with_backends_is_left_out(self):
        for file in {case.file for case in self.built.test_cases}:
            found = sum(case.file == file for case in self.built.test_cases)
            self.assertEqual(found, len(re.findall("TEST_CASE", (REPOSITORY / "tests" / file).read_text())), file)

    def test_programs_for_another_gpu_are_refused(self):
        with self.assertRaisesRegex(programs.BuildFailed, "this GPU is sm_90"):
            programs.unpack(self.folder / "packed", "cuda", "sm_90")


if __name__ == "__main__":
    unittest.main()
