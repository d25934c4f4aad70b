"""Business logic that knows only a repository, recorded for production: python pricing.py CHANGELOG_FOLDER"""

import sys
from decimal import Decimal

from pydantic import BaseModel

from tagledger.extractor import Repository, record


class Book(BaseModel):
    isbn: str
    title: str
    price: Decimal
    in_print: bool = True


def stock(books: Repository[Book]) -> None:
    books.save(Book(isbn="1", title="Dune", price=Decimal("9.90")))
    books.save(Book(isbn="2", title="Emma", price=Decimal("4.50"), in_print=False))
    books.save(Book(isbn="3", title="Ulysses", price=Decimal("12.00")))


def clear_out(books: Repository[Book]) -> None:
    for book in books.find(in_print=False):
        books.delete(book.isbn)
    for book in books.all():
        if book.price > 10:
            book.price -= 2
            books.save(book)


if __name__ == "__main__":
    with record(sys.argv[1]) as run:
        books = run.repository("books", Book, id="isbn")
        if len(books) == 0:
            with run.action("first stock"):
                stock(books)
        with run.action("clear-out"):
            clear_out(books)
    print(run.result.changelog or "Nothing changed.")
