# cd deploy && ./make-secrets.sh && STUDY_FOLDER=/path/to/study docker compose up
#
# The folder holds study.toml and its data; results go to out/ inside it.
# The UI is at http://127.0.0.1:4200. Nothing else is published.
name: cogvox

x-cogvox: &cogvox
  build: {context: .., dockerfile: deploy/Dockerfile}
  user: ${COGVOX_USER:?run ./make-secrets.sh first}
  init: true
  restart: unless-stopped

x-study: &study
  - ${STUDY_FOLDER:?set it to the folder that holds study.toml}:/study

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./make-secrets.sh first}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 20

  prefect:
    <<: *cogvox
    command: prefect server start --host 0.0.0.0 --port 4200
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@database:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_LOGIN:?run ./make-secrets.sh first}
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_API_URL: /api
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      database: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
      interval: 5s
      retries: 40

  scheduler:
    <<: *cogvox
    command: dask scheduler --host tls://0.0.0.0:8786 --no-dashboard --dashboard-address 127.0.0.1:0
    secrets: [dask.pem]

  worker:
    <<: *cogvox
    command: dask worker tls://scheduler:8786 --nthreads 1 --no-dashboard --dashboard-address 127.0.0.1:0
    secrets: [dask.pem]
    volumes: *study
    deploy:
      replicas: ${WORKERS:-2}

  runner:
    <<: *cogvox
    command: cogvox serve /study/study.toml --out /study/out --cluster tls://scheduler:8786 --cron "${CRON:-0 2 * * *}"
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: ${PREFECT_LOGIN}
    secrets: [dask.pem]
    volumes: *study
    depends_on:
      prefect: {condition: service_healthy}

secrets:
  dask.pem: {file: dask.pem}

volumes:
  database:
