from hypothesis import strategies as st

AWKWARD = [
    "no",
    "on",
    "~",
    "null",
    "1e3",
    "1:30",
    "0x1F",
    "1_000",
    "_1",
    "<<",
    "=",
    "2024-01-02",
    "- a",
    "a: b",
    "#",
    " ",
    "",
]
texts = (
    st.text(max_size=12)
    | st.sampled_from(AWKWARD)
    | st.text('\x7f\x85\x90\xa0\u2028\u2029\ufeff\ufffe\uffff😀"\\\n\r\t e1', max_size=8)
)
keys = texts.filter(lambda key: "\0" not in key)
scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=12,
)
documents = st.dictionaries(keys, values, max_size=5)


def exactly(value):
    """A form in which 1, 1.0 and True differ, and key order doesn't."""
    if isinstance(value, dict):
        return {key: exactly(item) for key, item in value.items()}
    return [exactly(item) for item in value] if isinstance(value, list) else repr(value)
