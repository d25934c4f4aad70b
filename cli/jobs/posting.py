"""Posting to a monitoring service."""

import re
from base64 import b64encode
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

_TIMEOUT_SECONDS = 10
_MOST_REDIRECTS = 5
# 303 is left out, since it asks for a GET.
_MOVED = (301, 302, 307, 308)


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow with a GET, and no body."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def is_url(target: str) -> bool:
    return target.startswith(("http://", "https://"))


def shown(target: str) -> str:
    """A webhook's path is its secret, so only the host is named."""
    if not is_url(target):
        return target
    # An `@` further on is the path's, or ends a password with a raw `/`. Either way, the host is in doubt.
    found = re.fullmatch(r"(\w+://)(?:[^/?#]*@)?([^/?#@]*)(?:[/?#][^@]*)?", target)
    return found[1] + found[2] if found else "its URL"


def post(url: str, headers: dict[str, str], data: bytes) -> None:
    parts = urlsplit(url)
    user_info, _, host = parts.netloc.rpartition("@")
    if user_info:
        headers = headers | {"Authorization": f"Basic {b64encode(unquote(user_info).encode()).decode()}"}
    url = parts._replace(netloc=host).geturl()
    for _ in range(_MOST_REDIRECTS):
        try:
            build_opener(_NoRedirects).open(Request(url, data, headers), timeout=_TIMEOUT_SECONDS).close()
            return
        except HTTPError as answer:
            with answer:
                if answer.code // 100 != 3 or "Location" not in answer.headers:
                    raise
                url = _next_url(url, answer)
    raise URLError("it redirects again and again")


def _next_url(url: str, answer: HTTPError) -> str:
    """The body and the credentials stay with the host that was named, and keep their encryption."""
    moved = urljoin(url, answer.headers["Location"])
    old, new = urlsplit(url), urlsplit(moved)
    if answer.code in _MOVED and new.hostname == old.hostname and new.scheme in (old.scheme, "https"):
        return moved
    place = shown(moved) if is_url(moved) else "another scheme"
    raise URLError(f"it redirects ({answer.code}) to {place}, where the POST isn't repeated")
