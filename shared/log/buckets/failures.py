"""obstore's errors in our words. Its own hold URLs with tokens, and whatever the server repeated."""

import re

from ...errors import OperationError, TagledgerError, UsageError
from .clouds import Cloud

_STATUS = re.compile(r"status code: (\d{3})")
_CODE = re.compile(r"<Code>([A-Za-z]{1,60})</Code>")
_HOST = re.compile(r"Error performing \w+ https?://(?:[^/\s]*@)?([\w.:\[\]-]+)")
_WRONG_REGION = re.compile(r"redirect without LOCATION|AuthorizationHeaderMalformed|PermanentRedirect")
# A client with no keys asks these for some. They can fail for a moment, so a retry may help.
_METADATA_HOSTS = ("169.254.", "metadata.google.internal")
_BAD_KEY_CODES = ("ExpiredToken", "InvalidToken", "InvalidAuthenticationInfo", "AuthenticationFailed")
# What the debug dump holds -> the cause.
_TRANSPORT = {
    "InvalidCertificate": "its certificate isn't trusted (SSL_CERT_FILE names a private authority)",
    "TimedOut": "it doesn't answer",
    "ConnectionRefused": "the connection was refused",
    "dns error": "its name is unknown",
}


def is_missing_bucket(error: Exception) -> bool:
    return bool(re.search(r"<Code>(NoSuchBucket|ContainerNotFound)<", str(error)))


def explained(error: Exception, cloud: Cloud, url: str, verb: str) -> TagledgerError:
    """`verb` is what was tried: list, read, write to or delete from."""
    text = str(error)
    status, code, host = (
        match[1] if (match := each.search(text)) else "" for each in (_STATUS, _CODE, _HOST)
    )
    start, answer = f"Can't {verb} {url}", " ".join(filter(None, [status, code]))
    credentials = f"{cloud.credentials}, or the pod's identity"
    if host.startswith(_METADATA_HOSTS):
        return OperationError(f"{start}: no credentials were found. Check {credentials}.")
    if _WRONG_REGION.search(text):
        return UsageError(f"{start}: the bucket is in another region. Set AWS_REGION.")
    if is_missing_bucket(error) or (status == "404" and verb == "list"):
        return UsageError(f"{start}: {host} has no such bucket. Check the URL, or create the bucket.")
    if status in ("401", "403") or code in _BAD_KEY_CODES:
        return UsageError(
            f"{start}: {host} refused access ({answer}). Check {credentials}, and the bucket's policy."
        )
    if status:
        return OperationError(f"{start}: {host} answered {answer}. Check the server, then retry.")
    cause = next((cause for sign, cause in _TRANSPORT.items() if sign in text), "it gave no usable answer")
    return OperationError(
        f"{start}: the request to {host or 'the server'} failed, since {cause}. "
        "Check the network and the endpoint, then retry."
    )
