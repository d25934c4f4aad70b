"""What the config knows and the log doesn't: where each source lives."""

from pathlib import Path

from ...shared.records.fields import is_mapping
from ..options import DEFAULT_CONFIG


def source_addresses(changelogs: str | None, config: Path | None) -> dict[str, object]:
    """As written, with no variable expanded. Beside --changelogs, only a config that was named counts."""
    if config is None and (changelogs or not DEFAULT_CONFIG.exists()):
        return {}
    from ...extractor.config.keys import ConfigKeys

    sources = ConfigKeys(config or DEFAULT_CONFIG).keys.get("sources")
    listed = sources.items() if is_mapping(sources) else ()
    return {name: source.get("url") if is_mapping(source) else source for name, source in listed}
