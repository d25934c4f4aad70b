"""Real servers and clients from conda-forge, installed into .tools/ when PATH has none."""

import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

TOOLS = Path(__file__).parents[2] / ".tools"
PACKAGES = {
    "mongod": "mongodb",
    "mongos": "mongodb",
    "mongoimport": "mongo-tools",
    "kubectl": "kubernetes-client",
    "kube-apiserver": "kubernetes-server",
    "kube-controller-manager": "kubernetes-server",
    "etcd": "etcd",
}


def tool(name):
    if found := shutil.which(name):
        return found
    prefix = TOOLS / PACKAGES[name]
    TOOLS.mkdir(exist_ok=True)
    with FileLock(TOOLS / "lock"):
        if not (prefix / "installed").exists():
            # In a process of its own, since its threads would be forked along with the parsing pool.
            subprocess.run([sys.executable, __file__, PACKAGES[name], prefix], check=False)
            assert (prefix / "installed").exists(), f"Can't install {name} from conda-forge. Put it on PATH."
    return str(prefix / "bin" / name)


async def _install(package, prefix):
    import rattler

    gateway = rattler.Gateway(cache_dir=TOOLS / "cache")
    records = await rattler.solve(
        ["conda-forge"], [package], gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, cache_dir=TOOLS / "cache", show_progress=False)
    (prefix / "installed").touch()


if __name__ == "__main__":
    import asyncio

    asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
