"""The ClientApp, for a site that already runs Flower's own SuperNode. Its node config names the `site-dir`.

That SuperNode runs whatever app the coordinator sends. `fedrobust site run` serves the same app and does not.
"""

from pathlib import Path

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from fedrobust.flower.client.site_app import site_app
from fedrobust.site.folder import SiteFolder

app = ClientApp()


@app.query()
def query(request: Message, context: Context) -> Message:
    folder = SiteFolder.open(Path(str(context.node_config["site-dir"])))
    return site_app(folder)(request, context)
