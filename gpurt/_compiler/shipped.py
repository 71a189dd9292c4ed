"""Where gpurt's own manifest and templates are: in the package, or else in its checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_ROOT = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent

MANIFEST = _ROOT / "variants.json"
SHADERS = _ROOT / "shaders"
