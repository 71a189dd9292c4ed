"""Runs quantized TensorFlow Lite models. Importing its modules needs the `tflite` package."""
