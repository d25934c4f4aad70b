"""Each container's real command, arguments and environment, run against folders laid out as its mounts."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.buckets import NOWHERE
from support.databases import records
from support.manifests import VARIANTS, job_spec, rendered, workloads
from support.project import ROOT, TAGLEDGER, finish
from support.web import serving

DOCKERFILE = (ROOT / "Dockerfile").read_text()


class Cluster:
    def __init__(self, project, variant, secrets):
        self._project, self._secrets = project, secrets
        self._resources = rendered(variant)

    def start(self, name):
        pod = job_spec(workloads(self._resources)[name])["template"]["spec"]
        container = pod.get("initContainers", pod["containers"])[0]
        root = Path(tempfile.mkdtemp(prefix="pod", dir=self._project.path))
        volumes = {volume["name"]: volume for volume in pod.get("volumes", [])}
        for mount in container.get("volumeMounts", []):
            self._mount(root / mount["mountPath"][1:], volumes[mount["name"]])
        variables = dict(re.findall(r"^ENV (TAGLEDGER\w+)=(.*)", DOCKERFILE, re.MULTILINE))
        variables = {key: value and f"{root}{value}" for key, value in variables.items()}
        variables |= NOWHERE
        for source in container.get("envFrom", []):
            if config := source.get("configMapRef"):
                variables |= self.config_map(config["name"])
            else:
                variables |= self._secrets[source["secretRef"]["name"]]
        for variable in container["env"]:
            variables[variable["name"]] = self._value(variable, root)
        entrypoint = json.loads(re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.MULTILINE)[1])
        command = [*entrypoint[entrypoint.index("--") + 1 :], *container["args"]]
        image = {"PATH": f"{Path(TAGLEDGER).parent}:{os.environ['PATH']}", "HOME": "/dev/null/home"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=image | variables, cwd=root, **pipes)

    def _value(self, variable, root):
        source = variable.get("valueFrom", {})
        if secret := source.get("secretKeyRef"):
            return self._secrets[secret["name"]]
        if config := source.get("configMapKeyRef"):
            return self.config_map(config["name"])[config["key"]]
        return re.sub(r"(^|[ =])/", rf"\1{root}/", variable["value"])

    def config_map(self, name):
        """Its name may lack the digest that kustomize adds."""
        maps = [item for item in self._resources if item["kind"] == "ConfigMap"]
        (data,) = (item["data"] for item in maps if item["metadata"]["name"].startswith(name))
        return data

    def _mount(self, path, volume):
        if claim := volume.get("persistentVolumeClaim"):
            (self._project.path / claim["claimName"] / "lost+found").mkdir(parents=True, exist_ok=True)
            path.symlink_to(self._project.path / claim["claimName"])
            return
        path.mkdir()
        if config := volume.get("configMap"):
            files = self.config_map(config["name"])
            (path / "..2027_01_02").mkdir()
            (path / "..data").symlink_to("..2027_01_02")
            for name, text in files.items():
                (path / "..data" / name).write_text(
                    re.sub(r"https://\S+", f"file://{self._project.repo}", text)
                )
                (path / name).symlink_to(f"..data/{name}")

    def run(self, *names):
        return [finish(self.start(name)) for name in names]


@pytest.mark.parametrize(
    ("variant", "jobs", "collections"),
    [
        ("base", ["import", "extract", "import"], ["mime_types"]),
        ("overlays/sync", ["sync"], ["mime_types"]),
        ("overlays/replay", ["extract", "replay"], ["mime_types"]),
        (
            "overlays/two-teams",
            ["extract-catalogue", "import-catalogue", "import-rules", "extract-rules", "import-rules"],
            ["products", "rules"],
        ),
    ],
)
def test_the_data_arrives_and_so_does_a_new_tag(project, repo, mongo, variant, jobs, collections):
    cluster = Cluster(project, variant, {"tagledger-db": mongo.url, "tagledger-replay-db": mongo.url})
    for version in (1, 2):
        repo.commit({"db.json": {"text/css": {"version": version}}}, f"v{version}")
        cluster.run(*(f"tagledger-{job}" for job in jobs))
        assert [records(mongo, name) for name in collections] == [{"text/css": {"version": version}}] * len(
            collections
        )
    assert not list(project.path.glob("pod*/*.*")), "a pod wrote outside its mounts"


def test_a_second_cluster_imports_from_the_firsts_bucket(project, repo, new_database, s3):
    url, access = s3.new_url(), {"AWS_ENDPOINT_URL": s3.endpoint()}
    repo.commit({"db.json": {"text/css": {}}}, "v1")
    for variant, jobs, accounts in (
        ("bucket", ["import", "extract", "import"], ["reader", "writer"]),
        ("importer", ["import"], ["reader"]),
    ):
        database = new_database("standalone")
        secrets = {"tagledger-db": database.url} | {f"tagledger-bucket-{name}": access for name in accounts}
        cluster = Cluster(project, f"overlays/{variant}", secrets)
        cluster.config_map("tagledger-bucket")["TAGLEDGER_CHANGELOGS"] = url
        cluster.run(*(f"tagledger-{job}" for job in jobs))
        assert records(database, "mime_types") == {"text/css": {}}
    assert "PersistentVolumeClaim" not in str(rendered("overlays/bucket"))
    assert list(workloads(rendered("overlays/importer"))) == ["tagledger-import"]


def test_the_live_pod_syncs_until_it_is_stopped(project, repo, mongo):
    repo.commit({"db.json": {"text/css": {}}}, "v1")
    pod = Cluster(project, "overlays/live", {"tagledger-db": mongo.url}).start("tagledger-sync")
    try:
        assert any("Imported run 1" in line for line in pod.stdout)
    finally:
        pod.terminate()
    finish(pod)
    assert records(mongo, "mime_types") == {"text/css": {}}


def test_the_application_waits_for_the_import(project, repo, mongo):
    repo.commit({"db.json": {"text/css": {}}}, "v1")
    cluster = Cluster(project, "overlays/wait", {"tagledger-db": mongo.url, "application-db": mongo.url})
    waiting = cluster.start("application")
    assert "Waiting" in waiting.stderr.readline()
    cluster.run("tagledger-extract")
    assert waiting.poll() is None
    cluster.run("tagledger-import")
    assert "Ready" in finish(waiting).out


def test_each_pod_pushes_its_metrics_to_where_the_config_map_says(project, repo, mongo):
    repo.commit({"db.json": {"text/css": {}}}, "v1")
    cluster, paths = Cluster(project, "base", {"tagledger-db": mongo.url}), []
    with serving(lambda request, _: (paths.append(request.path) or 200, {}, b"")) as host:
        cluster.config_map("tagledger-monitoring")["metrics"] = f"http://{host}"
        cluster.run("tagledger-extract", "tagledger-import")
    assert [re.search(r"/command/(\w+)", path)[1] for path in paths] == ["extract", "import"]


def test_an_empty_secret_is_an_error(project):
    assert (
        "is empty" in finish(Cluster(project, "base", {"tagledger-db": ""}).start("tagledger-import"), 2).err
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_pod_is_confined_and_gets_only_its_own_secrets(variant):
    for name, workload in workloads(rendered(variant)).items():
        job = job_spec(workload)
        pod = job["template"]["spec"]
        assert pod["automountServiceAccountToken"] is False
        for container in (*pod["containers"], *pod.get("initContainers", [])):
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert set(container["resources"]) == {"requests", "limits"}
        assert ("tagledger-git" in str(pod), "TAGLEDGER_DB" in str(pod)) == (
            "extract" in name or "sync" in name,
            "extract" not in name,
        )
        if workload["kind"] == "Deployment":
            continue
        mounts = {mount["name"]: mount for mount in pod["containers"][0]["volumeMounts"]}
        on_volume = "changelogs" in mounts
        writes = not mounts["changelogs"].get("readOnly") if on_volume else "bucket-writer" in str(pod)
        assert writes == ("extract" in name or "sync" in name)
        assert job["activeDeadlineSeconds"]
        assert [
            rule["onExitCodes"]["values"]
            for rule in job["podFailurePolicy"]["rules"]
            if rule["action"] == "FailJob"
        ] == [[2, 3, 4, 5]]
        if workload["kind"] == "CronJob":
            assert (workload["spec"]["concurrencyPolicy"], workload["spec"]["timeZone"]) == (
                "Forbid",
                "Etc/UTC",
            )
