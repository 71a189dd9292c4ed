"""Jinja2's sandbox keeps a template from Python. This one also makes it pay for what it does."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from gpurt._compiler import growth
from gpurt._compiler.allowance import check_bits, check_size, checked_size, current

# Builds are reproducible, and GLSL has no use for the rest, whose costs are hard to foresee.
_ABSENT_FILTERS = "random", "pprint", "striptags", "tojson", "urlize", "wordwrap", "xmlattr"
_ABSENT_METHODS = "encode", "expandtabs", "format_map", "fromkeys", "to_bytes", "translate"
_KEEP_OUTPUT = nodes.Macro, nodes.CallBlock, nodes.FilterBlock, nodes.AssignBlock, nodes.Block
_JINJAS_OWN = "_loop_vars", "_block_vars"  # Arguments that it adds to a call.


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self, **options: Any) -> None:
        super().__init__(optimized=False, **options)
        self.filters = {
            name: _paying(name, function)
            for name, function in self.filters.items()
            if name not in _ABSENT_FILTERS
        } | {"_paid": _paid, "_counted": _counted}
        self.tests = {name: _paying(name, function) for name, function in self.tests.items()}
        self.globals["namespace"] = _Namespace
        del self.globals["lipsum"]

    def compile_tree(self, tree: nodes.Template, filename: str) -> jinja2.Template:
        code = self.compile(_Meters().visit(tree).set_environment(self), filename=filename)
        return jinja2.Template.from_code(self, code, self.make_globals(None))

    def getitem(self, obj: Any, argument: Any) -> Any:
        current.get().check_time()  # Filters such as `sort` come here for each item's attribute.
        return super().getitem(obj, argument)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        is_absent = attr in _ABSENT_METHODS and not isinstance(obj, Namespace)
        return not is_absent and super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if super().wrap_str_format(value) is None or value.__name__ != "format":
            return None
        return lambda *args, **kwargs: _Formatter(self).vformat(value.__self__, args, kwargs)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        current.get().step()
        named = {name: value for name, value in kwargs.items() if name not in _JINJAS_OWN}
        checked_size([*args, *named.values()])  # A macro can see them as one value.
        text = getattr(function, "__self__", None)
        if isinstance(text, str) and (rule := growth.OF_STRING_METHODS.get(function.__name__)):
            check_size(rule(text, *args, **named))
        return current.get().pay_for(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        match operator, left, right:
            case "**", int(), int():
                check_bits((left.bit_length() - 1) * right)
            case "%", str(), _:
                check_size(growth.of_percent(left, right))
            case "*", str() | list() | tuple(), int():
                check_size(checked_size(left) * right)
            case "*", int(), str() | list() | tuple():
                check_size(left * checked_size(right))
        return current.get().pay_for(super().call_binop(context, operator, left, right))


class _Meters(NodeTransformer):
    """Puts in filters where the sandbox has no hook."""

    def generic_visit(self, node: nodes.Node, *_: Any, is_kept: bool = False, **__: Any) -> Any:
        """Output that `is_kept` piles up out of sight of whoever counts the rendered text."""
        is_kept |= isinstance(node, _KEEP_OUTPUT) or getattr(node, "recursive", False)
        super().generic_visit(node, is_kept=is_kept)
        if isinstance(node, nodes.For):
            node.iter = _through("_counted", node.iter)
        if isinstance(node, nodes.Concat) or (is_kept and isinstance(node, nodes.Output)):
            node.nodes = [_through("_paid", part) for part in node.nodes]
        match node:
            case (
                nodes.List()
                | nodes.Tuple(ctx="load")
                | nodes.Dict()
                | nodes.Concat()
                | nodes.Getitem(arg=nodes.Slice())
                | nodes.Compare()
            ):
                return _through("_paid", node)
        return node


class _Formatter(SandboxedFormatter):
    def format_field(self, value: Any, format_spec: str) -> Any:
        check_size(growth.of_format_spec(format_spec))
        return current.get().pay_for(super().format_field(value, format_spec))


class _Namespace(Namespace):
    def __repr__(self) -> str:
        return "<namespace>"  # It changes, so what holds it could outgrow its checked size.


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


# Jinja2 never runs a filter that takes the context while it compiles a template.
@jinja2.pass_context
def _paid(_context: Context, value: object) -> object:
    return current.get().pay_for(value)


@jinja2.pass_context
def _counted(_context: Context, items: Iterable[object]) -> Iterator[object]:
    allowance = current.get()
    for item in items:
        allowance.step()
        yield item


def _paying(name: str, function: Any) -> Any:
    rule = growth.OF_FILTERS_AND_TESTS.get(name)

    @jinja2.pass_context
    def paying(context: Context, /, *args: Any, **kwargs: Any) -> Any:
        if rule:
            check_size(rule(*args, **kwargs))
        result, allowance = context.call(function, *args, **kwargs), current.get()
        if isinstance(result, Iterator):
            result = [allowance.pay_for(item) for item in _counted(context, result)]
        return allowance.pay_for(result)

    return paying
