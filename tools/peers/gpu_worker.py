"""PyTorch on a GPU, for gpu_check.py. Each line of input is a job, and is answered by one line, both in JSON."""

import functools
import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise

import torch

DEVICE = "cuda"  # PyTorch's name for AMD's devices too.
DTYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def median_seconds(step: Callable[[], object], samples: int, calls: int = 1) -> float:
    """By events. The host never waits in between, so the device idles only if the host cannot keep up."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(samples + 1)]
    step()
    events[0].record()
    for event in events[1:]:
        for _ in range(calls):
            step()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(end) for start, end in pairwise(events)) / 1e3 / calls


def warm_median_seconds(step: Callable[[], object], seconds: float) -> float:
    """Warms up for `seconds`, and then samples for as long."""
    estimate = median_seconds(step, 3)
    warm = time.monotonic() + seconds
    while time.monotonic() < warm:
        estimate = median_seconds(step, 3)
    calls = max(1, round(1e-3 / estimate))
    return median_seconds(step, max(5, round(seconds / estimate / calls)), calls)


def matmul(size: int, dtype: str, seconds: float, library: str) -> float:
    torch.backends.cuda.preferred_blas_library(library)
    torch.set_float32_matmul_precision("high" if dtype == "tf32" else "highest")
    a, b, c = (torch.empty(size, size, device=DEVICE, dtype=DTYPES[dtype]).uniform_(-1, 1) for _ in range(3))
    return warm_median_seconds(lambda: torch.mm(a, b, out=c), seconds)


def attention(batch: int, tokens: int, heads: int, kv_heads: int, head_size: int, capacity: int, seconds: float) -> float:
    """One token at the end of a full cache, or a whole prompt. A graph of 10 calls leaves out the launches' time."""
    q = torch.randn(batch, heads, tokens, head_size, device=DEVICE, dtype=torch.float16)
    k, v = (torch.randn(batch, kv_heads, capacity, head_size, device=DEVICE, dtype=torch.float16) for _ in range(2))

    def step() -> None:
        torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=tokens > 1, enable_gqa=True)

    median_seconds(step, 3)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(10):
            step()
    return warm_median_seconds(graph.replay, seconds) / 10


@functools.cache
def trainer(model: str, batch: int, learning_rate: float, compiled: bool) -> tuple[Callable[[], None], list[torch.Tensor]]:
    """A function that makes one step, and the list to which it adds the loss."""
    from torch_models import loss_of, make_batch, make_model

    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    network = make_model(model).to(DEVICE, memory_format=torch.channels_last)
    inputs, labels = make_batch(model, batch)
    inputs = inputs.to(DEVICE, torch.float16, memory_format=torch.channels_last)
    labels = labels.to(DEVICE)
    optimizer = torch.optim.SGD(network.parameters(), lr=learning_rate, fused=True)
    forward = torch.compile(network) if compiled else network
    losses = []

    # There is no GradScaler, which would only slow this side down.
    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.float16):
            loss = loss_of(forward(inputs), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())

    return step, losses


def train(model: str, batch: int, learning_rate: float, warmup: int, steps: int, compiled: bool) -> float:
    step, losses = trainer(model, batch, learning_rate, compiled)
    median_seconds(step, warmup)
    seconds = median_seconds(step, steps)
    if not torch.stack(losses).isfinite().all():
        raise FloatingPointError("PyTorch's loss is not finite")
    return seconds


def main() -> None:
    os.environ.setdefault("CUBLASLT_WORKSPACE_SIZE", "32768")  # In KiB, and as much as flopwatch gives it.
    if sys.argv[1:2] == ["--compile"]:  # Only fills torch.compile's cache, for this batch.
        importlib.import_module("torch._inductor.config").autotune_local_cache = False  # The GPU is busy.
        trainer("resnet50", int(sys.argv[2]), 0.01, True)[0]()
        return
    print(f"PyTorch {torch.__version__}, cuDNN or MIOpen {torch.backends.cudnn.version()}", file=sys.stderr)
    jobs = {job.__name__: job for job in (matmul, attention, train)}
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        arguments = json.loads(line)
        answer = jobs[arguments.pop("job")](**arguments)
        torch.cuda.empty_cache()  # flopwatch runs next, on the same device.
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
