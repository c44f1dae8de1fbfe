# From the top of the repository: docker build -f deploy/Dockerfile -t cogvox .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/usr/local/cogvox uv sync --frozen --no-dev --no-editable --extra s3

FROM python:3.11-slim
COPY --from=build /usr/local/cogvox /usr/local/cogvox
COPY deploy/dask.yaml /etc/dask/cogvox.yaml
ENV PATH=/usr/local/cogvox/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/tmp/prefect-ui
USER 1000:1000
WORKDIR /tmp
CMD ["cogvox", "--help"]
