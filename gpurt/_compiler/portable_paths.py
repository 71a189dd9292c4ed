"""Which relative paths name something inside their folder on every system."""

import re

# File systems allow 255, and a suffix may be still to come.
MAX_NAME_BYTES = 240
MAX_PATH_BYTES = 1024

_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"|?*\\\ud800-\udfff]')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)", re.IGNORECASE)


def path_fault(path: str) -> str | None:
    """Why `path` does not, as the end of a sentence about it."""
    if found := _FORBIDDEN.search(path):
        return f"holds {found[0]!a}, which not every system allows in a name"
    if len(path.encode()) > MAX_PATH_BYTES:
        return f"is over {MAX_PATH_BYTES} bytes"
    for part in path.split("/"):
        if not part.strip("."):
            return "is absolute, or has a part that is empty, '.' or '..'"
        if part.endswith((".", " ")):
            return "has a part that ends in a dot or a space, which Windows drops"
        if found := _DEVICE.match(part):
            return f"has the name {found[1]!r}, which Windows keeps for a device"
        if len(part.encode()) > MAX_NAME_BYTES:
            return f"has a name of over {MAX_NAME_BYTES} bytes"
    return None
