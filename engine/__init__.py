"""Evaluates anomaly detectors down the ECoLAD compute ladder and selects among them."""

import os

# ONNX Runtime reads this as it is imported, and every import of it passes through this package.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
