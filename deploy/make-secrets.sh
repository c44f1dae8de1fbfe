#!/bin/sh
# Writes random passwords (.env) and a key for Dask (dask.pem) into the current folder.
set -eu
umask 077

[ -e .env ] || cat > .env <<END
POSTGRES_PASSWORD=$(openssl rand -hex 24)
PREFECT_LOGIN=cogvox:$(openssl rand -hex 24)
COGVOX_USER=$(id -u):$(id -g)
END

[ -e dask.pem ] || openssl req -x509 -newkey rsa:3072 -nodes -days 3650 -subj /CN=cogvox-dask \
    -keyout dask.pem -out dask.pem 2> /dev/null

echo "The Prefect password is PREFECT_LOGIN in .env."
