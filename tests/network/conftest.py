import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from fedrobust.cli.results import finish
from fedrobust.coordinator.collect import Collector
from fedrobust.coordinator.combine import combine
from fedrobust.coordinator.folder import ServerFolder
from fedrobust.public.roster import Roster
from tests.federation import Federation, events
from tests.network.processes import Processes, wait_until
from tests.network.relay import Relay


class Deployment(Federation):
    """A coordinator and four sites as processes on loopback. All the coordinator's files lie under `hub`."""

    def __init__(self, root):
        super().__init__(root / "sites", accept_repeats=True)
        self.hub = root / "hub"
        self.server = ServerFolder.create(self.hub / "server")
        self.at_hub, self.at_sites = Processes(self.hub / "logs"), Processes(root / "logs")
        self.relay = Relay(self.server)
        self.superlink, self.nodes = None, {}
        for site in self.sites.values():
            shutil.copy(self.server.certificate_file, site.certificate_file)

    def bring_up(self):
        """Starts whatever is not running."""
        self.relay.restore()
        if not (self.superlink and self.superlink.running):
            listen = ["--listen", "127.0.0.1:0", "--until-eof"]
            self.superlink = self.at_hub.fedrobust("server", "up", self.server.path, *listen)
        for name, site in self.sites.items():
            if not (name in self.nodes and self.nodes[name].running):
                self.nodes[name] = self.node(site)
        self.superlink.await_output("Listening")

    def node(self, site):
        return self.at_sites.fedrobust("site", "run", site.path, "--server", self.relay.address, "--until-eof")

    def stop(self, name):
        wait_until(lambda: self.nodes[name].output)  # by then it handles signals
        self.nodes[name].popen.terminate()
        self.nodes[name].finish()

    def out(self, study):
        return self.hub / study.hash[:8]

    def run(self, study, *options):
        folders = ["--server-dir", self.server.path, "--out", self.out(study)]
        return self.at_hub.fedrobust("run", self.file(study), *folders, *options)

    def events(self, name, study):
        return [line["event"] for line in events(self.sites[name]) if line.get("study") == study.hash]

    def await_request(self, name, study):
        wait_until(lambda: "requested" in self.events(name, study))

    @contextmanager
    def held(self, name):
        """The site takes a request and gets no further, as in a long fit."""
        with closing(sqlite3.connect(self.root / name / "ledger.sqlite")) as ledger:
            ledger.execute("BEGIN IMMEDIATE")
            yield

    def check_model(self, study):
        """The run's model is that of the sites' releases, and each made just one."""
        roster = Roster(study)
        assert [self.events(name, study).count("released") for name in roster.names] == [1] * len(roster.names)
        collector = Collector(roster)
        for name in roster.names:
            collector.add(self.sites[name].ledger.release(study.hash))
        finish(combine(study, collector.total(), roster.names), expected := self.root / "expected")
        assert (self.out(study) / "model.json").read_bytes() == (expected / "model.json").read_bytes()

    def close(self):
        self.at_sites.close()
        self.at_hub.close()
        self.relay.close()


@pytest.fixture(scope="module")
def shared_deployment(tmp_path_factory):
    with closing(Deployment(tmp_path_factory.mktemp("deployment"))) as deployment:
        yield deployment


@pytest.fixture
def deployment(shared_deployment):
    shared_deployment.bring_up()
    return shared_deployment


@pytest.fixture
def processes(tmp_path):
    with closing(Processes(tmp_path / "logs")) as started:
        yield started
