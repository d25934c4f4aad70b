"""Every other feature, small and large, through the command line and the Python API."""

import csv
import io
import json
import shutil

from harness import expecting, median, new_project, reset, row, seconds, timed, verdict
from pydantic import BaseModel
from scaling import catalogue, product

from support.workbooks import ods, xlsx
from tagledger.extractor import record
from tagledger.importer import import_changelogs

SMALL, LARGE = 1000, 100_000
HOOKS = """
import datetime, pydantic
class Product(pydantic.BaseModel):
    id: str
    name: str
    price: float
    stock: int
    added: datetime.date
def transform(record, context):
    return record | {"name": record["name"].upper()}
def handle(revision, run):
    products = run.repository("items", Product)
    for record in revision.load("a.json"):
        products.save(Product(**record))
"""


def as_csv(records):
    writer = csv.DictWriter(text := io.StringIO(), records[0])
    writer.writeheader()
    writer.writerows(records)
    return {"a.csv": text.getvalue()}


def fields(record, separator):
    return "".join(f"{key}{separator}{json.dumps(value)}\n" for key, value in record.items())


def as_json(records):
    return {"a.json": records}


def as_xml(records):
    items = ("".join(f"<{key}>{value}</{key}>" for key, value in record.items()) for record in records)
    return {"a.xml": "<shop>\n" + "".join(f"<p>{item}</p>\n" for item in items) + "</shop>"}


def as_workbook(name, write):
    return lambda records: {name: write({"p": [[*records[0]], *([*r.values()] for r in records)]})}


SOURCES = {
    "JSON": (as_json, {}),
    "JSON Lines": (lambda records: {"a.jsonl": "\n".join(map(json.dumps, records))}, {}),
    "JSON5": (lambda records: {"a.json5": "// Products\n" + json.dumps(records)}, {}),
    "Lines": (lambda records: {"a.txt": "\n".join(record["id"] for record in records)}, {"id": "value"}),
    "CSV": (as_csv, {}),
    "CSV with `types`": (as_csv, {"types": {"price": "decimal", "stock": "int", "added": "date"}}),
    "xlsx": (as_workbook("a.xlsx", xlsx), {}),
    "ods": (as_workbook("a.ods", ods), {}),
    "XML": (as_xml, {"records": "shop.p"}),
    "INI": (
        lambda records: {"a.ini": "".join(f"[{r['id']}]\n{fields(r, ' = ')}" for r in records)},
        {"id": "$key"},
    ),
    "Properties": (
        lambda records: {"a.properties": "".join(f"{r['id']}={r['name']}\n" for r in records)},
        {"id": "$key"},
    ),
    "YAML": (lambda records: {"a.yaml": "---\n".join(fields(record, ": ") for record in records)}, {}),
    "TOML": (
        lambda records: {"a.toml": "".join("[[p]]\n" + fields(record, " = ") for record in records)},
        {"records": "p"},
    ),
    "Markdown, a file each": (
        lambda records: {f"{r['id']}.md": f"---\n{fields(r, ': ')}---\nText\n" for r in records},
        {},
    ),
    "`set` and a joined `id`": (as_json, {"set": {"file": "$stem"}, "id": ["name", "id"], "ignore": "stock"}),
    "`where`, `rename` and `required`": (
        as_json,
        {"where": "stock < `50`", "rename": {"name": "title"}, "required": "title"},
    ),
    "`merge` of two layers": (
        lambda records: as_json(records) | {"b.json": [{"id": r["id"], "stock": 0} for r in records]},
        {"merge": True},
    ),
    "A unique index": (as_json, {"indexes": [{"fields": "name", "unique": True}]}),
    "Extended JSON with ObjectIds": (
        lambda records: as_json(
            [
                r | {"_id": {"$oid": r["id"][1:].zfill(24)}, "added": {"$date": r["added"] + "T00:00:00Z"}}
                for r in records
            ]
        ),
        {"id": "_id"},
    ),
    "`$tag` in the id": (as_json, {"id": ["$tag", "id"]}),
    "`transform`": (as_json, {"transform": "hooks:transform"}),
    "`model`": (as_json, {"model": "hooks:Product"}),
    "`handler`": (as_json, None),
}


def source_project(files, mapping):
    project = new_project()
    project.repo.commit(files, "v1")
    (project.path / "hooks.py").write_text(HOOKS)
    if mapping is None:
        return project.write_config(sources={"data": {"url": project.repo, "handler": "hooks:handle"}})
    return project.configure(files="*", **mapping)


def extracting(project, count):
    def through_api():
        reset(project)
        return seconds(lambda: expecting(insert=count)(project.extract().as_json()))

    command = timed(
        project, "extract", "--json", before=lambda: reset(project), check=expecting(insert=count)
    )
    return f"{median(command, 3):.2f} s, API {median(through_api, 3):.2f} s"


def sources():
    for title, (write, mapping) in SOURCES.items():
        times = [
            extracting(source_project(write([*map(product, range(n))]), mapping), n) for n in (SMALL, LARGE)
        ]
        row(f"`extract`: {title}", f"1,000 records: {times[0]}", f"100,000: {times[1]}", "")
    wide = [product(number) | {"text": "lorem ipsum " * 75} for number in range(LARGE)]
    row("`extract` of one 100 MB JSON file", extracting(source_project(as_json(wide), {}), LARGE), "", "")


class Book(BaseModel):
    isbn: str
    title: str
    pages: int


def saves():
    project = new_project()

    def measure():
        with record(project.changelogs) as run:
            books = run.repository("books", Book, id="isbn")
            for number in range(LARGE):
                books.save(Book(isbn=str(number), title="Dune", pages=number))
        assert run.result.total("insert") == LARGE
        shutil.rmtree(project.changelogs)

    took = median(lambda: seconds(measure))
    row("100,000 saves through `record()`", f"{took:.2f} s", "under 2 s", verdict(took < 2))


def stores(database):
    for name, url in (("SQLite", "sqlite:///{}/tagledger.db"), ("MongoDB", database.url)):
        times = {}
        for count in (SMALL, LARGE):
            project, _ = catalogue(each=count, tags=2)
            project.configure(files="d/*", history=True, types={"added": "date"}).extract()
            for title, took in _store_times(project, url.format(project.path), database, count).items():
                times.setdefault(title, []).append(took)
        for title, (small, large) in times.items():
            row(f"{name}: {title}", f"1,000 entities: {small:.2f} s", f"100,000: {large:.2f} s", "")


def _store_times(project, url, database, count):
    def empty():
        database.client.drop_database(database.db)
        (project.path / "tagledger.db").unlink(missing_ok=True)

    def command(*arguments, before=None, **counts):
        return median(
            timed(project, *arguments, "--db", url, "--json", before=before, check=expecting(**counts)), 3
        )

    def first_half():
        empty()
        import_changelogs(project.changelogs, url, until="v0")

    return {
        "new entities, with history and a date": command(
            "import", "--until", "v0", before=empty, written=count
        ),
        "the same through the API": median(lambda: seconds(first_half), 3),
        "updating them all": command("import", before=first_half, written=count),
        "`--reconcile`": command("import", "--reconcile", written=0),
        "`verify --db`": command("verify", drift={}),
    }
