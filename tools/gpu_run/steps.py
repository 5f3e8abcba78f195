"""The steps of a run, in the order of what they teach."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from gpu_run.contests import Result, Row, hold, results_of
from gpu_run.devices import Gpu
from gpu_run.process import Step, StepFailed, end
from gpu_run.programs import Programs
from gpu_run.test_cases import TestCase, run_all

# The seconds that each step has. What one leaves unused goes to the next.
LIMITS = {
    "ops": 60,
    "resnet50": 150,
    "matmul": 60,
    "decoding": 40,
    "attention": 30,
    "timing": 45,
    "energy": 20,
    "memcheck": 35,
    "racecheck": 35,
    "tests": 60,
}
CUDA_ONLY = ("energy", "memcheck", "racecheck")
H100_DECODE_TARGET = 450


@dataclass(frozen=True)
class Sizes:
    network: str = "resnet50"
    batch: int = 256
    steps: int = 30
    matmuls: tuple[int, ...] = (4096, 8192)
    llama: str = "llama2-7b"
    tokens: int = 100
    heads: int = 32
    context: int = 4096
    seconds: float = 0.25  # PyTorch warms up for this long, and then samples for as long.
    rounds: int = 3  # The most, of each comparison.


@dataclass
class Findings:
    """What one step found, which stays in the report even if the step then fails."""

    faults: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    tests: dict[str, str] = field(default_factory=dict)
    comparisons: list[dict[str, object]] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)


@dataclass
class Checks:
    """Has a method for each step."""

    gpu: Gpu
    programs: Programs
    sizes: Sizes
    worker: Sequence[object]
    compiling: subprocess.Popen[str] | None = None

    def flopwatch(self, *arguments: object) -> list[object]:
        return [self.programs.command, *arguments]

    def run_tests(
        self, step: Step, found: Findings, wanted: Callable[[TestCase], bool], launcher: Sequence[object] = ()
    ) -> None:
        cases = filter(wanted, self.programs.test_cases)
        self.run_programs(step, found, {case.name: [*launcher, self.programs.tests, case.filter()] for case in cases})

    @staticmethod
    def run_programs(step: Step, found: Findings, commands: dict[str, Sequence[object]]) -> None:
        outcomes = run_all(step, commands)
        found.tests |= outcomes
        found.lines.append(f"{list(outcomes.values()).count('passed')} of {len(outcomes)} tests passed")
        if "passed" not in outcomes.values():
            found.faults.append("no test passed")
        found.faults += [f"{name}: {said}" for name, said in outcomes.items() if said not in ("passed", "skipped")]

    def compare(self, step: Step, found: Findings, arguments: Sequence[object], rows: Sequence[Row]) -> None:
        try:
            hold(step, self.flopwatch(*arguments), rows, self.worker, self.sizes.rounds)
        finally:
            found.comparisons += [row.record() for row in rows]
            found.lines += [row.line() for row in rows]
            found.faults += [f"{row.name} {row.outcome()}" for row in rows if row.outcome() not in ("met", "measured")]

    def training_job(self, compiled: bool) -> dict[str, object]:
        shape = {"model": self.sizes.network, "batch": self.sizes.batch, "steps": self.sizes.steps}
        return {"job": "train", "learning_rate": 0.01, "warmup": 10, "compiled": compiled} | shape

    def start_compiling(self, step: Step, stack: ExitStack) -> None:
        """Fills torch.compile's cache beside the first tests. It keeps no timing, since the GPU is busy."""
        self.compiling = stack.enter_context(step.start([*self.worker, "--compile", self.sizes.batch], {}))

    def ops(self, step: Step, found: Findings) -> None:
        self.run_tests(step, found, lambda case: step_of(case) == "ops")

    def resnet50(self, step: Step, found: Findings) -> None:
        if self.compiling:
            try:
                self.compiling.wait(step.seconds_left() / 2)
            except subprocess.TimeoutExpired:
                end(self.compiling)  # Nothing may run beside a timing.
        sizes = self.sizes
        jobs = {"eager": self.training_job(False), "compiled": self.training_job(True)}
        flags = f"--batch {sizes.batch} --steps {sizes.steps} --learning-rate 0.01"
        row = Row(f"{sizes.network} training, f16, batch {sizes.batch}", "images/s", sizes.batch, 2, jobs)
        self.compare(step, found, ["train", sizes.network, "--dtype", "f16", "--profile", *flags.split()], [row])

    def matmul(self, step: Step, found: Findings) -> None:
        def row(size: int, dtype: str) -> Row:
            job = {"job": "matmul", "size": size, "dtype": dtype, "seconds": self.sizes.seconds}
            jobs = {library: job | {"library": library.lower()} for library in ("cuBLAS", "cuBLASLt")}
            return Row(f"matmul {size} {dtype}", "TFLOP/s", 2 * size**3 / 1e12, 0.98, jobs)

        shapes = [f"{size}x{size}x{size}" for size in self.sizes.matmuls]
        flags = ["--dtype", ",".join(self.gpu.dtypes), "--max-time", 4 * self.sizes.seconds]
        rows = [row(size, dtype) for dtype in self.gpu.dtypes for size in self.sizes.matmuls]
        self.compare(step, found, ["matmul", *shapes, *flags], rows)

    def decoding(self, step: Step, found: Findings) -> None:
        tokens = self.sizes.tokens
        flags = f"--quantize int4 --dtype f16 --prompt-tokens {tokens} --output-tokens {tokens} --profile --no-energy"
        model = [self.sizes.llama] + (["--random-weights"] if os.path.isdir(self.sizes.llama) else [])
        result = self.one_result(step, found, ["generate", *model, *flags.split()])
        rate, share = result["decode_tokens_per_second"], result["generation"].get("bandwidth_share")
        found.lines.append(
            f"{result['id']}: decode {rate:.1f} tokens/s"
            + (f" at {share:.0%} of memory bandwidth" if share else "")
            + f", prefill {result['prefill_tokens_per_second']:.0f} tokens/s"
        )
        if result["fallback"]:
            found.faults.append("it fell back")
        if "H100" in self.gpu.name and rate < H100_DECODE_TARGET:
            found.faults.append(f"it missed {H100_DECODE_TARGET} tokens/s")

    def attention(self, step: Step, found: Findings) -> None:
        heads, context = self.sizes.heads, self.sizes.context
        texts, rows = [], []
        for batch, tokens in ((1, context), (1, 1), (16, 1)):
            shape = {"batch": batch, "tokens": tokens, "heads": heads, "kv_heads": heads // 4, "head_size": 128}
            shape["capacity"] = context
            texts.append(" ".join(["causal-attention", *(f"{name}={value}" for name, value in shape.items())]))
            job = {"job": "attention", "seconds": self.sizes.seconds} | shape
            rows.append(Row(f"attention, {batch} x {tokens} of {context} tokens", "calls/s", 1, None, {"SDPA": job}))
        self.compare(step, found, ["op", *texts, "--dtype", "f16", "--max-time", 2 * self.sizes.seconds], rows)

    def timing(self, step: Step, found: Findings) -> None:
        """A roof that a kernel passes, or that is far from the peak by the device's attributes, is a broken probe."""
        shape = "x".join(3 * [str(self.sizes.matmuls[0])])
        flags = ["--dtype", ",".join(self.gpu.dtypes), "--max-time", 2 * self.sizes.seconds]
        found.results += results_of(step, self.flopwatch("matmul", shape, *flags))
        for result in found.results:
            roofline = result["roofline"] or {}
            if result["status"] != "ok" or (not roofline and result["dtype"] == "f32"):
                found.faults.append(f"{result['id']} has no roofline")
            if roofline.get("fraction", 0) > 1.05:
                found.faults.append(f"{result['id']} is at {roofline['fraction']:.0%} of its roof")
            for rate in ("flops_per_second", "bytes_per_second"):
                if (peak := roofline.get(f"peak_{rate}")) and not roofline["in_cache"]:
                    line = f"{result['dtype']}: the roof of {rate} is {roofline[rate] / peak:.0%} of the peak"
                    (found.lines if 0.5 <= roofline[rate] / peak <= 1.1 else found.faults).append(line)
        self.run_tests(step, found, lambda case: step_of(case) == "timing")

    def energy(self, step: Step, found: Findings) -> None:
        shape = "x".join(3 * [str(self.sizes.matmuls[-1])])
        load = ["matmul", shape, "--dtype", "f16", "--max-time", 4 * self.sizes.seconds, "--no-roofline"]
        meter = ["nvidia-smi", "-i", self.gpu.pci_address, "--query-gpu=power.draw", "--format=csv,noheader,nounits"]
        readings = []
        for flags in (["--energy"], ["--power-command", shlex.join(meter)]):
            result = self.one_result(step, found, [*load, *flags])
            if not result["energy"]:
                raise StepFailed(f"there is no energy: {result.get('energy_reason')}")
            readings.append(result["energy"])
        watts, idle, cap = (readings[0].get(name) for name in ("watts", "idle_watts", "power_cap_watts"))
        found.lines.append(f"NVML {watts:.0f} W, nvidia-smi {readings[1]['watts']:.0f} W, idle {idle} W, cap {cap} W")
        if abs(watts / readings[1]["watts"] - 1) > 0.1:
            found.faults.append("NVML and nvidia-smi differ by more than 10%")
        if idle is None or idle >= watts:
            found.faults.append("the idle power is missing, or not below that under load")
        if cap is None or watts > 1.1 * cap:
            found.faults.append("the cap is missing, or the power is far above it")

    def memcheck(self, step: Step, found: Findings) -> None:
        # flopwatch checks every call itself, and some tests make one fail.
        self.sanitize(step, found, "--tool", "memcheck", "--report-api-errors", "no")

    def racecheck(self, step: Step, found: Findings) -> None:
        self.sanitize(step, found, "--tool", "racecheck")

    def tests(self, step: Step, found: Findings) -> None:
        self.run_tests(step, found, lambda case: step_of(case) == "tests")
        if self.programs.standalone:
            self.run_programs(step, found, {program.name: [program] for program in self.programs.standalone})

    def sanitize(self, step: Step, found: Findings, *options: str) -> None:
        folders = [os.environ.get("PATH", ""), os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"]
        program = shutil.which("compute-sanitizer", path=os.pathsep.join(folders))
        if not program:
            raise StepFailed("there is no compute-sanitizer on PATH or in CUDA_HOME")
        launcher = [program, "--error-exitcode", 99, "--kernel-name", "kns=flopwatch", *options]
        self.run_tests(step, found, lambda case: "[sanitizer]" in case.tags, launcher)

    def one_result(self, step: Step, found: Findings, arguments: Sequence[object]) -> Result:
        result = results_of(step, self.flopwatch(*arguments))[0]
        found.results.append(result)
        if result["status"] != "ok":
            raise StepFailed(f"{result['id']} was not measured: {result['reason']}")
        return result


def step_of(case: TestCase) -> str:
    if case.file == "gpu/hardware_test.cpp":
        return "timing"
    return "ops" if case.file.startswith(("backends/", "gpu/")) else "tests"
