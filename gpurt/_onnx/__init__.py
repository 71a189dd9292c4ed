"""Reads an ONNX model, and runs it through the tensor API. Importing it needs `onnx`."""
