"""The default driver, which calls Vulkan directly."""
