"""The browser's routes, and what every answer has in common."""

from collections.abc import Callable, Mapping
from functools import partial

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from ...shared.errors import TagledgerError, UsageError
from ...shared.queries.following import Follower
from ..output.messages import as_ours
from .pages import changes, entities, problems, releases
from .pages.visit import NotIndexedError, Visit
from .rendering import Site, render

_PAGES: dict[str, Callable[[Visit], str]] = {
    "": releases.overview,
    "releases": releases.releases,
    "release": changes.release,
    "compare": changes.compare,
    "collection": entities.collection,
    "entity": entities.entity,
    "search": entities.search,
    "problems": problems.problems,
    "problem": problems.problem,
}
_HEADERS = {
    # Each page has the rest of its policy inside, as the report must.
    "Content-Security-Policy": "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # A value that is redacted later must not stay in a cache.
    "Cache-Control": "no-store",
}


def _notice(site: Site | None, status: int, title: str, message: str) -> Response:
    return Response(render("notice", site, title=title, message=message), status)


def create_app(
    follower: Follower, addresses: Mapping[str, object], answers_to: Callable[[str], bool]
) -> Flask:
    def answer(name: str) -> Response:
        site = None
        try:
            view = follower.view()
            site = Site(view.outline, addresses, served=True)
            return Response(_PAGES[name](Visit(name, request.args.to_dict(), site, view.indexing)))
        except NotIndexedError as waiting:
            response = _notice(site, 503, "Indexing the log", str(waiting))
            response.headers.update({"Refresh": "1", "Retry-After": "1"})
            return response
        except (TagledgerError, OSError) as error:
            if site and isinstance(error, UsageError):
                return _notice(site, 404, "Not found", str(error))
            return _notice(None, 503, "The log can't be read", str(as_ours(error)))

    def refuse_strangers() -> Response | None:
        if answers_to(request.headers.get("Host", "")):
            return None
        advice = (
            "This server doesn't answer to that host name. If it is its own, name it with --allow-host.\n"
        )
        return Response(advice, 421, mimetype="text/plain")

    def no_page(error: HTTPException) -> Response:
        return _notice(None, error.code or 404, error.name, "There is no such page, and none can be changed.")

    def with_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    app = Flask(__name__, static_folder=None)
    app.before_request(refuse_strangers)
    app.after_request(with_headers)
    for status in (404, 405):
        app.register_error_handler(status, no_page)
    for name in _PAGES:
        app.add_url_rule(f"/{name}", f"/{name}", partial(answer, name))
    return app
