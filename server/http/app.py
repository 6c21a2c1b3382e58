"""The web application: the API, the dashboard's files, signing in, and the health check."""

from contextlib import suppress
from pathlib import Path

import anyio
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, RedirectResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles

from ...scheduler.access import tokens
from ...scheduler.errors import Missing, Refusal, StoreError
from ...scheduler.services import Services
from ...scheduler.text import storable
from ...scheduler.time.durations import SECOND
from ...scheduler.worker import Worker
from ..version import VERSION
from .api import build_api
from .guard import session_cookie

DASHBOARD = Path(__file__).with_name("dashboard")
HEALTH_SECONDS = 1


def build_app(s: Services, writer: Worker, reader: Worker) -> FastAPI:
    # The built-in documentation pages load their scripts from elsewhere.
    app = FastAPI(title="wakeloop", version=VERSION, openapi_url="/api/openapi.json", docs_url=None, redoc_url=None)
    app.router.redirect_slashes = False
    app.include_router(api := build_api(s, writer, reader))

    @app.exception_handler(405)
    async def wrong_method(request: Request, error: Exception) -> Response:
        # The router itself names only the methods of the first route that has the path.
        routes = [
            route for route in api.routes if isinstance(route, APIRoute) and route.path_regex.match(request.url.path)
        ]
        allowed = ", ".join(sorted({method for route in routes for method in route.methods or ()} or {"GET"}))
        return JSONResponse({"detail": f"This path takes {allowed}."}, 405, {"allow": allowed})

    @app.exception_handler(Refusal)
    async def refused(request: Request, refusal: Refusal) -> Response:
        status = 404 if isinstance(refusal, Missing) else 503 if isinstance(refusal, StoreError) else 409
        return _problem(status, str(refusal))

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        problems = [f"{'.'.join(map(str, each['loc']))[:100]}: {each['msg']}." for each in error.errors()[:5]]
        return _problem(422, " ".join(problems))

    @app.get("/health")
    async def health() -> Response:
        """Needs no token. 200 while the store answers, else 503."""
        with suppress(StoreError), anyio.move_on_after(HEALTH_SECONDS):
            await reader.call(lambda s: s.store.servers.nodes())
            if not writer.is_refused:
                return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "the store cannot be reached"}, 503)

    @app.get("/login", include_in_schema=False)
    async def sign_in(request: Request, code: str = "") -> Response:
        session = await writer.call(tokens.sign_in, code)
        if session is None:
            return _problem(401, "This link is used up or out of date. For another, run `wakeloop token link`.")
        response = RedirectResponse("/", 303)
        lasts, secure = tokens.SESSION_LASTS // SECOND, request.url.scheme == "https"
        response.set_cookie(session_cookie(request), session, lasts, secure=secure, httponly=True, samesite="strict")
        return response

    @app.get("/", include_in_schema=False)
    async def dashboard() -> Response:
        return FileResponse(DASHBOARD / "index.html")

    app.mount("/static", StaticFiles(directory=DASHBOARD))
    return app


def _problem(status: int, detail: str) -> Response:
    return JSONResponse({"detail": storable(detail)}, status)
