"""The service against the same framework doing one durable insert a request, on loopback."""

import asyncio
import json
import sqlite3
import sys
import time

import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import almoner as al
from benchmarks.live.aid import campaign, people
from benchmarks.live.servers import HOST, PATIENCE, running, serve
from benchmarks.live.stores import Postgres, SQLite, is_postgres, on_each_database
from benchmarks.tables import from_columns, print_table

CLIENTS, WARM_UP = 32, 500


def serve_inserts(store, port):
    """The baseline uses each driver bare, in its quickest form: inline, or with a pool."""
    table = "CREATE TABLE requests (id TEXT PRIMARY KEY, body TEXT)"
    if is_postgres(store):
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
    uvicorn.run(app, host=HOST, port=port, log_level="warning")


async def load(port, requests):
    """Each client sends its next request once it has an answer. Returns every latency."""
    pending, latencies = iter(requests), []

    async def client():
        reader, writer = await asyncio.open_connection(HOST, port)
        for request in pending:
            start = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            latencies.append(time.perf_counter() - start)
        writer.close()

    await asyncio.wait_for(asyncio.gather(*(client() for _ in range(CLIENTS))), PATIENCE)
    return latencies


def measure(starting, requests):
    with starting as server:
        asyncio.run(load(server.port, requests[:WARM_UP]))
        start = time.perf_counter()
        latencies = asyncio.run(load(server.port, requests[WARM_UP:]))
        return len(latencies) / (time.perf_counter() - start), np.quantile(latencies, 0.99)


def post(record):
    body = json.dumps({"id": record.pop("case"), "record": record})
    head = "POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def compare(store, folder, requests):
    baseline = store if is_postgres(store) else str(folder / "baseline.db")
    theirs = measure(running(sys.executable, "-m", __name__, baseline), requests)
    al.Campaign(campaign(100_000), store).close()
    ours = measure(serve(store), requests)
    return {
        "One durable insert, requests a second": round(theirs[0]),
        "`/decide`, requests a second": round(ours[0]),
        "Ratio": f"{ours[0] / theirs[0]:.2f}",
        "One durable insert, 99th percentile": f"{theirs[1] * 1e3:.0f} ms",
        "`/decide`, 99th percentile": f"{ours[1] * 1e3:.0f} ms",
    }


def main(*, requests: int = 10_000, sqlite: SQLite = True, postgres: Postgres = None):
    posts = list(map(post, people(WARM_UP + requests).to_dicts()))
    columns = on_each_database(compare, sqlite, postgres, posts)
    print_table(from_columns(f"{CLIENTS} clients, one worker", columns))


if __name__ == "__main__":  # The baseline's own process.
    serve_inserts(sys.argv[1], int(sys.argv[2]))
