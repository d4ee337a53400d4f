"""The link between sites and the coordinator, in the test's hands."""

import asyncio
import ssl
import threading
from contextlib import suppress


class Relay:
    """Holds the coordinator's key, and so can record and stall what sites send inside TLS."""

    def __init__(self, server_folder):
        self.sent = bytearray()
        self.stall_at = None  # the first data from a site that holds these bytes gets no further
        self.stalled = threading.Event()
        self._folder = server_folder
        self._writers = set()
        self._down = False
        self._loop = asyncio.new_event_loop()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(server_folder.certificate_file, server_folder.key_file)
        self._server = self._loop.run_until_complete(asyncio.start_server(self._join, "127.0.0.1", 0, ssl=tls))
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def cut(self):
        self._down = True
        for writer in list(self._writers):
            self._loop.call_soon_threadsafe(writer.transport.abort)

    def restore(self):
        self._down, self.stall_at = False, None
        self.stalled.clear()

    def close(self):
        self.cut()
        self._loop.call_soon_threadsafe(self._server.close)

    async def _join(self, from_site, to_site):
        writers = [to_site]
        with suppress(OSError):
            if not self._down and (services := self._folder.services()):
                host, port = services.fleet_address.split(":")
                from_server, to_server = await asyncio.open_connection(host, port, ssl=trusting(self._folder))
                writers.append(to_server)
                self._writers.update(writers)
                await asyncio.gather(self._pump(from_site, to_server, True), self._pump(from_server, to_site, False))
        self._writers.difference_update(writers)
        for writer in writers:
            writer.transport.abort()

    async def _pump(self, reader, writer, from_site):
        passing = True
        while data := await reader.read(2**16):
            if from_site:
                self.sent += data
                if self.stall_at and self.stall_at in data:
                    passing, self.stall_at = False, None
                    self.stalled.set()
            if passing:
                writer.write(data)
                await writer.drain()
        writer.close()


def trusting(server_folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.load_verify_locations(server_folder.certificate_file)
    return context
