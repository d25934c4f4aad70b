"""Where a source lives, with its credentials kept apart from everything that is shown or stored."""

import os
import re
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from ...shared.errors import UsageError
from ...shared.text import redacted
from ..config.schema import Source

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|CREDENTIAL|(KEYS?|(^|_)PAT)\d*(_|$)", re.IGNORECASE)
# A password can hold a raw `/`, which shows as a port that is no number.
_HTTP = re.compile(r"(https?://)(?:([^/]*|[^/:\[]*:(?![0-9]+/).*)@)?([^/?#]*)(.*)", re.IGNORECASE | re.DOTALL)
_SCHEMES = ("http", "https", "ssh", "git", "file", "git+ssh", "ssh+git")
_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$TAGLEDGER_GIT_USER" "$TAGLEDGER_GIT_PASSWORD"; }; f'


@dataclass
class Remote:
    url: str = field(repr=False)
    timeout: float
    shown: str = ""
    # A repository on this machine, whose objects the cache borrows rather than copies.
    folder: Path | None = None
    git_config: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]], repr=False)
    environment: dict[str, str] = field(default_factory=dict[str, str], repr=False)
    secrets: list[str] = field(default_factory=list[str], repr=False)

    @classmethod
    def of(cls, source: Source, base: Path) -> "Remote":
        remote = cls(_expanded(source.url), source.timeout)
        variables = _VARIABLE.findall(source.url)
        named_secret = [os.environ[name].strip() for name in variables if _SECRET_NAME.search(name)]
        remote.secrets += named_secret
        if http := _HTTP.fullmatch(remote.url):
            remote._use_http(http, _token(base, source.token_file), from_variables=bool(variables))
        elif not re.match(r"[^/]+:", remote.url):
            path = (base / Path(remote.url).expanduser()).resolve()
            remote.url, remote.folder = str(path), None if path.is_file() else path
        elif "::" in remote.url.partition("/")[0].partition("[")[0] or (
            "://" in remote.url and not remote.url.startswith(tuple(f"{scheme}://" for scheme in _SCHEMES))
        ):
            raise UsageError(
                "Its `url` has a scheme that isn't supported. Use https, ssh, git, file or a path."
            )
        else:
            remote.secrets += re.findall(r"://[^/:@]*:([^/]*)@", remote.url)
        # A user's name can be part of the path as well, so only sure secrets are blanked out here.
        remote.shown = redacted(
            re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", remote.url.partition("?")[0]), named_secret
        )
        if remote.url.startswith(("/", "file://")):
            # git refuses to serve a repository that another user owns, as mounted volumes often are.
            remote.git_config.append(("remote.tagledger.uploadpack", "git -c 'safe.directory=*' upload-pack"))
        return remote

    def _use_http(self, parts: re.Match[str], token: str | None, *, from_variables: bool) -> None:
        scheme, user_info, host, rest = parts.groups()
        if ":" in host and re.search("(?<!/)@", rest.partition("?")[0]):
            raise UsageError(
                "Its `url` seems to have a `/` in its password. Write that as %2F, and an `@` in the path "
                "as %40, or use `token_file`."
            )
        self.url = scheme + host + rest
        self.secrets += [pair.partition("=")[2] or pair for pair in rest.partition("?")[2].split("&")]
        user, _, password = map(unquote, (user_info or "").partition(":"))
        if token:
            user, password = token.split(":", 1) if ":" in token else (user or "x-access-token", token)
        if not user and not password:
            return
        secret = password or user
        self.secrets += [secret, quote(secret, safe=""), b64encode(f"{user}:{password}".encode()).decode()]
        if password and len(user) >= 20:  # `TOKEN:x-oauth-basic`
            self.secrets.append(user)
        self.environment = {"TAGLEDGER_GIT_USER": user, "TAGLEDGER_GIT_PASSWORD": password}
        if password or from_variables:
            # The user's own helpers would be handed the secret to store.
            self.git_config.append(("credential.helper", ""))
        self.git_config.append((f"credential.{scheme}{host}.helper", _HELPER))

    def redacted(self, text: str) -> str:
        return redacted(text, self.secrets)


def _expanded(text: str) -> str:
    for name in _VARIABLE.findall(text):
        if name not in os.environ:
            raise UsageError(f"The environment variable {name} is not set. Set it, or change the config.")
    return _VARIABLE.sub(lambda match: os.environ[match[1]].strip(), text)


def _token(base: Path, token_file: str | None) -> str | None:
    if token_file is None:
        return None
    path = base / Path(_expanded(token_file)).expanduser()
    try:
        words = path.read_text(encoding="utf-8-sig", errors="replace").split()
    except OSError as error:
        raise UsageError(f"Can't read its `token_file` {path}: {error.strerror}. Check the path.") from None
    if len(words) != 1:
        raise UsageError(f"Its `token_file` {path} should hold one token, or user:token, and nothing else.")
    return words[0]
