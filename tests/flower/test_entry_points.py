import json

from flwr.app import Context, RecordDict

from clients.client_app import app as client
from fedrobust.flower.local_grid import LocalGrid
from server.server_app import app as server
from tests.federation import Federation


def configured(app, node_config=None, run_config=None):
    return lambda first, _: app(first, Context(1, 1, node_config or {}, RecordDict(), run_config or {}))


def test_the_apps_for_stock_flower_make_a_model_from_their_configs(tmp_path):
    federation = Federation(tmp_path)
    study = federation.file(federation.approve(federation.study()))
    sites = federation.sites.values()
    grid = LocalGrid({site.keys.public.node_pem: configured(client, {"site-dir": str(site.path)}) for site in sites})
    grid.serve(configured(server, run_config={"study": str(study), "out": str(tmp_path / "out")}))
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["rows"] == 1600
