"""Where the files that come with gpurt are: in the package, or else in its checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_IN_WHEEL = _PACKAGE / "_shipped"
_ROOT = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parent

MANIFEST = _ROOT / "variants.json"
SHADERS = _ROOT / "shaders"
PREBUILT = _IN_WHEEL / "prebuilt"
LIBRARIES = _IN_WHEEL / "lib"  # Only a platform wheel has it.
