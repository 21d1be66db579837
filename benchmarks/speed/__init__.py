"""Our speed beside PyTorch's and ONNX Runtime's. `python -m benchmarks.speed --help`"""
