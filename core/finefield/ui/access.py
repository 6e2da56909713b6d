"""Who may talk to the server. Streamlit checks only the WebSocket; this checks every request."""

import ipaddress
import secrets
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Even if some text escaped its escaping, the browser would fetch nothing from elsewhere.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    """Middleware. Without a `token` only this machine is served; with one, only those who know it."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            answer = self._intercept(HTTPConnection(scope))
        except ValueError:
            answer = _refusal("The request is malformed.")
        if answer is None:
            await self.app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await answer(scope, receive, send_with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        host = request.headers.get("host", "")
        # Streamlit would ask an outside service for this machine's address before it refused a foreign origin.
        if "origin" in request.headers and urlsplit(request.headers["origin"]).netloc != host:
            return _refusal("Finefield does not answer requests from other sites.")
        if self.token is None:
            client = request.client.host if request.client else None
            if is_loopback(urlsplit(f"//{host}").hostname) and is_loopback(client):
                return None
            return _refusal("Finefield answers only at localhost. To reach it from elsewhere, start it with --host.")
        # Cookies ignore ports, so each server on a machine needs a name of its own.
        cookie = f"finefield-{(request.scope.get('server') or ('', 0))[1]}"
        if secrets.compare_digest(request.query_params.get("token", "").encode(), self.token.encode()):
            rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
            response = RedirectResponse("/" + request.scope["path"].lstrip("/\\") + (f"?{rest}" if rest else ""), 303)
            response.set_cookie(cookie, self.token, httponly=True, samesite="lax", secure=request.url.is_secure)
            return response
        if secrets.compare_digest(request.cookies.get(cookie, "").encode(), self.token.encode()):
            return None
        return _refusal("This dashboard needs its access token. Open the link that was printed when it started.")


def _refusal(reason: str) -> Response:
    return PlainTextResponse(reason, 403)
