"""Runs the gateway under uvicorn."""

import ctypes
import gc
import platform
import socket
import ssl

import click
import uvicorn

from neurogsp_service.app import create_app
from neurogsp_service.connection import Connection
from neurogsp_service.gateway import Gateway
from neurogsp_service.services import Services
from neurogsp_service.settings import Settings

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 64 * 2**20


def serve(settings: Settings, listener: socket.socket) -> None:
    services = Services(settings)
    config = uvicorn.Config(
        Gateway(create_app(), services),
        interface="asgi3",
        lifespan="off",
        http=Connection,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
        ssl_ca_certs=settings.tls_client_ca,
        ssl_cert_reqs=ssl.CERT_REQUIRED if settings.tls_client_ca else ssl.CERT_NONE,
    )
    try:
        config.load()
    except ssl.SSLError as error:
        raise click.ClickException(
            f"The TLS files cannot be used ({error}). Give a PEM certificate and its private key."
        ) from error
    if settings.api_key is None and settings.oidc_issuer is None:
        _show_first_key(services)
    with services.running():
        _tune_memory()
        url = _url(listener, secure=config.is_ssl)
        click.echo(f"NeuroGSP is listening on {url} with its registry in {settings.registry}")
        click.echo(f"Try it at {url}/docs. Ctrl-C stops it.")
        uvicorn.Server(config).run([listener])


def _tune_memory() -> None:
    # What is loaded now stays for good; walking it in every full collection shows in the p99.
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    if platform.libc_ver()[0] == "glibc":
        # By default a batch's buffers go back to the kernel after every request, and faulting
        # them in again takes longer than parsing.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, KEPT_BYTES // 2)
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)


def _show_first_key(services: Services) -> None:
    if key := services.keys.create_first():
        click.echo(
            "This is the first admin key. Only its hash is kept, so it is not shown again:\n\n"
            f"    export NEUROGSP_API_KEY={key}\n"
        )


def _url(listener: socket.socket, secure: bool) -> str:
    host, port = listener.getsockname()[:2]
    address = f"[{host}]" if listener.family == socket.AF_INET6 else host
    return f"{'https' if secure else 'http'}://{address}:{port}"
