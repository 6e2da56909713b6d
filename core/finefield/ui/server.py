"""The web server, the same for `finefield` and for `streamlit run app.py`."""

import html
import ipaddress
import socket
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import streamlit as st
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from finefield.errors import FinefieldError
from finefield.report.library import library_path
from finefield.resources import resource
from finefield.ui import frame, settings, workspace
from finefield.ui.access import Access, token_for


def options(host: str | None = None) -> dict[str, Any]:
    """The arguments of `st.App`, for a server that listens on `host`, or else where Streamlit's settings say."""
    host, chosen = host or st.get_option("server.address") or "0.0.0.0", settings.current()
    token = token_for(chosen.workspace)

    @asynccontextmanager
    async def announce(_: st.App) -> AsyncIterator[None]:
        url = _url(host, st.get_option("server.port"), token)
        print(f"Finefield is at {url}\nProjects are saved in {chosen.workspace}. Ctrl+C stops it.", flush=True)
        with ExitStack() as stack:
            if chosen.open_browser:
                with suppress(OSError):  # the link has been printed
                    page = stack.enter_context(_leading_to(url))
                    threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
            yield

    return {
        "lifespan": announce,
        "middleware": [Middleware(Access, token=token)],
        "on_script_error": frame.on_error,
        "routes": [
            Route("/finefield/plotly.min.js", _plotly_script),
            Route("/finefield/deck.min.js", lambda _: FileResponse(library_path(), media_type="text/javascript")),
            Mount("/finefield/assets", StaticFiles(directory=resource("assets"))),
        ],
    }


def serve(host: str, port: int | None) -> None:
    """Run the dashboard until it is interrupted."""
    _check_address(host, port)
    config = dict(_flat(tomllib.loads((resource(".streamlit") / "config.toml").read_text("utf-8"))))
    # Elsewhere the machine's names are not known, and the token does the work of the list.
    config["server.allowedHosts"] = [*config["server.allowedHosts"], host if _is_loopback(host) else "*"]
    st.App(frame.main, **options(host)).run(config=config | {"server.address": host, "server.port": port})


def _check_address(host: str, port: int | None) -> None:
    try:
        socket.create_server((host, port or 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise FinefieldError(
            f"Cannot listen on {host}, port {port or 8501}: {error.strerror}. Choose another --port or --host."
        ) from error


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@contextmanager
def _leading_to(url: str) -> Iterator[Path]:
    """A private page that leads on to `url`, since every account can read a browser's command line.

    It is in the workspace because a browser installed as a snap cannot read the temporary folder.
    """
    with TemporaryDirectory(dir=workspace.scratch(), prefix="open-", ignore_cleanup_errors=True) as folder:
        page, link = Path(folder) / "finefield.html", html.escape(url)
        page.write_text(f'<meta http-equiv="refresh" content="0;url={link}"><a href="{link}">Finefield</a>', "utf-8")
        yield page


def _url(host: str, port: int, token: str) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    return f"{scheme}://{name}:{port}/?token={quote(token, safe='')}"


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        yield from _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]


def _plotly_script(_: Request) -> FileResponse:
    return FileResponse(str(files("plotly") / "package_data" / "plotly.min.js"), media_type="text/javascript")
