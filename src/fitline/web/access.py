"""Who may reach the server, and how much they may send."""

from dataclasses import dataclass

from fitline.errors import FitlineError
from fitline.messages import _

LOOPBACK = ("127.0.0.1", "localhost", "::1")
SHORTEST_TOKEN = 16
MEGABYTE = 10**6


@dataclass(frozen=True, kw_only=True)
class Access:
    host: str = "127.0.0.1"
    token: str | None = None
    upload_megabytes: int = 200

    def __post_init__(self) -> None:
        if self.token is None and self.host not in LOOPBACK:
            raise FitlineError(
                _(
                    "Other machines can reach {host}, so it needs a token. "
                    "Set FITLINE_TOKEN to a long random secret, or leave out --host."
                ).format(host=self.host)
            )
        token = self.token
        if token is not None and not (
            len(token) >= SHORTEST_TOKEN and token.isascii() and token.isprintable()
        ):
            raise FitlineError(
                _("The token needs at least {count} ASCII characters. Choose a longer one.").format(
                    count=SHORTEST_TOKEN
                )
            )


def too_large(megabytes: int) -> str:
    return _(
        "This is past the limit of {limit:,} MB. Send less, or use the fitline command, "
        "which reads files of any size."
    ).format(limit=megabytes)
