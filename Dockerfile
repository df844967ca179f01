# The base needs only `python3` (3.11 or newer) with its venv module.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
ENV UV_PROJECT_ENVIRONMENT=/opt/neurogsp UV_PYTHON_DOWNLOADS=never UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0
# The system's certificates, so that a base image can trust a hospital's proxy.
ENV SYNC="/opt/uv/bin/uv sync --frozen --no-dev --extra ica --python python3 --tls-ca-store system"
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN $SYNC --no-install-project
COPY README.md ./
COPY models models
COPY worker worker
COPY service service
RUN $SYNC --no-editable

FROM ${BASE_IMAGE}
RUN useradd --uid 10001 --create-home neurogsp \
    && install -d -o neurogsp -g neurogsp -m 700 /registry
COPY --from=build /opt/neurogsp /opt/neurogsp
ENV PATH=/opt/neurogsp/bin:$PATH NEUROGSP_REGISTRY=/registry NUMBA_CACHE_DIR=/home/neurogsp/kernels
USER 10001
WORKDIR /home/neurogsp
# Kernels are compiled for this processor. On another kind, each compiles again at first use.
RUN python -m neurogsp_service.precompile
VOLUME /registry
EXPOSE 8000
# Under TLS the check could not present a client certificate, so it only connects.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["python", "-c", \
    "import http.client, os, sys; api = http.client.HTTPConnection('127.0.0.1', 8000, 4); api.connect(); os.environ.get('NEUROGSP_TLS_CERTIFICATE') and sys.exit(); api.request('GET', '/health/ready'); sys.exit(api.getresponse().status != 200)"]
ENTRYPOINT ["neurogsp"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
