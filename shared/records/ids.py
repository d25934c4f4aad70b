# MOVED
from .native_types import ID_TYPE_DESCRIPTIONS as DESCRIPTIONS  # noqa: F401  # pyright: ignore
from .native_types import normalise_id as spelled_as  # noqa: F401  # pyright: ignore
from .native_types import stored_id_type as stored_type  # noqa: F401  # pyright: ignore
