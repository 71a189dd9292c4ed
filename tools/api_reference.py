"""Writes docs/api.md from signatures and docstrings: python -m tools.api_reference"""

import dataclasses
import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import gpurt
from gpurt import fft, layouts, nn, quant
from gpurt.onnx import backend

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
# The modules whose names come under each heading.
_TOPICS = {
    gpurt: {
        "Devices, compiling and kernels": "hardware compiled kernel",
        "Tensors and images": "tensor image",
        "Dtypes and constants": "dtypes constants",
        "Making tensors": "creation ranges dlpack",
        "Views, shapes and copies": "manipulation orientation joining repeating diagonals padding",
        "Indexing": "gathering scattering advanced_indexing",
        "Elementwise": "arithmetic mathematics logic closeness geometry",
        "Reductions and scans": "statistics summaries missing_values quantiles cumulative",
        "Searching, sorting and sets": "searching sorting sets",
        "Products": "linear_algebra contraction",
    },
    nn: {
        "Activations": "_activations _thresholds _softmax _dropout",
        "Products and convolutions": "_linear _attention _convolution _patches _embedding",
        "Normalization": "_normalization _lengths",
        "Pooling": "_pooling",
        "Padding, resizing and sampling": "_padding _resizing _grids _shuffles",
    },
}
# Names that a reader would not look for under their module's heading.
_MOVED = {
    "cross": "Products",
    **dict.fromkeys(("eye", "identity"), "Making tensors"),
    **dict.fromkeys(("fmax", "fmin"), "Elementwise"),
}
# Where the rules of a package or a topic are, with examples.
_GUIDES = {
    "Devices, compiling and kernels": "tensors.md#devices tensors.md#compiling kernels.md",
    "Tensors and images": "tensors.md layouts.md#images",
    "Dtypes and constants": "tensors.md#numbers",
    "Making tensors": "tensors.md#to-and-from-the-host functions.md#ranges",
    "Indexing": "tensors.md#indexing",
    "Elementwise": "functions.md#elementwise-functions tensors.md#promotion accuracy.md",
    "Reductions and scans": "functions.md#reductions",
    "Searching, sorting and sets": "functions.md#scans-searching-sorting-and-sets",
    "Products": "functions.md#products",
    "Models and errors": "onnx.md tensors.md#errors",
    nn: "layers.md",
    quant: "quantization.md",
    layouts: "layouts.md",
    fft: "functions.md#fourier-transforms",
    backend: "onnx.md",
}
# Other functions make these, so their constructors are not public.
_GIVEN = (gpurt.Device, gpurt.Image, gpurt.Tensor, layouts.Layout, backend.BackendRep)
_INTRODUCTION = """# API reference

Every public name, with its signature and its docstring; `help()` adds the types. Names in one row
are the same object. Whatever starts with `_` may change, except for Python's operators and the
protocols of NumPy, DLPack, pickle and the array API standard.
`python -m tools.api_reference` writes this page from the code.
"""


def page() -> str:
    parts = [_INTRODUCTION]
    for package in (gpurt, nn, quant, layouts, fft, backend):
        parts += [f"## `{package.__name__}`\n\n{inspect.getdoc(package)}\n", *_guides(package)]
        for topic, names in _by_topic(package).items():
            parts += [f"### {topic}\n", *_guides(topic)] if topic else []
            parts += _tables(package, names)
    return "\n".join(parts)


def _guides(subject: object) -> Iterator[str]:
    if targets := _GUIDES.get(subject, "").split():
        titles = (target.split("#")[-1].removesuffix(".md").replace("-", " ") for target in targets)
        links = (f"[{title}]({target})" for title, target in zip(titles, targets, strict=True))
        yield f"Rules and examples: {', '.join(links)}.\n"


def _description(thing: Any) -> str:
    if not (text := inspect.getdoc(thing)):
        raise ValueError(f"{thing!r} is public, so it needs a docstring.")
    return " ".join(text.split())


def _by_topic(package: ModuleType) -> dict[str, list[str]]:
    public = getattr(package, "__all__", [name for name in dir(package) if name[0] != "_"])
    names = {name for name in public if not inspect.ismodule(getattr(package, name))}
    home, topics = "gpurt._api" if package is gpurt else package.__name__, {}
    for topic, modules in _TOPICS.get(package, {}).items():
        listed = (import_module(f"{home}.{module}").__all__ for module in modules.split())
        own = (names & set().union(*listed)) - _MOVED.keys()
        topics[topic] = sorted(own | {name for name in names if _MOVED.get(name) == topic})
    if rest := sorted(names.difference(*topics.values())):
        topics["Models and errors" if package is gpurt else ""] = rest
    return topics


def _tables(package: ModuleType, names: list[str]) -> Iterator[str]:
    yield _table(_rows(package, names))
    for name in names:
        thing = getattr(package, name)
        if inspect.isclass(thing) and (members := _members(thing)):
            yield _table(_rows(thing, members), heading=f"`{name}`")


def _members(cls: type) -> list[str]:
    own = (name for name in vars(cls) if name[0] != "_" or name == "__call__")
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return sorted({*own} - {field.name for field in fields})


def _rows(owner: Any, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    aliases = defaultdict(list)
    for name in names:
        aliases[id(inspect.getattr_static(owner, name))].append(name)
    values = []
    for spellings in aliases.values():
        thing = getattr(owner, spellings[0])
        if not (callable(thing) or isinstance(thing, property)):
            values += spellings
            continue
        if inspect.ismethod(thing) and not thing.__module__.startswith("gpurt"):
            yield _code(spellings), f"Inherited from `{thing.__module__}`."
            continue
        first, *others = sorted(spellings, key=lambda n: n != getattr(thing, "__name__", n))
        declared = vars(owner)[first] if inspect.isclass(owner) else None
        if isinstance(declared, staticmethod | classmethod):
            first = f"{owner.__name__}.{first}"
        is_method = inspect.isfunction(declared)
        spelled = _code([first + _parameters(thing, is_method), *others])
        yield spelled, _description(thing) + _bases(thing)
    if values:
        yield _code(values), "NumPy's own dtypes and constants."


def _parameters(thing: Any, is_method: bool) -> str:
    if isinstance(thing, property) or thing in _GIVEN or _is_error(thing):
        return ""
    parameters = [*inspect.signature(thing).parameters.values()]
    plain = [each.replace(annotation=each.empty) for each in parameters[is_method:]]
    return str(inspect.Signature(plain)).replace(repr(np.dtype("int8")), "int8")


def _is_error(thing: Any) -> bool:
    return inspect.isclass(thing) and issubclass(thing, gpurt.Error)


def _bases(thing: Any) -> str:
    """What catches an error, besides `gpurt.Error`."""
    if not _is_error(thing) or thing is gpurt.Error:
        return ""
    return f" Also a {_code(base.__name__ for base in thing.__bases__ if base is not gpurt.Error)}."


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _escaped(text: str) -> str:
    """Markdown would take a bar for the cell's end, and `<word>` for a tag."""
    return re.sub(r"\||<(?=\w)", r"\\\g<0>", text)


def _table(rows: Iterable[tuple[str, str]], heading: str = "Name") -> str:
    lines = (f"| {name} | {_escaped(text)} |" for name, text in rows)
    return "\n".join([f"| {heading} | Description |", "|---|---|", *lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
