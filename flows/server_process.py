"""The process of a Prefect server that cogvox starts."""

import asyncio
import gc
import os
import socket
import sys
from pathlib import Path
from typing import Any

from cogvox.tasks.child import follow_parent


async def serve(orders: dict[str, Any], listener: socket.socket) -> None:
    gc.disable()  # collecting during the imports only slows the start
    import uvicorn
    from prefect.server.api.server import create_app

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            Path(orders["scratch"], f"port-{listener.getsockname()[1]}").touch()
            gc.freeze()
            gc.enable()

    throwaway = orders["home"] is None
    if throwaway:
        await _create_tables()
    app = create_app(ephemeral=throwaway, webserver_only=throwaway)
    config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1)
    await Server(config).serve([listener])


async def _create_tables() -> None:
    """A database that will never be upgraded can skip the migrations, which are half the start."""
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    database = provide_database_interface()
    async with (await database.engine()).begin() as connection:
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in table.indexes:
                if index.unique:
                    await connection.execute(CreateIndex(index))


if __name__ == "__main__":
    orders = follow_parent()
    os.environ["PREFECT_HOME"] = orders["home"] or orders["scratch"]
    os.chdir(orders["scratch"])  # away from any .env or prefect.toml
    try:
        listener = socket.create_server(("127.0.0.1", orders["port"]))
    except OSError:
        sys.exit(f"port {orders['port']} is not free. Choose another with --port.")
    asyncio.run(serve(orders, listener))
