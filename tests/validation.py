"""Switches on Khronos's validation layers, with synchronization validation."""

LAYER = "VK_LAYER_KHRONOS_validation"


def environment(log):
    return {
        "VK_INSTANCE_LAYERS": LAYER,
        "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
        # Without this, synchronization validation ignores what shaders read and write.
        "VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "true",
        "VK_KHRONOS_VALIDATION_REPORT_FLAGS": "error,warn",
        "VK_KHRONOS_VALIDATION_ENABLE_MESSAGE_LIMIT": "false",
        "VK_KHRONOS_VALIDATION_DEBUG_ACTION": "VK_DBG_LAYER_ACTION_LOG_MSG",
        "VK_KHRONOS_VALIDATION_LOG_FILENAME": str(log),
    }


def is_installed():
    from gpurt._drivers.loader import load_vulkan

    layers = load_vulkan().vkEnumerateInstanceLayerProperties()
    return any(layer.layerName == LAYER for layer in layers)
