"""Every shipped variant is reached through the public API, by a call derived from its labels."""

from importlib import import_module
from pkgutil import iter_modules

import pytest

from gpurt._compiler.library import shipped_shader, shipped_variants
from gpurt._ops import plan, tile_choice
from gpurt._ops.plan import Plan
from gpurt._runtime.submissions import Piece
from tests import recipes
from tests.support import require_bindings

RECIPES = {
    template: recipe
    for family in iter_modules(recipes.__path__)
    for template, recipe in import_module(f"tests.recipes.{family.name}").RECIPES.items()
}


@pytest.fixture(autouse=True)
def _folded_grids(monkeypatch):
    """Folds every grid as those past 65,535 workgroups are, with some workgroups left over."""
    monkeypatch.setattr(Plan, "_folded", lambda _, workgroups: (workgroups // 2 + 1, 2, 1))


def cases():
    for variant in shipped_variants():
        if variant.template == "gemm/cooperative.comp":  # A CPU compiles its usual tile slowly.
            yield pytest.param(variant, True, id=f"{variant.name}-small")
            yield pytest.param(variant, False, id=variant.name, marks=pytest.mark.slow)
        else:
            yield pytest.param(variant, False, id=variant.name)


def take_one_fragment_a_subgroup(monkeypatch, caps):
    ranked, (m, n, _) = tile_choice._ranked, caps.matrix_shapes[0]
    small = {"m": 2 * m, "n": 2 * n, "each_m": m, "each_n": n}
    monkeypatch.setattr(
        tile_choice, "_ranked", lambda *a: [x._replace(**small) for x in ranked(*a)]
    )


@pytest.fixture
def check(device, dispatches, require_algorithm, monkeypatch, rng):
    """Runs a variant's recipe, and gives the dispatches of that variant."""

    def checked(variant, is_small):
        if missing := variant.requires - device.capabilities.features:
            pytest.skip(f"no {', '.join(sorted(missing))} here under the {device.driver} driver")
        if "CooperativeMatrixKHR" in variant.requires:
            require_algorithm("cooperative")
        bindings = shipped_shader(variant.template, frozenset(variant.labels)).reflection.bindings
        if any(binding.is_image for binding in bindings) and not device.capabilities.binds_images:
            pytest.skip(f"no storage images (binds_images) under the {device.driver} driver")
        buffers = sum(binding.kind == "storage_buffer" for binding in bindings)
        # Fusion gives a product a residual only where each of its kernels could bind one.
        require_bindings(5 if "RESIDUAL" in variant.name else buffers)
        if is_small and device.capabilities.kind == "cpu":
            take_one_fragment_a_subgroup(monkeypatch, device.capabilities)
        RECIPES[variant.template](rng, **variant.choices)
        return [dispatch for dispatch in dispatches if dispatch.shader.name == variant.name]

    return checked


@pytest.mark.parametrize(("variant", "is_small"), [*cases()])
def test_variant_is_reached_and_right(check, variant, is_small):
    assert check(variant, is_small)


# Each template that is given `work`, and each way in which it finds its place.
IN_PIECES = """
    attention/cooperative_FP16 attention/stream_FP32 attention/stream_PARTIAL_FP32
    conv/depthwise_FP32 conv/depthwise_transposed_FP32 conv/direct_FP32 conv/pointwise_C8W4_FP32
    gemm/cooperative_CONV_FP16 gemm/dot_CONV_INT8_BY_INT8 gemm/portable_PARTIAL_FP32
    gemm/tiled_CONV_FP32 products/integer_INT products/tile_product_FP32 quant/depthwise
    window/pool_MEAN_FP32
"""


def overshooting(workgroups, *_):
    """Pieces that run on to twice the grid, and further."""
    least = workgroups // 2 + 1
    return [Piece(width, -(least * (least - 1) // 2) % 2**32) for width in range(least, least + 4)]


@pytest.mark.slow
@pytest.mark.guards
@pytest.mark.parametrize("name", IN_PIECES.split())
def test_pieces_do_nothing_past_the_end_of_the_grid(check, monkeypatch, name):
    monkeypatch.setattr(plan, "pieces", overshooting)
    (variant,) = (variant for variant in shipped_variants() if variant.name == name)
    last = check(variant, is_small=variant.template == "gemm/cooperative.comp")[-1]
    ids = {constant.name: constant.id for constant in last.shader.reflection.spec_constants}
    assert dict(last.constants)[ids["IN_PIECES"]]
