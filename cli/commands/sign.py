"""`sign`."""

from typing import Annotated

import typer

from ...shared.errors import UsageError
from ..options import Changelogs, ConfigFile, Json, LogFormat, SigningKey, TrustFile, locate
from ..output.terminal import Style, print_json, print_lines


def sign_command(
    digest: Annotated[
        str | None, typer.Argument(metavar="DIGEST", help="Vouch for the head that has this digest.")
    ] = None,
    signing_key: SigningKey = None,
    trust: TrustFile = None,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
    log_format: LogFormat = "text",
) -> int:
    """Sign the log as it stands: to begin signing, or to rotate a key.

    \b
    Examples:
      tagledger sign --signing-key key sha256:3fa1…
      tagledger sign --signing-key new --trust old.pub
    """
    from ...extractor.run.sign import sign_log

    if signing_key is None:
        raise UsageError("Name an SSH private key with --signing-key.")
    result = sign_log(locate(changelogs, config).storage, signing_key, digest=digest, trust=trust)
    if json:
        print_json({"changelog": result.as_json()["changelog"]})
    else:
        line = f"Signed the log in {result.changelog}." if result.changelog else "This key signed the head."
        print_lines([Style().plain(line)])
    return 0
