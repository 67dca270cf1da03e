"""The baseline and the classical detectors, each scored by a small ONNX graph."""
