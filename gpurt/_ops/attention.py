"""softmax(scale * q @ k.T + mask) @ v in one kernel. Operands are [..., head, row, column]."""

from math import prod

from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import float32
from gpurt._core.spec import Shape, Spec, ceil_div, dense, round_up
from gpurt._ops.copying import reshaped
from gpurt._ops.gemm import in_vectors
from gpurt._ops.matrices import split_sums
from gpurt._ops.plan import Op, Operand, Plan, type_macro

# As in the shader.
_ACROSS, _KEYS, _SLICE = 8, 32, 16
_MOST_QUADS_EACH = 4
# Wider values are taken in slices of this many columns, and each works the scores out again.
WIDEST_SLICE = 4 * _ACROSS * _MOST_QUADS_EACH


def obstacle(caps: Capabilities, depth: int, masked: bool) -> str | None:
    """Why the kernel cannot run, if it cannot."""
    if masked and caps.max_bindings < 5:
        return f"a mask needs 5 storage buffers, and this device binds {caps.max_bindings}"
    if caps.max_loop_iterations and 2 * _loops(depth) > caps.max_loop_iterations:
        return f"a head size of {depth} is past this device's limit on loops"
    return None


def _loops(depth: int) -> int:
    """An upper bound on the turns of the shader's loops for one block of keys."""
    return 128 * ceil_div(depth, _SLICE) + 6 * _MOST_QUADS_EACH * _KEYS


def _infer(q: Spec, _k: Spec, v: Spec, *_mask: Spec, **_options: object) -> Spec:
    """`q` has every batch and head. The others broadcast, and their heads divide those of `q`."""
    return dense((*q.shape[:-1], v.shape[-1]), q.dtype)


def _lower(
    plan: Plan,
    out: Operand,
    q: Operand,
    k: Operand,
    v: Operand,
    *mask: Operand,
    scale: float,
    causal: bool,
) -> None:
    *batch, heads, queries, columns = out.spec.shape
    keys, depth = k.spec.shape[-2:]
    q, k, v = (in_vectors(plan, x, 4) for x in (q, k, v))
    q, k, v = (_one_batch_axis(plan, x, batch) for x in (q, k, v))
    masks = [_one_batch_axis(plan, x, batch) for x in mask]
    masks = [x.broadcast((prod(batch), heads, queries, keys)) for x in masks]

    threads = 32 if queries <= 32 else 128
    quads_each = min(ceil_div(columns, 4 * _ACROSS), _MOST_QUADS_EACH)
    blocks = ceil_div(queries, 4 * threads // _ACROSS) * ceil_div(columns, WIDEST_SLICE)
    workgroups, rows = prod(batch) * heads * blocks, out.spec.size // columns
    pitch = round_up(columns, 4) + 4
    splits, split_keys = split_sums(
        plan.caps,
        min(keys, queries) if causal else keys,
        invocations=workgroups * threads,
        part_bytes=4 * rows * pitch,
        step=_KEYS,
        loops=_loops(depth),
    )
    y = plan.temporary(dense((splits, rows, pitch), float32)) if splits > 1 else out
    precision, aligned = type_macro(out.spec.dtype), columns % 4 == 0
    plan.dispatch(
        "attention/stream.comp",
        ("MASK" if masks else None, "PARTIAL" if splits > 1 else None, precision),
        (y, q, k, v, *masks),
        workgroups=splits * workgroups,
        constants={
            "THREADS": threads,
            "QUADS_EACH": quads_each,
            "CAUSAL": causal,
            "Y_ALIGNED": aligned or splits > 1,
        },
        push={
            "q_view": _view(q),
            "k_view": _view(k),
            "v_view": _view(v),
            "mask_view": _view(masks[0]) if masks else (0, 0, 0, 0),
            "mask_step": masks[0].spec.strides[-1] if masks else 0,
            "batches": prod(batch),
            "heads": heads,
            "queries": queries,
            "keys": keys,
            "depth": depth,
            "columns": columns,
            "k_group": heads // k.spec.shape[1],
            "v_group": heads // v.spec.shape[1],
            "splits": splits,
            "split_keys": split_keys,
            "scale": scale,
        },
    )
    if splits > 1:
        plan.dispatch(
            "attention/merge.comp",
            (precision,),
            (out, y),
            workgroups=ceil_div(rows * ceil_div(columns, 4), plan.threads),
            constants={"Y_ALIGNED": aligned},
            push={"splits": splits, "rows": rows, "columns": columns},
        )


ATTENTION = Op("scaled_dot_product_attention", _infer, _lower)


def _one_batch_axis(plan: Plan, x: Operand, batch: list[int]) -> Operand:
    inner = (1, 1, 1, *x.spec.shape)[-3:]
    return reshaped(plan, x.broadcast((*batch, *inner)), (prod(batch), *inner))


def _view(x: Operand) -> Shape:
    return *x.spec.strides[:3], x.spec.offset
