"""Starting and stopping: the socket, the checks made before it is opened to others, and uvicorn."""

from __future__ import annotations

import ipaddress
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from tempfile import TemporaryDirectory

import uvicorn

from gpuplan.api.service import logs
from gpuplan.api.service.access import Right, Tokens
from gpuplan.api.service.app import create_app
from gpuplan.api.service.core import Options, Service
from gpuplan.api.service.http.connections import TimedConnection
from gpuplan.api.store.database import Database, DatabaseError

_DEFAULT_DATABASE = "gpuplan.db"


class StartError(Exception):
    """The service cannot start as asked."""


def serve(
    options: Options,
    host: str,
    port: int,
    database: str | None,
    token_file: str | None,
    no_tokens: bool,
    demo: bool,
    announce: Callable[[str], None],
) -> None:
    """Run until SIGINT or SIGTERM, then finish the requests in hand."""
    logs.configure()
    # Once it has shut down, uvicorn raises the signal again. Ending by exit lets the clean-up below run.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: sys.exit(0))
    host_names = options.host_names | {host.lower()}
    options = replace(options, tokens=_tokens(token_file), host_names=host_names, any_host=no_tokens)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port, guarded=no_tokens or bool(options.tokens)))
        if demo and database is None:
            database = os.path.join(stack.enter_context(TemporaryDirectory(prefix="gpuplan-demo-")), _DEFAULT_DATABASE)
        service = Service(options, stack.enter_context(closing(_database(database))))
        if demo:
            from gpuplan.api.service.demo.filling import fill

            fill(service)
        config = uvicorn.Config(
            create_app(service),
            http=TimedConnection,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=round(options.max_time_limit) + 30,
            # Longer than clients and proxies keep an idle connection, so that it is they who close it.
            timeout_keep_alive=75,
        )
        logs.info("started", url=_url(listener), database=str(service.database), tokens=bool(options.tokens))
        stack.callback(logs.info, "stopped")
        announce(_url(listener))
        uvicorn.Server(config).run([listener])


def _tokens(path: str | None) -> Tokens:
    try:
        tokens = Tokens.from_environment(os.environ)
        if path is not None:
            tokens.add_named(path)
    except ValueError as error:
        raise StartError(str(error)) from None
    return tokens


def check_exposure(address: str, guarded: bool) -> None:
    """Refuses an address that others can reach, unless tokens or the operator's word guard it."""
    if not guarded and not ipaddress.ip_address(address).is_loopback:
        raise StartError(
            f"{address} is not a loopback address, and with no tokens anyone who reaches it could change budgets. "
            f"Set {', '.join(right.variable for right in Right)}, or pass --tokens or --no-tokens."
        )


def _listen(host: str, port: int, guarded: bool) -> socket.socket:
    try:
        # Callers of `localhost` expect IPv4 at least.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        check_exposure(str(address[0]), guarded)
        listener = socket.create_server(address, family=family, backlog=1024)
    except (OSError, UnicodeError) as error:
        raise StartError(f"Cannot listen on {host} port {port}: {error}. Choose another --host or --port.") from None
    # Accepted sockets inherit this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _database(address: str | None) -> Database:
    """One that is named is checked at once. The default file is not made until a cluster is."""
    try:
        database = Database(address or _DEFAULT_DATABASE)
        if address:
            database.open()
    except DatabaseError as error:
        raise StartError(str(error)) from None
    return database


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
