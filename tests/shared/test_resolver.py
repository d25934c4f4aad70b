"""The resolver against a naive statement of its rule, over seeded sequences of edits."""

import random

import pytest

from tagledger.shared.format.model import Place
from tagledger.shared.format.resolver import (
    CompetingClaims,
    MergeError,
    MergeRule,
    ResolutionRules,
    decode_claim,
    encode_claim,
    resolve_claims,
)

PLACES = [Place(source, tag, file) for source in "abc" for tag, file in [("", "x"), ("", "y"), ("v1", "x")]]
VALUES = [b"1", b"1", b"2", b"3", "rejected", (), ("row",), *[None] * 7]


def concatenate(docs):
    if docs[-1] == b"3":
        raise MergeError("ends in 3")
    return b"".join(docs)


def naive(claims, rules, exists):
    """Return the status, the winner, the place of a dispute and the void holds."""
    records = {place: value for place, value in claims.items() if isinstance(value, bytes)}
    unread = sorted(place for place, value in claims.items() if isinstance(value, tuple))
    void = unread if not exists or (records and not rules.merge) else []
    left = [place for place in claims if place not in void]
    if not left:
        return "kept" if exists and rules.keep_missing else "removed", None, None, void
    if not records or (rules.merge and len(records) < len(left)):
        return "held", None, None, void
    if rules.merge:
        left.sort(key=rules.merge.layer_key)
        if records[left[-1]] == b"3":
            return "held", None, left[-1], void
        return "record", (left[-1], b"".join(records[place] for place in left)), None, void
    top = [place for place in records if place.source in rules.preferred_sources] or list(records)
    disputed = len({records[place] for place in top}) > 1
    return "record", (max(top), records[max(top)]), max(top) if disputed else None, void


def outcome(claims, rules, exists):
    resolution = resolve_claims(claims, rules, entity_exists=exists)
    return resolution.status, resolution.winner, resolution.disputed_at, list(resolution.void_holds)


@pytest.mark.parametrize("seed", range(5))
def test_the_outcome_follows_the_rule_however_the_claims_came_about(seed):
    chance, statuses = random.Random(seed), set()
    for _ in range(40):
        places = chance.sample(PLACES, chance.randint(1, len(PLACES)))
        claims, plain = CompetingClaims(), {}
        for _ in range(25):
            place, value = chance.choice(places), chance.choice(VALUES)
            claims.set(place, value)
            plain = {place: value for place, value in (plain | {place: value}).items() if value is not None}
            rules = ResolutionRules(
                preferred_sources=chance.sample("abc", chance.randint(0, 3)),
                merge=chance.choice([None, None, MergeRule(places.index, concatenate)]),
                keep_missing=chance.random() < 0.5,
            )
            exists = chance.random() < 0.7
            expected = naive(plain, rules, exists)
            shuffled = CompetingClaims(chance.sample(list(plain.items()), len(plain)))
            assert outcome(claims, rules, exists) == outcome(shuffled, rules, exists) == expected
            assert vars(claims) == vars(shuffled) and claims.by_place == plain
            statuses.add(expected[0])
    assert statuses == {"record", "held", "kept", "removed"}


def test_one_edit_compares_no_more_than_a_few_of_many_claims():
    looks = 0

    class Record(bytes):
        def __hash__(self):
            nonlocal looks
            looks += 1
            return bytes.__hash__(self)

    claims = CompetingClaims((Place("a", "", f"{n:05}"), Record(b"%d" % n)) for n in range(5000))
    looks = 0
    claims.set(Place("a", "", "04999"), None)
    resolution = resolve_claims(claims, ResolutionRules(), entity_exists=True)
    assert resolution.winner == (Place("a", "", "04998"), b"4998") and looks < 10


@pytest.mark.parametrize("value", [b'{"n":1}', "rejected", (), ("row",)])
def test_a_claim_survives_its_encoding(value):
    assert decode_claim(encode_claim(PLACES[0], value), merging=False) == value
