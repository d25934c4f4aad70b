# MOVED
from .native_types import NativeFields as Natives  # noqa: F401  # pyright: ignore
from .native_types import decode_base64 as from_base64  # noqa: F401  # pyright: ignore
from .native_types import is_object_id_class as is_object_id  # noqa: F401  # pyright: ignore
