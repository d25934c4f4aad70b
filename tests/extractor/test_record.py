import enum
import math
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import pytest
from bson import Binary
from pydantic import BaseModel, ConfigDict, Field, SecretStr, computed_field, create_model

from support.databases import records
from support.project import items
from tagledger.extractor import record
from tagledger.importer import import_changelogs
from tagledger.shared import UnstorableError, UsageError
from tagledger.shared.log.chain import Log


class Label(BaseModel, frozen=True):
    text: str


class Colour(enum.Enum):
    RED = "red"


class Offer(BaseModel):
    price: Decimal = Field(alias="unitPrice")
    since: date = Field(serialization_alias="from")


class Product(BaseModel):
    model_config = ConfigDict(extra="forbid")
    key: UUID = Field(alias="_id")
    colour: Colour
    offers: list[Offer]
    labels: set[str]
    marks: set[Label] = {Label(text="a"), Label(text="b")}
    seen: dict[str, datetime | None]

    @computed_field
    def cheapest(self) -> Decimal:
        return min(offer.price for offer in self.offers)


class Item(BaseModel):
    id: str
    n: float = 0
    extra: Any = None


def test_a_rich_model_round_trips_and_sets_the_types(project, mongo):
    moment = datetime(2024, 1, 2, 3, tzinfo=UTC)
    offers = [Offer(unitPrice="1.10", since=date(2024, 1, 2))]
    product = Product(
        _id=UUID(int=1), colour=Colour.RED, offers=offers, labels=set("abcdef"), seen={"x": moment, "y": None}
    )
    for expected_changes in (1, 0):
        with record(project.changelogs) as run:
            products = run.repository("products", Product, id="key")
            products.save(product)
            assert products.get(UUID(int=1)) == product
            assert products.find(colour=Colour.RED) == products.all() == [product]
        assert (run.result.total("insert"), bool(run.result.changelog)) == (
            expected_changes,
            bool(expected_changes),
        )
    import_changelogs(project.changelogs, mongo.url)
    stored = mongo.documents("products")[Binary.from_uuid(UUID(int=1))]
    assert (stored["offers"][0]["unitPrice"].to_decimal(), stored["seen"]["x"]) == (Decimal("1.10"), moment)
    assert (stored["offers"][0]["from"], stored["labels"]) == (
        datetime(2024, 1, 2, tzinfo=UTC),
        list("abcdef"),
    )


def test_changing_an_object_after_saving_or_getting_it_changes_nothing(project):
    entity = {"id": 1, "list": [1], "day": date(2024, 1, 2)}
    with record(project.changelogs) as run:
        things = run.repository("items")
        things.save(entity)
        entity["list"].append(2)
        things.get(1)["list"].append(3)
        assert (len(things), 1 in things, "1" in things, 2 in things, things.get(2)) == (
            1,
            True,
            True,
            False,
            None,
        )
        assert len(things.find(day=date(2024, 1, 2))) == 1
    assert project.entities() == {"1": {"id": 1, "list": [1], "day": "2024-01-02"}}


def test_order_and_actions_are_kept_across_collections(project):
    with record(project.changelogs, source="shop", revision="spring") as run:
        first, second = run.repository("first"), run.repository("second", id=["a", "b"])
        first.save({"id": "x"})
        with run.action("restock"):
            second.save({"a": 1, "b": 2})
            first.delete("x")
        first.delete("never there")
        second.save({"a": 1, "b": 2, "n": 1})
    assert [(c.collection, c.op, c.id, c.action) for c in project.changes()] == [
        ("first", "insert", "x", ""),
        ("second", "insert", "1|2", "restock"),
        ("first", "remove", "x", "restock"),
        ("second", "update", "1|2", ""),
    ]
    assert "restock" in project.run("log").out
    assert "action: restock" in project.run("history", "first", "x", "--at", "shop@spring").out


def test_an_exception_publishes_nothing(project):
    with pytest.raises(KeyError, match="our own"), record(project.changelogs) as run:
        things = run.repository("items")
        things.save({"id": "a"})
        raise KeyError("our own")
    assert list(project.changelogs.glob("*.yaml*")) == []
    with pytest.raises(UsageError, match="has ended"):
        things.save({"id": "b"})


def test_eight_threads_lose_nothing(project):
    with record(project.changelogs) as run, ThreadPoolExecutor(8) as threads:

        def work(thread):
            things = run.repository("items", Item)
            with run.action(f"thread {thread}"):
                for number in range(1000):
                    things.save(Item(id=f"{thread}-{number}"))
                    things.save(Item(id="shared", n=thread * 1000 + number))

        list(threads.map(work, range(8)))
    changes = project.changes()
    assert (len(changes), len(project.entities())) == (16_000, 8001)
    assert [change.op for change in changes if change.id == "shared"] == ["insert"] + ["update"] * 7999
    assert all(change.action[-1] == change.id[0] for change in changes if change.id != "shared")


@pytest.mark.parametrize(
    ("entity", "field"),
    [
        (Item(id="a", n=math.nan), "`n`"),
        (Item(id="a", extra={"x": [math.inf]}), r"`extra\.x\.0`"),
        (Item(id="a", extra=object()), "`extra`"),
        (Item(id="a", extra=2**64), "`extra`"),
        ({"id": "a", "blob": b"x"}, "`blob`"),
        ({"id": " "}, "the id"),
        ({"id": "x" * 1001}, "the id"),
    ],
)
def test_an_unstorable_value_raises_at_save(project, entity, field):
    with record(project.changelogs) as run:
        things = run.repository("items", type(entity))
        with pytest.raises(UnstorableError, match=field):
            things.save(entity)
        assert len(things) == 0


def test_a_collection_has_one_writer(project, repo):
    repo.commit({"a.json": items("a")}, "v1")
    project.configure().extract()
    with record(project.changelogs) as run:
        run.repository("own").save({"id": "x"})
        with pytest.raises(UsageError, match="one writer"):
            run.repository("items")
    assert project.extract(prune=True).changelog is None
    assert set(Log(project.changelogs).collections()) == {"items", "own"}
    project.write_config(sources={"data": repo}, collections={"own": {"files": "*.json"}})
    assert "one writer" in project.run("extract", expect=2).err


class InMemory:
    def __init__(self):
        self.entities = {}

    def save(self, entity):
        self.entities[entity.id] = entity.model_copy(deep=True)

    def delete(self, id):
        self.entities.pop(id, None)

    def get(self, id):
        return self.entities[id].model_copy(deep=True) if id in self.entities else None

    def find(self, **equals):
        return [
            entity
            for entity in self.all()
            if all(getattr(entity, key) == value for key, value in equals.items())
        ]

    def all(self):
        return [self.get(id) for id in sorted(self.entities)]

    def __len__(self):
        return len(self.entities)

    def __contains__(self, id):
        return id in self.entities


def business_logic(things):
    for number in range(30):
        if (name := f"n{number * 7 % 11}") in things:
            old = things.get(name)
            old.n += len(things)
            things.save(old)
        else:
            things.save(Item(id=name, extra=number % 4))
        for thing in things.find(extra=number % 9)[:1]:
            things.delete(thing.id)


def test_domain_code_ends_the_same_in_memory_and_in_the_database(project, database):
    plain = InMemory()
    for _ in range(2):
        business_logic(plain)
        with record(project.changelogs) as run:
            business_logic(run.repository("items", Item))
        import_changelogs(project.changelogs, database.url)
    assert len(plain) > 3
    assert records(database) == {thing.id: thing.model_dump() for thing in plain.all()}


def test_models_that_refer_to_each_other_nested_sets_and_secrets(project):
    names = [f"M{n}" for n in range(8)]
    fields = {name.lower(): (f"{name} | None", None) for name in names}
    models = {
        name: create_model(
            name, id=(int, 1), groups=(list[set[str]], []), key=(SecretStr | None, None), **fields
        )
        for name in names
    }
    for model in models.values():
        model.model_rebuild(_types_namespace=models)
    with record(project.changelogs) as run:
        things = run.repository("items", models["M0"])
        things.save(models["M0"](groups=[set("zyx"), set("cba")]))
        with pytest.raises(UnstorableError, match="`key` is a secret"):
            things.save(models["M0"](key="hunter2"))
    assert project.entities()["1"]["groups"] == [list("xyz"), list("abc")]
