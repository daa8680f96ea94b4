"""What stands before every route: host, origin, token, size, language and wording."""

from collections.abc import Iterable
from hmac import compare_digest

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fitline.messages import LANGUAGES, _, language
from fitline.spelling import Option, spelling
from fitline.web.access import LOOPBACK, MEGABYTE, Access, too_large
from fitline.web.controls import as_control, as_json

OTHER_MEGABYTES = 16  # for a body that is not an upload, since it is held in memory
HEADERS = [
    # Plotly writes style attributes. Scripts come from this server's files alone.
    (
        b"content-security-policy",
        b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        b"base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
]


class Guard:
    """Plain ASGI, because Starlette's friendlier middleware costs more than a prediction."""

    def __init__(self, app: ASGIApp, access: Access, lang: str | None) -> None:
        self.app, self.access, self.lang = app, access, lang

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        request.state.cookies = added = list[tuple[bytes, bytes]]()
        caching = b"no-cache" if scope["path"].startswith("/static/") else b"no-store"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                ours = [*HEADERS, (b"cache-control", caching), *added]
                message["headers"] = [*message["headers"], *ours]
            await send(message)

        speller = as_json if scope["path"].startswith("/api/") else as_control
        with language(self._language(request)), spelling(speller):
            answer = self._foreign(request) or self._without_token(request) or self.app
            await answer(scope, self._bounded(request, receive), send_with_headers)

    def _language(self, request: HTTPConnection) -> str | None:
        if (asked := request.query_params.get("lang")) in LANGUAGES:
            set_cookie(request, "lang", str(asked))
            return asked
        if (kept := cookie(request, "lang")) in LANGUAGES:
            return kept
        chinese = request.headers.get("accept-language", "").startswith("zh")
        return self.lang or ("zh" if chinese else None)

    def _foreign(self, request: HTTPConnection) -> Response | None:
        """A foreign Host is how a web site reaches a local server through its own DNS name."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        name, _colon, port = host.rpartition(":")
        name = name if port.isdigit() else host
        if self.access.token is None and name.strip("[]") not in LOOPBACK:
            return refusal(403, _("This server answers only to 127.0.0.1 and localhost."))
        # A proxy may change the Host, but no page can forge a browser's Sec-Fetch-Site.
        own = origin is None or origin.lower() in (f"http://{host}", f"https://{host}")
        if not own and request.headers.get("sec-fetch-site") != "same-origin":
            return refusal(403, _("This server does not answer other sites' pages."))
        return None

    def _without_token(self, request: HTTPConnection) -> Response | None:
        if (token := self.access.token) is None:
            return None
        secret = token.encode()
        if compare_digest(request.query_params.get("token", "").encode(), secret):
            set_cookie(request, "token", secret.hex())
            return RedirectResponse("/", 303)  # takes the token out of the address bar
        offers = {
            f"Bearer {token}": request.headers.get("authorization", ""),
            secret.hex(): cookie(request, "token"),
        }
        if any(compare_digest(right.encode(), given.encode()) for right, given in offers.items()):
            return None
        answer = refusal(
            401, _("Open the address with ?token=TOKEN, or send 'Authorization: Bearer TOKEN'.")
        )
        answer.headers["www-authenticate"] = "Bearer"
        return answer

    def _bounded(self, request: HTTPConnection, receive: Receive) -> Receive:
        """Count the body as it arrives, since its declared length may be absent."""
        arrived = 0

        async def counted() -> Message:
            nonlocal arrived
            limit = self.access.upload_megabytes
            if not request.scope["path"].endswith("/upload"):
                limit = min(limit, OTHER_MEGABYTES)
            if int(request.headers.get("content-length", 0)) <= limit * MEGABYTE:
                message = await receive()
                arrived += len(message.get("body", b""))
                if arrived <= limit * MEGABYTE:
                    return message
            raise HTTPException(413, too_large(limit))

        return counted


def refusal(status: int, message: str, options: Iterable[Option] = ()) -> Response:
    """`options` are those that the message names, for a program to act on."""
    cures = [{"name": option.name, "value": option.value} for option in options]
    return JSONResponse({"error": message} | ({"options": cures} if cures else {}), status)


def cookie(request: HTTPConnection, name: str) -> str:
    return request.cookies.get(_cookie_name(request, name), "")


def set_cookie(request: HTTPConnection, name: str, value: str) -> None:
    """Add a cookie to whatever answers this request."""
    text = f"{_cookie_name(request, name)}={value}; Path=/; HttpOnly; SameSite=Lax"
    text += "; Secure" * (request.scope["scheme"] == "https")
    request.state.cookies.append((b"set-cookie", text.encode()))


def _cookie_name(request: HTTPConnection, name: str) -> str:
    """Browsers share a host's cookies between its ports, and two servers may be running."""
    return f"fitline-{request.scope['server'][1]}-{name}"
