"""A log in MinIO behind 30 ms of latency, beside one in a folder."""

import asyncio
import multiprocessing
import os
import re
import socket
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

from harness import SCRATCH, expecting, new_project, peak_megabytes, reset, row, timed, verdict
from large import _aged
from obstore.store import from_url
from scaling import many_changelogs

from support.buckets import NOWHERE, Minio
from tagledger.shared.log.chain import Log

LATENCY_SECONDS = 0.03
_REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) /")


async def _delay(listener, host, requests):
    async def pass_on(reader, writer, *, asking):
        with suppress(OSError):
            while data := await reader.read(1 << 20):
                if asking and _REQUEST.match(data):
                    requests.value += 1
                    await asyncio.sleep(LATENCY_SECONDS)
                writer.write(data)
                await writer.drain()
        writer.close()

    async def relay(client_reader, client_writer):
        reader, writer = await asyncio.open_connection(*host.split(":"))
        await asyncio.gather(
            pass_on(client_reader, writer, asking=True), pass_on(reader, client_writer, asking=False)
        )

    await (await asyncio.start_server(relay, sock=listener, backlog=1024)).serve_forever()


@contextmanager
def _distant_minio():
    """Yields the server, and a count of the requests that were delayed."""
    context = multiprocessing.get_context("fork")
    requests = context.Value("q", lock=False)
    with (
        tempfile.TemporaryDirectory(dir=SCRATCH) as folder,
        Minio(Path(folder)) as minio,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        relay = context.Process(target=lambda: asyncio.run(_delay(listener, minio.host, requests)))
        relay.start()
        endpoint = minio.endpoint(f"127.0.0.1:{listener.getsockname()[1]}")
        try:
            with patch.dict(os.environ, NOWHERE | {"AWS_ENDPOINT_URL": endpoint, "no_proxy": "127.0.0.1"}):
                yield minio, requests
        finally:
            relay.kill()


def bucket_imports():
    _imports(_aged(10_000, 10_000), "10,000 runs")
    _imports(many_changelogs(10_000), "10,000 runs with no checkpoint")


def _imports(project, what):
    with _distant_minio() as (minio, requests):
        url = minio.new_url()
        direct = from_url(url, endpoint=minio.endpoint(), client_options={"allow_http": True})
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda path: direct.put(path.name, path), project.changelogs.glob("[!.]*")))

        def importing(address, database, written):
            return timed(
                project,
                *("import", "--json", "--changelogs", address, "--db", f"sqlite:///{database}"),
                before=lambda: written and (project.path / database).unlink(missing_ok=True),
                check=expecting(written=written),
            )

        for title, written in (("Fresh", 10_000), ("Idle", 0)):
            sides = [importing(url, "bucket.db", written), importing("changelogs", "folder.db", written)]
            requests.value, rounds = 0, 3
            pairs = [[measure() for measure in sides] for _ in range(rounds)]
            bucket, folder = map(statistics.median, zip(*pairs, strict=True))
            row(
                f"{title} import of {what} from a bucket",
                f"{bucket:.2f} s beside {folder:.2f} s",
                f"{requests.value // rounds:,} requests; {bucket - folder:.2f} s more, at most 2",
                verdict(bucket - folder <= 2),
            )


def bucket_publish():
    """100 tags, each of which changes all of 10 MB of records."""
    project = new_project().configure()
    for tag in range(100):
        records = [{"id": str(number), "text": f"{tag:04}" * 2500} for number in range(1000)]
        project.repo.commit({"a.json": records}, f"v{tag}")
    in_folder = peak_megabytes(project, "extract")
    reset(project)
    with _distant_minio() as (minio, requests):
        url = minio.new_url()
        publishing = peak_megabytes(project, "extract", "--changelogs", url)
        count, size = requests.value, Log(url).head.size
        reading = peak_megabytes(project, "verify", "--changelogs", url)
    row(
        f"A first run that publishes {size / 1e9:.2f} GB to a bucket",
        f"{publishing:.0f} MB beside {in_folder:.0f} MB",
        f"{count} requests; at most 500 MB; `verify` of it takes {reading:.0f} MB",
        verdict(publishing <= 500),
    )
