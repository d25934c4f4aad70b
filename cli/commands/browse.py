"""`browse`: the log as a web site."""

from contextlib import suppress
from typing import Annotated

import typer

from ...shared.log.chain import Log
from ..options import Changelogs, ConfigFile, Json, locate
from ..output.messages import say
from ..output.terminal import Style, print_json, print_lines
from ..signals import Stopped


def browse_command(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(ge=0, le=65535, metavar="N", help="0 takes any free one.")] = 8000,
    names: Annotated[
        list[str] | None,
        typer.Option("--allow-host", metavar="NAME", help="A further name by which visitors reach it."),
    ] = None,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
) -> int:
    """Serve read-only web pages of the log's releases, entities and problems. It has no login.

    \b
    Examples:
      tagledger browse
      tagledger browse --changelogs s3://your-bucket/tagledger --port 8080
    """
    from ...shared.queries.following import Follower
    from ..web.app import create_app
    from ..web.configured import source_addresses
    from ..web.serving import Listener

    where = locate(changelogs, config).storage.locate()
    addresses = source_addresses(changelogs, config)
    follower = Follower(lambda: Log(where))
    listener = Listener(host, port, names or [])
    follower.start()
    if not listener.is_private:
        say(f"There is no login: whoever can reach {host} can read the whole log.", "warning")
    # Being stopped is the one way in which it ends.
    with suppress(Stopped):
        if json:
            print_json({"url": listener.url})
        else:
            print_lines([Style().plain(f"Serving {where} at {listener.url} until Ctrl+C.")])
        listener.serve(create_app(follower, addresses, listener.names.admit))
    return 0
