"""From manifests and GLSL templates to SPIR-V. Needs no GPU and no Vulkan loader."""
