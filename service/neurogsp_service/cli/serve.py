"""`neurogsp serve`."""

import gc
import os
import signal
import socket
import sys

import click
from threadpoolctl import threadpool_limits

from neurogsp_service.settings import LOOPBACK_NAMES, Settings
from neurogsp_worker.errors import WorkerError
from neurogsp_worker.logs import configure_logging
from neurogsp_worker.pool.embedded import embedded_workers


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    default=8000,
    show_default=True,
    type=click.IntRange(0, 65535),
    help="0 takes any free port.",
)
def command(host: str, port: int) -> None:
    """Run the API, and its workers unless NEUROGSP_BROKER_URL is set. Ctrl-C stops all of it."""
    gc.disable()  # Until all is loaded: collections find nothing then, and delay the start.
    settings = Settings()
    os.umask(0o077)
    # Requests are small and many: BLAS threads would only spin beside them.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)
    configure_logging()
    # uvicorn raises the signal again when it has stopped; this way the workers are stopped too.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    if host not in LOOPBACK_NAMES and not settings.tls_certificate:
        click.echo(
            "Warning: keys and patients' data cross the network unencrypted. Set "
            "NEUROGSP_TLS_CERTIFICATE, or put a TLS proxy in front.",
            err=True,
        )
    try:
        with _listen(host, port) as listener, embedded_workers(settings):
            # Imported only now, so that the workers start meanwhile.
            from neurogsp_service.server import serve

            serve(settings, listener)
    except WorkerError as error:
        raise click.ClickException(str(error)) from error
    finally:
        gc.enable()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Use --host or --port."
        ) from error
