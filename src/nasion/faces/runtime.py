"""Run an ONNX network on the CPU."""

import os

# Importing ONNX Runtime stores a device ID and opens a queue of events to send, before
# `disable_telemetry_events` can be called. Only this variable prevents that.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_network(model: bytes) -> onnxruntime.InferenceSession:
    """A session on one thread: the networks are small, and callers spread scans over cores."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Failures are raised; they need not be printed too.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
