"""A made-up product taxonomy, over two releases."""

import json


def node(title, **children):
    return {"title": title, "children": children}


def releases():
    first = node("Drinks", tea=node("Tea", green=node("Green"), herbal=node("Herbal")), coffee=node("Coffee"))
    yield "v1", "2026-01-05", {"drinks.json": json.dumps({"drinks": first})}
    second = node(
        "Drinks", tea=node("Tea", green=node("Green tea", matcha=node("Matcha"))), coffee=node("Coffee")
    )
    yield "v2", "2026-02-05", {"drinks.json": json.dumps({"drinks": second})}
