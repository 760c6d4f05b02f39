"""The service against the same framework doing one durable insert a request, on loopback.

python benchmarks/live_service.py [postgresql://user@127.0.0.1/name]
"""

import asyncio
import json
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np
import uvicorn
from live_support import campaign_file, people, print_table, stores
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

CLIENTS, REQUESTS, WARM_UP, SECONDS = 32, 10_000, 500, 120


def serve_inserts(store, port):
    """The baseline uses each driver bare, in its quickest form: inline, or with a pool."""
    table = "CREATE TABLE requests (id TEXT PRIMARY KEY, body TEXT)"
    if store.startswith("postgresql://"):
        import psycopg

        with psycopg.connect(store) as connection:
            connection.execute(table)
        idle = []

        async def insert(*row):
            connect = psycopg.AsyncConnection.connect
            connection = idle.pop() if idle else await connect(store, autocommit=True)
            await connection.execute("INSERT INTO requests VALUES (%s, %s)", row)
            idle.append(connection)
    else:
        database = sqlite3.connect(store, isolation_level=None)
        database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {table}")

        async def insert(*row):
            database.execute("INSERT INTO requests VALUES (?, ?)", row)

    async def decide(request):
        body = await request.body()
        id = json.loads(body)["id"]
        await insert(id, body.decode())
        return JSONResponse({"id": id})

    app = Starlette(routes=[Route("/decide", decide, methods=["POST"])])
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")


async def load(port, requests):
    """Each client sends its next request once it has an answer. Returns every latency."""
    pending, latencies = iter(requests), []

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in pending:
            start = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            latencies.append(time.perf_counter() - start)
        writer.close()

    await asyncio.wait_for(asyncio.gather(*(client() for _ in range(CLIENTS))), SECONDS)
    return latencies


def measure(command, requests):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {name: value for name, value in os.environ.items() if name != "ALMONER_TOKEN"}
    server = subprocess.Popen([sys.executable, *command, str(port)], env=settings)
    try:
        for _ in range(10 * SECONDS):
            assert server.poll() is None
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        asyncio.run(load(port, requests[:WARM_UP]))
        start = time.perf_counter()
        latencies = asyncio.run(load(port, requests[WARM_UP:]))
        return REQUESTS / (time.perf_counter() - start), np.quantile(latencies, 0.99)
    finally:
        server.terminate()
        server.wait()


def post(record):
    body = json.dumps({"id": record.pop("case"), "record": record})
    head = "POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def compare():
    requests, columns = list(map(post, people(WARM_UP + REQUESTS).to_dicts())), {}
    with tempfile.TemporaryDirectory() as folder:
        spec = campaign_file(folder, 100_000)
        for database, store in stores():
            theirs = measure([__file__, "--baseline", store], requests)
            ours = measure(["-m", "almoner", "serve", spec, "--store", store, "--port"], requests)
            columns[database] = {
                "One durable insert, requests a second": round(theirs[0]),
                "`/decide`, requests a second": round(ours[0]),
                "Ratio": round(ours[0] / theirs[0], 2),
                "One durable insert, 99th percentile": f"{theirs[1] * 1e3:.0f} ms",
                "`/decide`, 99th percentile": f"{ours[1] * 1e3:.0f} ms",
            }
    print_table(f"{CLIENTS} clients, one worker", columns)


if sys.argv[1:2] == ["--baseline"]:
    serve_inserts(sys.argv[2], int(sys.argv[3]))
else:
    compare()
