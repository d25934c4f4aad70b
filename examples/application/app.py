"""A shop on Beanie. It counts views on imported documents, from the release v1 until v3 has arrived.

In this folder:

    python ../make_repo.py . && tagledger sync --db mongodb://localhost/shop --until v1
    python app.py mongodb://localhost/shop
    tagledger import --db mongodb://localhost/shop      # in a second terminal
"""

import asyncio
import sys
from uuid import UUID

from beanie import DecimalAnnotation, Document, PydanticObjectId, init_beanie
from pymongo import AsyncMongoClient

from tagledger.importer import wait_for_import_async, watch_imports_async

TEAPOT, KETTLE, SCOOP = (PydanticObjectId(f"65a1b2c3d4e5f6071829300{number}") for number in (1, 2, 3))


class Viewed(Document):
    name: str
    # No file has this field, so it is the application's.
    views: int = 0


class Product(Viewed):
    sku: str
    price: DecimalAnnotation
    category: int
    maker: UUID

    class Settings:
        name = "products"


class Maker(Viewed):
    id: UUID

    class Settings:
        name = "makers"


class Category(Viewed):
    id: int

    class Settings:
        name = "categories"


async def announce_new_data(url: str) -> None:
    async for new in watch_imports_async(url, interval=0.1):
        print(f"Run {new.position.run} changed {', '.join(new.collections)}.", flush=True)


async def replace_and_copy() -> None:
    for product_id in (KETTLE, SCOOP):
        product = await Product.get(product_id)
        product.views = 41
        await product.replace()  # This drops `_origin`.
    products = Product.get_pymongo_collection()
    original = await products.find_one({"_id": TEAPOT})
    await products.insert_one(original | {"_id": PydanticObjectId(), "name": "Gift teapot", "sku": "G-1"})


async def main(url: str) -> None:
    await wait_for_import_async(url, "shop", timeout=120)
    async with AsyncMongoClient(url, uuidRepresentation="standard") as client:
        await init_beanie(client.get_default_database(), document_models=[Product, Maker, Category])
        teapot = await Product.get(TEAPOT)
        shown = [teapot, await Maker.get(teapot.maker), await Category.get(teapot.category)]
        await replace_and_copy()
        announcer = asyncio.create_task(announce_new_data(url))
        last_release = asyncio.create_task(wait_for_import_async(url, "shop@v3", timeout=120))
        views = 0
        while not last_release.done():
            for document in shown:
                await document.inc({"views": 1})
            views += 1
        await last_release
        announcer.cancel()
        print(f"Counted {views} views each.")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
