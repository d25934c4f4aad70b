"""`merge: true`."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.project import Project, items
from support.repos import Repo


@pytest.fixture
def layered(project):
    """Our overrides on top of upstream, although the names and the config's order say otherwise."""
    upstream = Repo(project.path / "upstream").commit(
        {"a.json": items("x", "y", n=1, deep={"a": 1, "b": 1}, z=None)}, "v1"
    )
    ours = Repo(project.path / "ours").commit({"a.json": items("x", deep={"a": None, "c": 2})}, "v1")

    def configure(**keys):
        mapping = {"from": ["upstream", "ours"], "files": "*.json", "id": "id", "merge": True} | keys
        return project.write_config(
            sources={"ours": ours, "upstream": upstream}, collections={"items": mapping}
        )

    configure().extract()
    return upstream, ours, configure


def test_overrides_lie_on_top_of_upstream_until_they_go(project, layered):
    upstream, ours, _ = layered
    assert (project.entities()["x"], project.problems()) == (
        {"id": "x", "n": 1, "deep": {"b": 1, "c": 2}, "z": None},
        [],
    )
    upstream.commit({"a.json": items("x", n=2, deep={"a": 3})}, "v2")
    project.extract()
    assert project.entities() == {"x": {"id": "x", "n": 2, "deep": {"c": 2}}}
    shutil.rmtree(upstream.path)
    ours.commit({"a.json": []}, "v2")
    assert list(project.extract().failures) == ["upstream"]
    assert project.entities() == {"x": {"id": "x", "n": 2, "deep": {"a": 3}}}


def test_a_layer_that_cannot_be_read_holds_the_entity(project, layered):
    upstream, ours, _ = layered
    before = project.entities()["x"]
    ours.commit({"a.json": "[{"}, "v2")
    upstream.commit({"a.json": items("x", "y", n=2)}, "v2")
    assert (project.extract().held, project.entities()["x"], project.entities()["y"]["n"]) == (
        {"items": 1},
        before,
        2,
    )
    ours.commit({"a.json": items("x", m=1)}, "v3")
    assert (project.extract().held, project.entities()["x"]) == ({}, {"id": "x", "n": 2, "m": 1})


@pytest.mark.parametrize("keys", [{"required": "n"}, {"model": "hooks:Row", "fields": ["id", "n"]}])
def test_the_merged_entity_is_what_is_checked(project, layered, keys):
    _, ours, configure = layered
    project.module("hooks", "import pydantic\nclass Row(pydantic.BaseModel):\n    id: str\n    n: int")
    assert configure(**keys).extract().open == {}
    ours.commit({"a.json": items("x", n=None)}, "v2")
    result = project.extract()
    assert (result.exit_code, result.held, project.entities()["x"]["n"]) == (5, {"items": 1}, 1)
    assert project.run("problems", "--json").json["problems"][0]["held"] == ["x"]
    ours.commit({"a.json": items("x", n=5)}, "v3")
    assert (project.extract().open, project.entities()["x"]["n"]) == ({}, 5)


def test_the_order_and_merge_itself_can_be_edited(project, layered):
    *_, configure = layered
    configure(**{"from": ["ours", "upstream"]}).extract()
    assert project.entities()["x"]["deep"] == {"a": 1, "b": 1, "c": 2}
    assert configure(merge=False).extract().exit_code == 5
    assert project.entities()["x"]["deep"] == {"a": 1, "b": 1}
    assert configure().extract().open == {}
    assert project.entities()["x"]["deep"] == {"b": 1, "c": 2}


def patched(target, patch):
    """RFC 7396, section 2."""
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    return {key: value for key, value in result.items() if key not in patch} | {
        key: patched(result.get(key), value) for key, value in patch.items() if value is not None
    }


values = st.recursive(
    st.sampled_from([None, 1, [2]]), lambda inner: st.dictionaries(st.sampled_from("pq"), inner), max_leaves=3
)
rows = st.lists(st.fixed_dictionaries({"id": st.sampled_from("xy")}, optional={"v": values}), max_size=3)
PATHS = ["z/1.json", "z/2.json", "a/1.json"]


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.dictionaries(st.sampled_from(PATHS), rows, min_size=1), st.booleans()),
        min_size=1,
        max_size=5,
    )
)
def test_an_entity_is_always_its_layers_in_order(tmp_path_factory, steps):
    project, tree = Project(tmp_path_factory.mktemp("merge")), {}
    for number, (files, merging) in enumerate(steps, 1):
        project.repo.commit(files, f"v{number}")
        tree |= files
        project.configure(files=["z/*.json", "a/*.json"], merge=merging).extract()
        expected = {}
        for path in PATHS if merging else sorted(PATHS):
            for row in tree.get(path, []):
                expected[row["id"]] = (
                    patched(expected[row["id"]], row) if merging and row["id"] in expected else row
                )
        assert project.entities() == expected
        assert not (merging and project.problems())


def test_pruning_a_source_leaves_the_other_layers(project, layered):
    upstream, *_ = layered
    upstream.commit({"b.json": items("x", m=1)}, "v2")
    project.write_config(
        sources={"upstream": upstream}, collections={"items": {"files": "*.json", "id": "id", "merge": True}}
    )
    project.extract()
    assert project.extract(prune=True).open == {}
    assert project.entities()["x"] == {"id": "x", "n": 1, "m": 1, "deep": {"a": 1, "b": 1}, "z": None}


def test_a_null_from_set_deletes_nothing(project, layered):
    layered[2](set={"copy": "n"}).extract()
    assert project.entities()["x"]["copy"] == 1


def test_an_edit_among_many_layers_records_only_that_one(project, repo):
    repo.commit({f"{n:03}.json": items("x", n=n) for n in range(200)}, "v1")
    project.configure(merge=True).extract()
    for number, files in enumerate([{"007.json": items("x", m=1)}, {"199.json": None}], 2):
        repo.commit(files, f"v{number}")
        assert project.extract().changelog.stat().st_size < 2000
    assert project.entities() == {"x": {"id": "x", "n": 198, "m": 1}}
