"""One measurement of one peer, for speed.py. It prints the median seconds of a step."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

# Each job imports its own framework, so that no other's threads or memory are in the process.


def median_seconds(step: Callable[[], object], options: argparse.Namespace) -> float:
    seconds = []
    for _ in range(options.warmup + options.steps):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[options.warmup :])


def train_pytorch(options: argparse.Namespace) -> None:
    import torch
    from torch_models import loss_of, make_batch, make_model, output_of

    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    model = make_model(options.model).to(memory_format=torch.channels_last)
    inputs, labels = make_batch(options.model, options.batch)
    if inputs.dim() == 4:
        inputs = inputs.contiguous(memory_format=torch.channels_last)
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[options.optimizer]
    optimizer = kind(model.train().parameters(), lr=options.learning_rate, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=options.dtype == "bf16"):
            loss = loss_of(output_of(model, inputs), labels)
        loss.backward()
        optimizer.step()
        if not loss.isfinite():
            raise FloatingPointError("PyTorch's loss is not finite")

    print(median_seconds(step, options))


def export_onnx(options: argparse.Namespace) -> None:
    import warnings

    import torch
    from torch_models import calibrate, make_batch, make_model

    torch.manual_seed(0)
    model = make_model(options.model)
    calibrate(model, make_batch(options.model, 4)[0])
    inputs, _ = make_batch(options.model, options.batch)
    warnings.simplefilter("ignore", DeprecationWarning)  # The newer exporter needs one more package.
    torch.onnx.export(model.eval(), (inputs,), options.onnx, dynamo=False)


def infer_onnxruntime(options: argparse.Namespace) -> None:
    import numpy as np
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    settings.intra_op_num_threads = options.threads
    settings.add_session_config_entry("session.set_denormal_as_zero", "1")
    runtime = onnxruntime.InferenceSession(options.onnx, settings, providers=["CPUExecutionProvider"])
    [described] = runtime.get_inputs()
    inputs = {described.name: np.random.default_rng(0).standard_normal(described.shape, dtype=np.float32)}
    if not np.isfinite(runtime.run(None, inputs)[0]).all():
        raise FloatingPointError("ONNX Runtime's output is not finite")
    print(median_seconds(lambda: runtime.run(None, inputs), options))


def infer_openvino(options: argparse.Namespace) -> None:
    import numpy as np
    import openvino

    # Without the hint, it takes bf16 wherever the processor has it.
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": options.threads,
        "ENABLE_HYPER_THREADING": True,
        "INFERENCE_PRECISION_HINT": options.dtype,
    }
    model = openvino.Core().compile_model(options.onnx, "CPU", settings)
    if (taken := model.get_property("INFERENCE_PRECISION_HINT").get_type_name()) != options.dtype:
        raise RuntimeError(f"OpenVINO computes in {taken} on this processor, and not in {options.dtype}")
    if (threads := model.get_property("INFERENCE_NUM_THREADS")) != options.threads:
        raise RuntimeError(f"OpenVINO takes {threads} of the {options.threads} threads")
    request = model.create_infer_request()
    inputs = request.get_input_tensor().data
    random = np.random.default_rng(0)
    is_image = inputs.dtype.kind == "f"
    inputs[...] = random.standard_normal(inputs.shape) if is_image else random.integers(1, 30000, inputs.shape)
    seconds = median_seconds(partial(request.infer, share_outputs=True), options)
    if not np.isfinite(request.get_output_tensor().data).all():
        raise FloatingPointError("OpenVINO's output is not finite")
    print(seconds)


def main() -> None:
    jobs = {job.__name__: job for job in (train_pytorch, export_onnx, infer_onnxruntime, infer_openvino)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("model")
    parser.add_argument("--onnx", type=Path, help="the exported model")
    parser.add_argument("--dtype", choices=("f32", "bf16"), default="f32")
    parser.add_argument("--optimizer", choices=("sgd", "adam"), default="sgd")
    parser.add_argument("--learning-rate", type=float, default=0.001)
    for count in ("--batch", "--threads", "--warmup", "--steps"):
        parser.add_argument(count, type=int, default=1)
    options = parser.parse_args()
    jobs[options.job](options)


if __name__ == "__main__":
    main()
