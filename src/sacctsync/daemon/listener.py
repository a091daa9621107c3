"""Serves the metrics over HTTP."""

from wsgiref.simple_server import WSGIServer

from prometheus_client import start_http_server

from sacctsync.config.service_settings import Address
from sacctsync.errors import SyncError
from sacctsync.monitoring.metrics import Exposition


class Listener:
    def __init__(self) -> None:
        self.exposition = Exposition()
        self._address: Address | None = None
        self._server: WSGIServer | None = None

    def follow(self, address: Address | None) -> None:
        if address == self._address:
            return
        if self._server:
            self._server.shutdown()
            self._server.server_close()
        self._server = self._address = None
        if address:
            try:
                self._server, _ = start_http_server(address.port, address.host, self.exposition.registry)
            except OSError as error:
                raise SyncError(f"cannot serve metrics on {address}: {error.strerror}; see metrics.listen") from error
            # A client that hangs up would put a traceback among the JSON lines of the log.
            self._server.handle_error = lambda request, client_address: None  # type: ignore[method-assign]
            self._address = address
