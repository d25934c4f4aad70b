# MOVED
from .ledger import KnownTags as KnownTags
from .ledger import LedgerEntry as LedgerEntry
from .ledger import SupplyTracker as SupplyTracker
from .ledger import update_known_tags as update_known_tags
