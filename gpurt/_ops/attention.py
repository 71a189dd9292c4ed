"""softmax(scale * q @ k.T + mask) @ v in one kernel. Operands are [..., head, row, column]."""

from collections.abc import Sequence
from math import inf, lcm, prod
from typing import Any, Literal, get_args

from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import float32
from gpurt._core.spec import Shape, Spec, ceil_div, dense
from gpurt._ops.attention_tiles import (
    WIDEST_SLICE,
    Problem,
    choose_tile,
    has_cooperative_tiles,
    scalar_loops,
)
from gpurt._ops.copying import copy_into, reshaped
from gpurt._ops.gemm import in_vectors
from gpurt._ops.plan import Op, Operand, Plan, type_macro
from gpurt._runtime.submissions import ELEMENT_WORK, MATRIX_SPEED_UP

# What a query gives whose softmax is undefined: zeros if it attends to nothing and otherwise NaN;
# always NaN; or always zeros.
Undefined = Literal["blind", "nan", "zero"]
_SHARE_FOR_SCORES = 32  # Stored scores take at most this part of the memory, a few times over.
# The sequences, and the depth plus columns, from which GEMMs beat the scalar kernel.
_LONG, _DEEP = 256, 128


def obstacle(caps: Capabilities, depth: int, masked: bool) -> str | None:
    """Why the kernel cannot run, if it cannot."""
    if masked and caps.max_bindings < 5:
        return f"a mask needs 5 storage buffers, and this device binds {caps.max_bindings}"
    if caps.max_loop_iterations and 2 * scalar_loops(depth) > caps.max_loop_iterations:
        return f"a head size of {depth} is past this device's limit on loops"
    return None


def suits(caps: Capabilities, q: Spec, k: Spec, v: Spec, masks: int, causal: bool = False) -> bool:
    """Whether the op can run, and is faster than storing the scores."""
    if masks > 1 or obstacle(caps, q.shape[-1], masks > 0):
        return False
    (queries, depth), (keys, columns) = q.shape[-2:], v.shape[-2:]
    score_bytes = 4 * prod(q.shape[:-1]) * k.shape[-2]
    if score_bytes > min(caps.max_binding_bytes, caps.memory_bytes // _SHARE_FOR_SCORES):
        return True
    if columns > 2 * WIDEST_SLICE:  # The kernels would work the scores out many times over.
        return False
    if has_cooperative_tiles(caps, Problem(1, 1, queries, keys, depth, columns, q.dtype)):
        return True
    products = (depth + columns) // (2 if causal else 1)
    return caps.kind != "discrete" or min(queries, keys) < _LONG or products < _DEEP


def _infer(q: Spec, _k: Spec, v: Spec, *_mask: Spec, **_options: object) -> Spec:
    """`q` has every batch and head. The others broadcast, and their heads divide those of `q`.

    The output's axes lie as those of `q` do, so that heads which were split from a matrix without
    a copy join again without one.
    """
    order = *q.permute(range(q.ndim - 1)).memory_order(), q.ndim - 1
    return dense((*q.shape[:-1], v.shape[-1]), q.dtype, order)


def _lower(plan: Plan, out: Operand, *operands: Operand, causal: bool, **options: Any) -> None:
    """`out` may have any strides."""
    *batch, heads, queries, columns = out.spec.shape
    q, k, v, *masks = (_one_batch_axis(plan, x, batch) for x in operands)
    shape = prod(batch), heads, queries, columns
    masks = [x.broadcast((*shape[:3], k.spec.shape[2])) for x in masks]
    merged = out.spec.reshape(shape)
    in_place = merged if merged and (merged.strides[-1] == 1 or columns == 1) else None
    y = out.view(in_place) if in_place else plan.temporary(dense(shape, out.spec.dtype))
    rows = [y, q, *masks]
    if queries == 1 and not causal:  # Heads that share keys are then the queries of one.
        shared = lcm(k.spec.shape[1], v.spec.shape[1])
        rows = [
            reshaped(plan, x, (shape[0], shared, heads // shared, x.spec.shape[3])) for x in rows
        ]
    _attend(plan, rows[0], rows[1], k, v, rows[2:], causal=causal, **options)
    if not in_place:
        copy_into(plan, out, y.view(dense(out.spec.shape, out.spec.dtype)))


def _attend(
    plan: Plan,
    out: Operand,
    q: Operand,
    k: Operand,
    v: Operand,
    masks: Sequence[Operand],
    *,
    scale: float,
    causal: bool,
    hidden: float = -inf,
    undefined: Undefined = "blind",
) -> None:
    """`hidden` takes the place of a score where a bool mask is false."""
    batches, heads, queries, columns = out.spec.shape
    keys, depth = k.spec.shape[-2:]
    sizes = batches, heads, queries, keys, depth, columns
    problem = Problem(*sizes, out.spec.dtype, causal, masked=bool(masks))
    tile = choose_tile(plan, problem)
    q, k, v = (_in_vectors(plan, x, 8 if tile.fragment else 4) for x in (q, k, v))
    rule = get_args(Undefined).index(undefined if keys else "blind")
    products = batches * heads * queries * keys * (depth + columns + ELEMENT_WORK)
    y, precision = out, type_macro(out.spec.dtype)
    if tile.splits > 1:
        y = plan.temporary(dense((tile.splits * batches, heads, queries, problem.pitch), float32))
    plan.dispatch(
        f"attention/{tile.kernel}.comp",
        ("MASK" if masks else None, "PARTIAL" if tile.splits > 1 else None, precision),
        (y, q, k, v, *masks),
        workgroups=tile.workgroups(problem),
        work=products // (MATRIX_SPEED_UP if tile.fragment else 1),
        constants={
            **tile.constants(plan.caps, problem),
            "CAUSAL": causal,
            "HIDDEN": hidden,
            "UNDEFINED": rule,
            "Y_ALIGNED": y.spec.has_vectors(4),
        },
        push={
            **dict(zip(problem._fields, sizes, strict=False)),
            "y_view": _view(y),
            "q_view": _view(q),
            "k_view": _view(k),
            "v_view": _view(v),
            "mask_view": _view(masks[0]) if masks else (0, 0, 0, 0),
            "mask_step": masks[0].spec.strides[-1] if masks else 0,
            "k_group": heads // k.spec.shape[1],
            "v_group": heads // v.spec.shape[1],
            "splits": tile.splits,
            "split_keys": tile.split_keys(problem),
            "scale": scale,
        },
    )
    if tile.splits > 1:
        _merge(plan, out, y, tile.splits, rule)


def _merge(plan: Plan, out: Operand, parts: Operand, splits: int, rule: int) -> None:
    batches, heads, queries, columns = out.spec.shape
    rows = batches * heads * queries
    plan.dispatch(
        "attention/merge.comp",
        (type_macro(out.spec.dtype),),
        (out, parts),
        workgroups=ceil_div(rows * ceil_div(columns, 4), plan.threads),
        constants={"Y_ALIGNED": out.spec.has_vectors(4), "UNDEFINED": rule},
        push={
            "y_view": _view(out),
            "splits": splits,
            "rows": rows,
            "heads": heads,
            "queries": queries,
            "columns": columns,
        },
    )


ATTENTION = Op("scaled_dot_product_attention", _infer, _lower)


def _one_batch_axis(plan: Plan, x: Operand, batch: list[int]) -> Operand:
    inner = (1, 1, 1, *x.spec.shape)[-3:]
    return reshaped(plan, x.broadcast((*batch, *inner)), (prod(batch), *inner))


def _in_vectors(plan: Plan, x: Operand, width: int) -> Operand:
    """A copy, if one is needed, leaves out the batches that only repeat the first."""
    batches, *inner = x.spec.shape
    distinct = x.spec._replace(shape=(batches if x.spec.strides[0] else 1, *inner))
    x = in_vectors(plan, x.view(distinct), width)
    return x.broadcast((batches, *x.spec.shape[1:]))


def _view(x: Operand) -> Shape:
    return *x.spec.strides[:3], x.spec.offset
