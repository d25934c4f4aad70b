"""Going on from a log as release 1.0.0 left it."""

import hashlib
import re

from support.project import items


def as_written_by_1_0_0(project):
    """That release's problems had no code, and keys of another kind."""
    (path,) = project.changelogs.glob("*.yaml")
    body = re.sub(rb',"code":"[\w-]+"', b"", path.read_bytes().rpartition(b"digest:")[0])
    for problem in project.problems():
        body = body.replace(problem.key.encode(), problem.key[::-1].encode())
    path.write_bytes(body + b'digest: "sha256:%s"\n' % hashlib.sha256(body).hexdigest().encode())


def test_open_problems_stay_open_and_are_not_new(project, repo):
    rows = [*items("a", ""), *items("b", n="x")]
    repo.commit({"a.json": rows, "b.json": "{"}, "v1")
    project.configure(types={"n": "int"}).extract()
    as_written_by_1_0_0(project)
    keys = [problem.key for problem in project.problems()]
    repo.commit({"a.json": items("c") + rows, "b.json": "{ "}, "v2")
    result = project.extract()
    assert (result.exit_code, result.total("problems"), result.total("insert")) == (0, 0, 1)
    assert [problem.key for problem in project.problems(closed_too=True)] == keys
    assert len(project.problems()) == 3
