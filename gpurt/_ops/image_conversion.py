"""Between images and tensors."""

from gpurt._core.spec import Spec, dense, image_spec
from gpurt._ops.feature_map import convert_into
from gpurt._ops.plan import Op

TO_IMAGE = Op("from_tensor", lambda x: image_spec(x.shape, x.dtype), convert_into, takes_images=True)
FROM_IMAGE = Op("to_tensor", lambda x: dense(x.shape, x.dtype), convert_into, takes_images=True)
