import math

import bson
import pytest
from hypothesis import given

from support.strategies import documents
from tagledger.shared import UnstorableError
from tagledger.shared.records import storable as values
from tagledger.shared.records.constraints import CollectionConstraints
from tagledger.shared.records.settings import Settings
from tagledger.shared.records.storable import encode, make_storable


def nested(levels):
    return {"a": nested(levels - 1)} if levels > 1 else {}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"a": {"b": [0, math.nan]}}, r"`a\.b\.1` is nan"),
        ({"a": -math.inf}, "`a` is -inf"),
        ({"a": 2**63}, "`a` is an integer beyond"),
        ({"a": None, "b": -(2**70)}, "`b` is an integer beyond"),
        ({"a\0": 1}, "NUL"),
        ({"a": "\ud800"}, "`a` holds half of a surrogate"),
        ({"a": {1: 2}}, r"`a\.1` has a key that is not text"),
        ({"a": object()}, "`a` has the type object"),
        ({"k" * 1001: 1}, "name of over"),
        ({'"' * 501: 1}, "name of over"),
        ({"\x85" * 167: 1}, "name of over"),
        (nested(91), "nested over 90"),
        ({"a": "x" * 16_000_000}, "over the limit"),
        ({"a": [0] * 1_500_000}, "over the limit"),
    ],
)
def test_unstorable_values_are_refused_by_name(record, cause):
    with pytest.raises(UnstorableError, match=cause):
        make_storable(encode(record))


@pytest.mark.parametrize(
    "record",
    [nested(90), {"a": 2**63 - 1, "b": -(2**63)}, {"a": "\0", "": {"$x.y": "1e5"}}, {"a": "9" * 2000}],
)
def test_values_at_the_limits_pass_unchanged(record):
    assert values.decode(make_storable(encode(record))) == record


@given(documents)
def test_the_size_estimate_is_never_below_bson(record):
    assert values._bson_size(record, []) >= len(bson.encode(record))


@pytest.mark.parametrize(
    ("fields", "record", "fits"),
    [
        (["a", "b"], {"a": [1], "b": [2]}, False),
        (["a", "b"], {"a": [1], "b": 2}, True),
        (["a.x", "a.y"], {"a": [{"x": 1, "y": 2}, {"x": 3, "y": [4]}]}, True),
        (["a.x", "a.y"], {"a": [{"x": [1], "y": [2]}]}, False),
        (["a.x", "b"], {"a": [{"x": 1}], "b": [2]}, False),
    ],
)
def test_the_compound_index_check_agrees_with_mongodb(mongo, fields, record, fits):
    from pymongo.errors import WriteError

    mongo.db.items.create_index([(field, 1) for field in fields])
    for attempt, refusal in (
        (
            lambda found: CollectionConstraints(Settings(indexes=[fields])).check(encode(found)),
            UnstorableError,
        ),
        (mongo.db.items.insert_one, WriteError),
    ):
        if fits:
            attempt(dict(record))
        else:
            with pytest.raises(refusal, match=r"both lists|parallel arrays"):
                attempt(dict(record))


@pytest.mark.parametrize("end", ["k", "\\", '"', '":', '\\"'])
def test_a_long_key_is_told_from_a_long_value_however_it_ends(end):
    text = "k" * 1000 + end
    assert make_storable(encode({"a": text, "b": ":"}))
    with pytest.raises(UnstorableError, match="has a name of over"):
        make_storable(encode({"a": 1, text: "x"}))
