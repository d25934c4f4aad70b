# MOVED
from .sampling import SAMPLE_FILES as SAMPLE_FILES
from .sampling import choose_sample as drawn  # noqa: F401  # pyright: ignore
