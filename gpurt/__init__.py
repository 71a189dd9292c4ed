"""gpurt: GLSL templates, tensors and networks on any Vulkan GPU."""

__version__ = "0.1.0"
