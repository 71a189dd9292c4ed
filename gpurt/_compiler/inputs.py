"""Everything that decides a compiled shader's bytes, and digests of it."""

from collections.abc import Sequence
from typing import NamedTuple

from gpurt._compiler.options import Options
from gpurt._compiler.sources import Source, SourceTree, digest

# Raise this when gpurt itself comes to give another result for the same inputs.
_REVISION = 2


class Inputs(NamedTuple):
    template: Source
    options: Options
    tree: SourceTree
    compiler_digest: str

    def key(self) -> str:
        """Covers all but the includes, which are known only once the template is rendered."""
        return digest(_REVISION, self.compiler_digest, self.template.digest, *self.options)

    def fingerprint(self, headers: Sequence[str]) -> str:
        """Covers the includes too. The same key always renders the same `headers`."""
        return digest(self.key(), self.tree.includes(self.template.folder, headers).digest)
