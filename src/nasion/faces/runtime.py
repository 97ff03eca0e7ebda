"""Run an ONNX network on the CPU."""

import os

# It reads this as it is imported. Otherwise it stores a device ID, and queues events to send.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_network(model: bytes) -> onnxruntime.InferenceSession:
    """A session on one thread: the networks are small, and callers spread scans over cores."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Failures are raised; they need not be printed too.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
