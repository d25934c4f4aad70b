# MOVED
from .extended_json import MalformedWrapperError as MalformedError  # noqa: F401  # pyright: ignore
from .extended_json import convert_wrappers as converted  # noqa: F401  # pyright: ignore
from .extended_json import id_type_of as id_type_of
from .extended_json import is_wrapper as is_wrapper
from .extended_json import may_hold_extended_json as may_be_extended  # noqa: F401  # pyright: ignore
from .extended_json import parse_wrapper as parsed  # noqa: F401  # pyright: ignore
from .extended_json import to_plain_json as as_plain  # noqa: F401  # pyright: ignore
