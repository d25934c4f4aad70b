"""Pins, signatures, a bucket, `redact` and `compact` together, through the command line."""

from support.databases import contents, records
from support.keys import Key
from support.project import finish, items

SECRET = "555-0100-private"


def test_pinned_databases_follow_a_signed_log_in_a_bucket_through_redact_and_compact(
    project, repo, s3, new_database
):
    key = Key(project.path / "key")
    importer = {"TAGLEDGER_CHANGELOGS": s3.new_url(), "TAGLEDGER_TRUST": str(key.public)}
    extractor = importer | {"TAGLEDGER_SIGNING_KEY": str(key.private)}
    # Compacting drops the first pin's revision from the log, and keeps the second's.
    pinned = {1: new_database("sqlite"), 2: new_database("standalone")}

    def on_both(*arguments):
        started = [
            project.start(*[each.format(n=n) for each in arguments], "--db", database.url, env=importer)
            for n, database in pinned.items()
        ]
        return [finish(process) for process in started]

    for n in (1, 2, 3):
        repo.commit({"a.json": items("a", "private-id", n=n, phone=SECRET)}, f"v{n}")
    project.configure(history=True).run("extract", env=extractor)
    on_both("import", "--pin", "data@v{n}")
    for database in pinned.values():
        database.add("items", "a", views=41)
        assert SECRET in str(database.documents("items_history"))

    project.run("redact", "items", "--field", "phone", "--yes", env=extractor)
    project.run("redact", "items", "--id", "private-id", "--yes", env=extractor)
    project.run("compact", "--before", "v2", "--yes", env=extractor)
    on_both("import")
    for n, database in pinned.items():
        assert records(database) == {"a": {"id": "a", "n": n, "views": 41}}
        everything = str(contents(database, bookkeeping=True))
        assert SECRET not in everything and "private-id" not in everything
    assert SECRET.encode() not in pinned[1].path.read_bytes()
    on_both("verify")

    repo.commit({"a.json": items("a", "private-id", n=4, phone=SECRET)}, "v4")
    project.run("extract", env=extractor)
    on_both("import", "--unpin", "data")
    for database in pinned.values():
        assert records(database) == {"a": {"id": "a", "n": 4, "views": 41}}
    project.run("copy", importer["TAGLEDGER_CHANGELOGS"], "changelogs", "--trust", key.public)
    assert project.files() == ["00000004.yaml", "00000005.yaml"]
    assert not any(SECRET in (project.changelogs / name).read_text() for name in project.files())
