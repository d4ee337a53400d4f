"""The ClientApp."""

from collections.abc import Callable

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from fedrobust.flower import messages
from fedrobust.public.errors import reason_for
from fedrobust.public.release import Release


def client_app(answer: Callable[[str], Release], on_failure: Callable[[Exception], None]) -> ClientApp:
    """`answer` turns a study's hash into a release. If it raises, only `on_failure`, at the site, learns the cause."""
    app = ClientApp()

    @app.query()
    def query(request: Message, _: Context) -> Message:
        try:
            return messages.reply(answer(messages.read_request(request)), to=request)
        except Exception as error:  # Flower would send its text, which may quote a cell
            on_failure(error)
            return messages.refusal(reason_for(error), to=request)

    return app
