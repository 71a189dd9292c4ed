"""One variant's part in a build: what there is to do, and what comes of it."""

from typing import NamedTuple

from gpurt._compiler.inputs import Inputs
from gpurt._compiler.output_folder import Record
from gpurt._compiler.sources import digest
from gpurt._compiler.variants import Variant
from gpurt._core.errors import CompileError


class Task(NamedTuple):
    variant: Variant
    inputs: Inputs
    formats: frozenset[str]

    def fingerprint(self, headers: list[str]) -> str:
        """Covers what the index says of the variant, as well as its SPIR-V."""
        variant = self.variant
        described = (variant.template, variant.choices, sorted(variant.requires))
        return digest(self.inputs.fingerprint(headers), *described)


class Product(NamedTuple):
    record: Record
    contents: dict[str, bytes]
    warnings: list[str]


Outcome = tuple[str, Product | CompileError]  # With the variant's name.
