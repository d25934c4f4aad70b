import subprocess

import yaml

from support.project import ROOT
from support.tools import tool

VARIANTS = ["base", *(f"overlays/{path.name}" for path in sorted((ROOT / "k8s/overlays").iterdir()))]


def rendered(variant):
    return list(
        yaml.safe_load_all(subprocess.check_output([tool("kubectl"), "kustomize", ROOT / "k8s" / variant]))
    )


def job_spec(resource):
    """The part that holds the pod template, of a CronJob, Job or Deployment."""
    return resource["spec"]["jobTemplate"]["spec"] if resource["kind"] == "CronJob" else resource["spec"]


def workloads(resources):
    found = {
        item["metadata"]["name"]: item
        for item in resources
        if item["kind"] in ("CronJob", "Job", "Deployment")
    }
    assert found, "the manifests have no workload"
    return found
