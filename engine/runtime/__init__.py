"""What is exported with a model, and so needs only NumPy and ONNX Runtime."""
