"""The config as the base revision had it. With no log, nothing else can tell what an edit to it does."""

from pathlib import Path

from ...shared.errors import UsageError
from ..config.load import load_config
from ..config.schema import Collection, Config
from ..git.checkout import Checkout
from ..git.joined import Joined


def _hooks(collection: Collection) -> set[str]:
    return set(filter(None, (collection.parse, collection.transform, collection.model)))


def earlier_config(
    config: Config, checkout: Checkout, trees: Joined, tree: str, scratch: Path
) -> Config | None:
    """Today's config with the collections of that tree's. None if it has none that differ and can be used."""
    if config.file is None or not (path := config.file.resolve()).is_relative_to(checkout.top):
        return None
    if (data := trees.file(tree, path.relative_to(checkout.top))) in (None, path.read_bytes()):
        return None
    (copy := scratch / "config.yaml").write_bytes(data or b"")
    try:
        earlier = load_config(copy)
    except UsageError:
        return None
    # What was fetched is data, so it doesn't get to name code.
    allowed = {hook for collection in config.collections.values() for hook in _hooks(collection)}
    collections = {
        name: usable
        for name, old in earlier.collections.items()
        if (usable := old if _hooks(old) <= allowed else config.collections.get(name))
    }
    if earlier.sources.keys() != config.sources.keys() or not collections:
        return None
    return config.model_copy(update={"collections": collections})
