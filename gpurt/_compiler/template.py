"""Renders a GLSL template in Jinja2's sandbox, and traces rendered lines back to it."""

import re
import threading
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, NamedTuple

import jinja2
from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from gpurt._compiler.diagnostics import Piece, located
from gpurt._compiler.sources import COMMENT, STRING, Source
from gpurt._compiler.text import MAX_TEXT_BYTES
from gpurt._core.errors import CompileError

MAX_STEPS = 1_000_000
MAX_INTEGER_BITS = 4096

_FILENAME = "<gpurt template>"
_QUOTED = r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'"""
_TAG = (
    r"\{%[-+]?\s*raw\s*[-+]?%\}(?s:.*?)(?:\{%[-+]?\s*endraw|\Z)"
    rf"|\{{%(?:{_QUOTED}|(?!%\}})(?s:.))*+"
    rf"|\$\{{(?:{_QUOTED}|[^{{}}]|\{{(?:{_QUOTED}|[^{{}}])*+\}})*+"
)
# Tags come first because `//` divides in Jinja2. An include's file name may hold a tag.
_LEXEME = re.compile(rf"{_TAG}|#[ \t]*include[ \t]*{STRING}|(?P<inert>{COMMENT}|{STRING})")
_TAG_START = re.compile(r"\$\{|\{%")
_MARK = re.compile("\0([0-9]+)\0")

# Variants of a template start together. Let one compile it while the others wait.
_compiling = threading.Lock()
_steps_left: ContextVar[int] = ContextVar("steps_left")


class Rendered(NamedTuple):
    text: str
    # The names and strings in the template's tags: what it may have read.
    words: frozenset[str]


def render(template: Source, variables: Mapping[str, object]) -> Rendered:
    try:
        with _compiling:
            compiled, words = _compile(template.text, _PLAIN)
        return Rendered(_run(compiled, variables), words)
    except jinja2.TemplateSyntaxError as error:
        raise CompileError(located(template, error.lineno, str(error.message))) from None
    except Exception as error:  # An expression can raise whatever Python can.
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f.lineno for f in reversed(frames) if f.filename == _FILENAME), None)
        raise CompileError(located(template, line, str(error) or type(error).__name__)) from None


def trace_lines(template: Source, variables: Mapping[str, object]) -> list[list[Piece]]:
    """For each rendered line, its pieces and the lines of the template that wrote them.

    This renders again with marks in the text. Filters can see the marks, so the result serves
    messages only, and is empty if they derail the template.
    """
    try:
        marked = _run(_compile(template.text, _MARKING)[0], variables)
    except Exception:
        return []
    lines, origin = [], 1
    for line in marked.split("\n"):
        parts = [str(origin), *_MARK.split(line)]
        lines.append([Piece(int(n), text) for n, text in zip(parts[::2], parts[1::2], strict=True)])
        origin = lines[-1][-1].line
    return lines


def _run(template: jinja2.Template, variables: Mapping[str, object]) -> str:
    _steps_left.set(MAX_STEPS)
    chunks, size = [], 0
    for chunk in template.generate(variables):
        chunks.append(chunk)
        size += len(chunk)
        _check_size(size)
    return "".join(chunks)


@lru_cache(maxsize=256)
def _compile(text: str, environment: jinja2.Environment) -> tuple[jinja2.Template, frozenset[str]]:
    tree = environment.parse(_LEXEME.sub(_escape_if_inert, text))
    for node in tree.find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):
        raise jinja2.TemplateSyntaxError("templates share code with #include only", node.lineno)
    words = {node.name for node in tree.find_all(nodes.Name)}
    words |= {node.attr for node in tree.find_all(nodes.Getattr)}
    words |= {str(node.value) for node in tree.find_all(nodes.Const)}
    for loop in list(tree.find_all(nodes.For)):
        loop.iter = nodes.Filter(loop.iter, "_metered", [], [], None, None, lineno=loop.lineno)
    tree.set_environment(environment)
    code = environment.compile(tree, filename=_FILENAME)
    compiled = jinja2.Template.from_code(environment, code, environment.make_globals(None))
    return compiled, frozenset(words)


def _escape_if_inert(lexeme: re.Match[str]) -> str:
    return _TAG_START.sub(r"${'\g<0>'}", lexeme[0]) if lexeme["inert"] else lexeme[0]


def _as_glsl(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if callable(value) and not isinstance(value, jinja2.Undefined):
        raise TypeError("this is a function, not a value; call it with ()")
    return "" if value is None else value


def _step() -> None:
    _steps_left.set(_steps_left.get() - 1)
    if _steps_left.get() < 0:
        raise SecurityError(f"a template may make at most {MAX_STEPS:,} iterations and calls")


@jinja2.pass_context  # Keeps Jinja2 from running it while it folds constants.
def _metered(_context: Context, items: Iterable[object]) -> Iterator[object]:
    for item in items:
        _step()
        yield item


def _check_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise SecurityError(f"a template may render at most {MAX_TEXT_BYTES >> 20} MiB")


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def __init__(self, *extensions: type[Extension]) -> None:
        super().__init__(
            variable_start_string="${",
            variable_end_string="}",
            comment_start_string="\0",  # No source holds one, so this turns comments off.
            keep_trailing_newline=True,
            undefined=jinja2.StrictUndefined,
            finalize=_as_glsl,
            extensions=extensions,
        )
        self.filters["_metered"] = _metered
        del self.filters["random"], self.globals["lipsum"]  # Builds are reproducible.

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _step()
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        match left, right:
            case int(), int():
                bits = left.bit_length()
                bits = (bits - 1) * right if operator == "**" else bits + right.bit_length()
                if bits > MAX_INTEGER_BITS:
                    raise SecurityError(f"an integer may have at most {MAX_INTEGER_BITS} bits")
            case (str() | list() | tuple() as items, int(times)) | (
                int(times),
                str() | list() | tuple() as items,
            ):
                _check_size(len(items) * times)
        return super().call_binop(context, operator, left, right)


class _LineMarks(Extension):
    """Writes the template's line number before each value and each line's first word."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == "variable_begin":
                yield Token(token.lineno, "data", f"\0{token.lineno}\0")
            if token.type == "data":
                lines = enumerate(token.value.split("\n"), token.lineno)
                marked = (re.sub(r"(?=\S)", f"\0{n}\0", line, count=1) for n, line in lines)
                token = token._replace(value="\n".join(marked))
            yield token


_PLAIN = _Sandbox()
_MARKING = _Sandbox(_LineMarks)
