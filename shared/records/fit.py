# MOVED
from .constraints import LANGUAGE_FIELD as LANGUAGE_FIELD
from .constraints import CollectionConstraints as Fit  # noqa: F401  # pyright: ignore
from .constraints import UnindexableError as UnindexableError
