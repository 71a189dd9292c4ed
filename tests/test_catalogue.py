"""The manual's table from MNN's variants to gpurt's is whole, and names variants that fit."""

import json
import re
from pathlib import Path

from gpurt._compiler.library import shipped_variants
from tests.support import shared_file

ROOT = Path(__file__).parents[1]
ROWS = re.findall(
    r"^\| `(\w+)` \| (?:`(\w+)` )?\| (?:`([\w/]+)`|none) \|$",
    (ROOT / "docs" / "catalogue.md").read_text("utf-8"),
    re.M,
)
# These macros mean the same in both libraries, so a row's two sides must agree on them.
SHARED_MACROS = {"RELU", "RELU6", "FP16"}


def test_the_table_has_a_row_for_each_variant_of_the_manifest():
    manifest = json.loads(shared_file("cases/mnn-macro.json").read_text("utf-8"))
    wanted = [(Path(name).stem, macro) for name in manifest for macro in ("", *manifest[name])]
    assert sorted(row[:2] for row in ROWS) == sorted(wanted)


def test_only_the_three_bases_that_compute_nothing_have_no_counterpart():
    assert len({row[:2] for row in ROWS}) == len(ROWS) == 149
    idle = {template + macro for template, macro, ours in ROWS if not ours}
    assert idle == {"reduce", "binary_blit", "softmaxImage"}


def test_each_counterpart_ships_with_the_same_activation_and_precision():
    labels = {variant.name: set(variant.labels) for variant in shipped_variants()}
    for template, macro, ours in ROWS:
        if ours:
            theirs = set(macro.split("_"))
            assert labels[ours] & SHARED_MACROS == theirs & SHARED_MACROS, (template, macro)
