"""The repository from which release 1.0.0 made tests/frozen/stale. Its commit ids never vary."""

from support.project import items

HANDLER = """def handle(revision, run):
    if "boom" in revision:
        raise RuntimeError
    run.repository("releases").save({"id": revision.name})
"""


def lay_out(project):
    collections = {
        "items": {"files": "*.json", "id": "id", "types": {"n": "int"}},
        "places": {"files": "*.yaml", "id": "id"},
    }
    source = {"url": project.repo, "handler": "hooks:handle"}
    (project.path / "hooks.py").write_text(HANDLER)
    return project.write_config(sources={"data": source}, collections=collections)


def releases(project):
    """Yields wherever release 1.0.0 ran."""
    first = {
        "stays.json": items("a", "b", ""),
        "loses.json": items("p", "q"),
        "breaks.json": items("k"),
        "typed.json": items("t", n=1),
        "one.json": items("x", n=1),
        "two.json": items("x", n=2),
        "zip.yaml": "id: boston\nzip: 02108",
    }
    project.repo.commit(first, "v1.0").commit({"boom": "x", "stays.json": items("b", "c", "")}, "v1.1")
    later = {
        "stays.json": items("b", ""),
        "loses.json": items("q", ""),
        "breaks.json": "{",
        "typed.json": items("t", n="x"),
    }
    project.repo.commit(later | {"boom": None}, "v11.0")
    yield
    project.repo.commit({"new.json": items("new")}, "v1.2")
    yield
