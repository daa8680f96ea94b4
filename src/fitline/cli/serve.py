"""`fitline serve`."""

import click

from fitline.cli import asked_language, common
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.web.access import Access

USUAL_PORT = 8642


@click.command(help=_("Open a page for fitting, valuing and planning, with a JSON API."))
@click.argument("model_path", metavar="[MODEL]", required=False)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=USUAL_PORT,
    metavar="N",
    help=_("The port; 8642 by default, and 0 takes any free one."),
)
@click.option("--no-browser", is_flag=True, help=_("Do not open the page in a browser."))
@click.option(
    "--host",
    default=Access.host,
    metavar="ADDRESS",
    help=_("Where to listen. Anywhere but this machine needs a token."),
)
@click.option(
    "--token",
    envvar="FITLINE_TOKEN",
    metavar="SECRET",
    help=_("A secret that every request must show; FITLINE_TOKEN by default."),
)
@click.option(
    "--max-upload",
    type=click.IntRange(1),
    default=Access.upload_megabytes,
    metavar="MB",
    help=_("The largest upload; 200 by default."),
)
@common.language_option
def command(
    model_path: str | None,
    port: int,
    no_browser: bool,
    host: str,
    token: str | None,
    max_upload: int,
) -> None:
    from importlib.util import find_spec

    from fitline.model.storage import load

    access = Access(host=host, token=token, upload_megabytes=max_upload)
    if not all(map(find_spec, ("fastapi", "uvicorn", "plotly", "python_multipart"))):
        raise FitlineError(_("The page needs more packages. Run: pip install 'fitline[web]'"))
    model = load(model_path) if model_path else None

    from fitline.web.app import create_app
    from fitline.web.server import address, listen, run

    listener = listen(host, port)
    click.echo(address(listener))
    common.tell([_("The page is at the address above. Press Ctrl+C to stop.")])
    app = create_app(model, access, asked_language())  # with none, it follows the browser
    run(app, listener, None if no_browser else address(listener, token))
