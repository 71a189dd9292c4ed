"""Everything that `gpurt` exports: what each module lists in its `__all__`."""

# ruff: noqa: F403
# `tensor` comes first: it and the functions that its methods call import each other.
from gpurt._api.tensor import *  # isort: skip
from gpurt._api.advanced_indexing import *
from gpurt._api.arithmetic import *
from gpurt._api.closeness import *
from gpurt._api.compiled import *
from gpurt._api.constants import *
from gpurt._api.contraction import *
from gpurt._api.creation import *
from gpurt._api.cumulative import *
from gpurt._api.diagonals import *
from gpurt._api.dlpack import *
from gpurt._api.dtypes import *
from gpurt._api.gathering import *
from gpurt._api.geometry import *
from gpurt._api.hardware import *
from gpurt._api.image import *
from gpurt._api.inspection import *
from gpurt._api.joining import *
from gpurt._api.kernel import *
from gpurt._api.linear_algebra import *
from gpurt._api.logic import *
from gpurt._api.manipulation import *
from gpurt._api.mathematics import *
from gpurt._api.missing_values import *
from gpurt._api.orientation import *
from gpurt._api.padding import *
from gpurt._api.quantiles import *
from gpurt._api.ranges import *
from gpurt._api.repeating import *
from gpurt._api.scattering import *
from gpurt._api.searching import *
from gpurt._api.sets import *
from gpurt._api.sorting import *
from gpurt._api.statistics import *
from gpurt._api.summaries import *
from gpurt._core.errors import *
