"""A made-up shop's products, their makers and their categories, over three releases."""

import json

MAKER = "8f14e45f-ceea-467f-a8d5-5c3f1b2d9a01"


def product(number, name, sku, price, **more):
    fields = {"name": name, "sku": sku, "price": {"$numberDecimal": price}, "category": 1, "maker": MAKER}
    return json.dumps({"_id": {"$oid": f"65a1b2c3d4e5f6071829300{number}"}} | fields | more)


def files(maker, category, *products):
    return {
        "products.json": "\n".join(products),
        "makers.yaml": f"- uuid: {MAKER}\n  name: {maker}\n  place: [135.8, 34.9]\n",
        "categories.csv": f"number,name\n1,{category}\n",
    }


def releases():
    kettle, scoop = product(2, "Kettle", "K-1", "49.00"), product(3, "Scoop", "S-1", "3.50")
    yield (
        "v1",
        "2026-01-05",
        files("Uji", "Pots", product(1, "Teapot", "T-1", "24.00", new=True), kettle, scoop),
    )
    yield "v2", "2026-02-05", files("Uji Kiln", "Ware", product(1, "Teapot", "T-1", "26.00"), kettle, scoop)
    # The teapot and the kettle swap their codes, and the scoop goes.
    teapot, kettle = product(1, "Teapot", "K-1", "27.50"), product(2, "Iron kettle", "T-1", "52.00")
    yield "v3", "2026-03-05", files("Uji Kilns", "Teaware", teapot, kettle)
