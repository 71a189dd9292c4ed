"""Devices, memory, pipelines and the stream of commands."""
