"""Renders a GLSL template in the sandbox, and traces rendered lines back to it."""

import re
import threading
import traceback
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

from gpurt._compiler import allowance
from gpurt._compiler.diagnostics import Piece, located
from gpurt._compiler.sandbox import Sandbox
from gpurt._compiler.sources import COMMENT, STRING, Source
from gpurt._core.errors import CompileError

MAX_TOKENS = 50_000

_FILENAME = "<gpurt template>"
_QUOTED = r""""(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?"""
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
    allowance.current.set(allowance.Allowance())
    chunks, size = [], 0
    for chunk in template.generate(variables):
        chunks.append(chunk)
        size += len(chunk)
        allowance.check_size(size)
    return "".join(chunks)


@lru_cache(maxsize=256)
def _compile(text: str, environment: Sandbox) -> tuple[jinja2.Template, frozenset[str]]:
    tree = environment.parse(_LEXEME.sub(_escape_if_inert, text))
    for node in tree.find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):
        raise jinja2.TemplateSyntaxError("templates share code with #include only", node.lineno)
    words = {node.name for node in tree.find_all(nodes.Name)}
    words |= {node.attr for node in tree.find_all(nodes.Getattr)}
    words |= {str(node.value) for node in tree.find_all(nodes.Const)}
    return environment.compile_tree(tree, _FILENAME), frozenset(words)


def _escape_if_inert(lexeme: re.Match[str]) -> str:
    return _TAG_START.sub(r"${'\g<0>'}", lexeme[0]) if lexeme["inert"] else lexeme[0]


def _as_glsl(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if callable(value) and not isinstance(value, jinja2.Undefined):
        raise TypeError("this is a function, not a value; call it with ()")
    return "" if value is None else value


def _environment(*extensions: type[Extension]) -> Sandbox:
    return Sandbox(
        variable_start_string="${",
        variable_end_string="}",
        comment_start_string="\0",  # No source holds one, so this turns comments off.
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_glsl,
        extensions=extensions,
    )


class _TokenLimit(Extension):
    """Turning tags into Python is slow, and comes before any allowance."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for count, token in enumerate(stream, 1):
            if count > MAX_TOKENS:
                message = f"a template's tags may hold at most {MAX_TOKENS:,} tokens; use a loop"
                raise jinja2.TemplateSyntaxError(message, token.lineno)
            yield token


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


_PLAIN = _environment(_TokenLimit)
_MARKING = _environment(_LineMarks)
