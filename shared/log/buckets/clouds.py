"""What differs between the clouds: their variables, and how to connect."""

import os
import re
from datetime import timedelta
from typing import Any, NamedTuple

from obstore.store import AzureStore, GCSStore, S3Store

from ...errors import UsageError

Store = S3Store | GCSStore | AzureStore

RETRIES = 5
SILENCE_SECONDS = 7.0
# The wait for an answer includes sending the request, and any copy that the server makes for it.
_PATIENT_SECONDS = 900
_RETRY_SECONDS = 10


class Cloud(NamedTuple):
    store: type[Store]
    variable_prefix: str
    # The variables to check when access is refused.
    credentials: str
    keys: dict[str, Any]


CLOUDS = {
    "s3": Cloud(
        S3Store,
        "AWS_",
        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        {"conditional_put": "etag", "copy_if_not_exists": "multipart"},
    ),
    "gs": Cloud(GCSStore, "GOOGLE_", "GOOGLE_APPLICATION_CREDENTIALS", {}),
    "az": Cloud(AzureStore, "AZURE_", "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY", {}),
}

_ENDPOINT = re.compile(r"AWS_ENDPOINT(_URL(_S3)?)?|AZURE_(STORAGE_)?ENDPOINT|GOOGLE_BASE_URL")
_ONE_WORD = re.compile(
    r"AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|(SESSION_)?TOKEN|(DEFAULT_)?REGION)|AZURE_STORAGE_(\w+_KEY|\w*TOKEN)"
    r"|AZURE_STORAGE_ACCOUNT_NAME|GOOGLE_BEARER_TOKEN"
)
_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w./~%-]*)?", re.ASCII)


def endpoints(cloud: Cloud) -> list[str]:
    """Those that the environment names. It checks the variables too, since obstore panics at some values."""
    found: list[str] = []
    for name, value in sorted(os.environ.items()):
        if not name.startswith(cloud.variable_prefix):
            continue
        if _ENDPOINT.fullmatch(name):
            if not _URL.fullmatch(value):
                raise UsageError(
                    f"{name} should be a plain URL, such as https://host:9000. Mend or unset it."
                )
            found.append(value)
        elif _ONE_WORD.fullmatch(name) and re.search(r"[^!-~]", value):
            raise UsageError(f"{name} holds a space, a line break or a character outside ASCII. Remove that.")
    return found


def connect(cloud: Cloud, bucket: str, prefix: str, *, patient: bool) -> Store:
    silence = timedelta(seconds=_PATIENT_SECONDS if patient else SILENCE_SECONDS)
    return cloud.store(
        bucket,
        prefix=prefix or None,
        client_options={
            "allow_http": any(url.startswith("http:") for url in endpoints(cloud)),
            "read_timeout": silence,
            # This one covers a whole body, which must not time out while it flows.
            "timeout": timedelta(days=1),
        },
        retry_config={"max_retries": RETRIES, "retry_timeout": timedelta(seconds=_RETRY_SECONDS)},
        **cloud.keys,
    )
