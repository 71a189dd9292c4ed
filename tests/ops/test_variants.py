"""Every shipped variant is reached through the public API, by a call derived from its labels."""

from importlib import import_module
from pkgutil import iter_modules

import pytest

from gpurt._compiler.library import shipped_shader, shipped_variants
from gpurt._ops import tile_choice
from gpurt._ops.plan import Plan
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


@pytest.mark.parametrize(("variant", "is_small"), [*cases()])
def test_variant_is_reached_and_right(
    device, dispatches, require_algorithm, monkeypatch, rng, variant, is_small
):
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
    assert variant.name in [dispatch.shader.name for dispatch in dispatches]
