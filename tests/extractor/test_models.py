"""Subclasses, unions, dataclasses and fresh defaults; reading a document back; and the test kit."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Literal
from uuid import UUID, uuid4

import pytest
from beanie import PydanticObjectId
from pydantic import BaseModel, ConfigDict, Field, NaiveDatetime, SerializeAsAny

from tagledger.extractor import Sandbox, config_from, from_document, record
from tagledger.importer import import_changelogs
from tagledger.shared import UnstorableError, UsageError
from tagledger.shared.log.chain import Log


class Animal(BaseModel):
    id: str
    born: date | Literal["unknown"] = "unknown"


class Dog(Animal):
    breed: str


class Zoo(BaseModel):
    id: str
    animals: list[Animal] = []
    guests: dict[str, SerializeAsAny[Animal]] = {}


@dataclass
class Fish:
    id: str
    price: Decimal
    tags: set[str] = field(default_factory=set)


def test_a_subclass_that_would_lose_fields_is_named(project):
    dog = Dog(id="rex", breed="pug")
    with record(project.changelogs) as run:
        with pytest.raises(UnstorableError, match=r"is a Dog, whose `breed` would be lost.*`Dog \| Animal`"):
            run.repository("animals", Animal).save(dog)
        with pytest.raises(UnstorableError, match=r"field `animals\.1` is a Dog"):
            run.repository("zoos", Zoo).save(Zoo(id="z", animals=[Animal(id="a"), dog]))
        run.repository("zoos", Zoo).save(Zoo(id="z", guests={"g": dog}))
    assert project.entities("zoos")["z"]["guests"]["g"]["breed"] == "pug"


@pytest.mark.parametrize("kind", ["sqlite", "standalone"])
def test_a_union_of_models_and_dataclasses_goes_there_and_back(project, database):
    kinds = Dog | Animal | Fish
    pets = [
        Animal(id="a"),
        Dog(id="d", breed="pug", born=date(2020, 1, 2)),
        Fish("f", Decimal("1.50"), {*"xyz"}),
    ]
    with record(project.changelogs) as run:
        repository = run.repository("pets", kinds)
        for pet in pets:
            repository.save(pet)
        assert (repository.all(), repository.find(breed="pug")) == (pets, pets[1:2])
        with pytest.raises(UsageError, match="is no model"):
            run.repository("pets", Dog | int)
    assert Log(project.changelogs).collections()["pets"].types == {
        "born": ["date", "string"],
        "price": "decimal",
    }
    assert project.entities("pets")["f"]["tags"] == [*"xyz"]
    import_changelogs(project.changelogs, database.url)
    assert [from_document(kinds, found) for _, found in sorted(database.documents("pets").items())] == pets


class Line(BaseModel):
    prices: list[Decimal]
    local: NaiveDatetime


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, ser_json_bytes="base64", val_json_bytes="base64")
    id: UUID = Field(alias="_id")
    day: date
    at: datetime = Field(serialization_alias="when")
    scan: bytes
    lines: dict[str, Line]


def test_a_models_id_sets_the_type_and_its_document_reads_back(project, mongo):
    line = Line(prices=[Decimal("1.10")], local=datetime(2024, 1, 2, 3))
    at = datetime(2024, 1, 2, 3, tzinfo=UTC)
    order = Order(_id=uuid4(), day=date(2024, 1, 2), at=at, scan=b"\xff\xfe", lines={"a": line})
    with record(project.changelogs) as run:
        run.repository("orders", Order).save(order)
        assert order.id.hex in run.repository("orders", Order)
    import_changelogs(project.changelogs, mongo.url)
    mongo.db.orders.update_many({}, {"$set": {"views": 1}})
    for aware in (False, True):
        options = mongo.db.codec_options.with_options(uuid_representation=4, tz_aware=aware, tzinfo=None)
        found = mongo.db.get_collection("orders", codec_options=options).find_one({"_id": order.id})
        assert (found["scan"], from_document(Order, found)) == (order.scan, order)


class Keyed(BaseModel):
    id: PydanticObjectId = Field(alias="_id")
    friends: list[PydanticObjectId]


def test_so_does_an_odms_objectid(project, mongo):
    keyed = Keyed(_id=PydanticObjectId(), friends=[PydanticObjectId()])
    with record(project.changelogs) as run:
        run.repository("items", Keyed).save(keyed)
    import_changelogs(project.changelogs, mongo.url)
    assert from_document(Keyed, mongo.db.items.find_one({"_id": keyed.id, "friends": keyed.friends})) == keyed


class Stamp(BaseModel):
    token: UUID = Field(default_factory=uuid4)


class Note(BaseModel):
    id: str
    stamps: list[Stamp] = Field(default_factory=lambda: [Stamp()])
    day: date = Field(default_factory=date.today)
    state: str = Field(default_factory=lambda: "draft")


def test_a_fresh_default_is_no_change_to_a_saved_entity(project):
    def updates(note):
        with record(project.changelogs) as run:
            run.repository("notes", Note).save(note)
        return run.result.total("update")

    updates(Note(id="a", day=date(2020, 1, 1)))
    assert updates(Note(id="a")) == 0
    assert updates(Note(id="a", stamps=[Stamp(token=uuid4())])) == 1
    assert [updates(Note(id="a", state="done")), updates(Note(id="a"))] == [1, 1]


MODELS = """
from dataclasses import dataclass, field
from uuid import UUID, uuid4
from pydantic import BaseModel, Field

class Model(BaseModel):
    id: int = Field(serialization_alias="_id")
    token: UUID = Field(default_factory=uuid4)
    state: str = Field(default_factory=lambda: "draft")

@dataclass
class Plain:
    id: int
    token: UUID = field(default_factory=uuid4)
    state: str = "draft"
"""


@pytest.mark.parametrize(("model", "id_type"), [("Model", "int"), ("Plain", "string")])
def test_nor_to_a_files_records(project, model, id_type):
    mapping = {"files": "*.json", "id": "id", "model": f"models:{model}"}
    project.module("models", MODELS)
    config = config_from({"sources": {"data": "."}, "collections": {"items": mapping}}, project.path)
    kit, given = Sandbox(config, changelogs=project.changelogs), {"id": 2, "token": str(uuid4())}
    kit.release({"a.json": [{"id": 1}]})
    outcome = kit.release({"a.json": [{"id": 1}, given]})
    assert (outcome.result.total("update"), outcome.result.total("insert")) == (0, 1)
    assert [(found.get("token"), found["state"]) for found in outcome.entities["items"].values()] == [
        (None, "draft"),
        (given["token"], "draft"),
    ]
    assert Log(project.changelogs).collections()["items"].id_type == id_type


def test_the_kit_records_what_an_extract_of_a_repository_does(project, repo, tmp_path):
    project.module(
        "hooks",
        "def handle(revision, run):\n"
        "    run.repository('seen').save({'id': revision.name, 'paths': revision.changed})\n",
    )
    project.configure({"handler": "hooks:handle"}, files="*.csv", types={"n": "int"})
    kit = Sandbox(project.config, changelogs=tmp_path / "kit")
    edits = [{"a.csv": "id,n\na,1\nb,2\n", "b.csv": "id,n\nc,3\n"}, {"a.csv": "id,n\na,x\n"}, {"b.csv": None}]
    for number, edit in enumerate(edits, 1):
        repo.commit(edit, f"v{number}")
        project.extract()
        outcome = kit.release(edit)
        assert outcome.entities == {name: project.entities(name) for name in ("items", "seen")}
        assert list(map(str, outcome.problems)) == list(map(str, project.problems()))
    assert (list(outcome.entities["items"]), outcome.problems[0].code) == (["a"], "type")
    with pytest.raises(UsageError, match="not empty"):
        Sandbox(project.config, changelogs=tmp_path / "kit")
    with pytest.raises(UsageError, match="source="):
        kit.release({}, source="other")


class Sized(BaseModel):
    id: str
    size: int


def test_an_integer_of_64_bits_is_read_back_from_mongodb(project, mongo):
    with record(project.changelogs) as run:
        run.repository("items", Sized).save(large := Sized(id="a", size=2**40))
    import_changelogs(project.changelogs, mongo.url)
    assert from_document(Sized, mongo.db.items.find_one()) == large


def test_an_assignment_of_the_wrong_type_is_refused_and_so_is_an_entity_for_an_id(project):
    with record(project.changelogs) as run:
        sized = run.repository("items", Sized)
        sized.save(entity := Sized(id="a", size=1))
        entity.size = "many"
        with pytest.raises(UnstorableError, match=r"`a` to `items`.*`size`"):
            sized.save(entity)
        with pytest.raises(UsageError, match="in place of its id"):
            sized.delete(entity)
    assert project.entities() == {"a": {"id": "a", "size": 1}}


class Sloppy(BaseModel):
    id: str
    price: Decimal = 0
    note: str = None
    password: str = Field(exclude=True)


def test_a_default_of_another_type_is_the_models_own_affair(project):
    with record(project.changelogs) as run:
        run.repository("items", Sloppy).save(Sloppy(id="a", password="x"))
    assert project.entities() == {"a": {"id": "a", "note": None, "price": 0}}
