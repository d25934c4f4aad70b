"""Everything that a package needs, however indirectly: python query.py mongodb://HOST/DATABASE PACKAGE"""

import sys
from typing import Any

from pymongo import MongoClient

url, package = sys.argv[1:]
walk = {
    "from": "dependencies",
    "startWith": "$name",
    "connectFromField": "requires",
    "connectToField": "package",
    "as": "edges",
}
client: MongoClient[dict[str, Any]] = MongoClient(url)
with client:
    for found in client.get_default_database().packages.aggregate(
        [{"$match": {"_id": package}}, {"$graphLookup": walk}]
    ):
        print(*sorted({edge["requires"] for edge in found["edges"]}))
