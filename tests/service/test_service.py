import asyncio
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from live import ANN, CAMPAIGN, CAMPAIGN_FILE, audit, campaign
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

import almoner as al
from almoner.campaign.ledger.sql.journal import Journal
from almoner.service.app import MAX_BODY, create_app

TOKEN = "correct-horse-battery"
VOUCHER = {"record": ANN, "allowed": ["voucher"]}
JSON = {"content-type": "application/json"}


class Service:
    """Calls the application itself, with no socket."""

    def __init__(self, live=None, token=None, peer="127.0.0.1"):
        self.live = live or al.Campaign(CAMPAIGN)
        self.transport = httpx.ASGITransport(create_app(self.live, token), client=(peer, 1))

    async def send(self, path, body=None, **options):
        method = "POST" if body or "content" in options else "GET"
        async with httpx.AsyncClient(transport=self.transport, base_url="http://localhost") as to:
            return await to.request(method, path, json=body, **options)

    def __call__(self, *arguments, **options):
        return asyncio.run(self.send(*arguments, **options))

    def at_once(self, path, bodies):
        async def gather():
            return await asyncio.gather(*(self.send(path, body) for body in bodies))

        return asyncio.run(gather())


def test_decide_observe_and_cancel():
    call = Service(al.Campaign(campaign(budgets={"cash": 70})))
    billed = {"record": ANN, "id": 17, "allowed": ["caseworker"]}
    answer = call("/decide", billed).json()
    assert (answer["id"], answer["arm"], answer["holdout"]) == ("17", "caseworker", False)
    assert call("/decide", billed).json() == answer
    voucher = call("/decide", VOUCHER).json()
    assert call("/decide", VOUCHER).status_code == 409
    assert call("/cancel", {"id": voucher["id"]}).json() == {"ok": True}
    assert call("/observe", {"id": 17, "reward": True, "costs": {"cash": 41}}).is_success
    assert call("/status").json()["budgets"]["cash"]["spent"] == 41
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(call("/metrics").text)
        for sample in family.samples
    }
    assert samples["almoner_budget_spent", "cash"] == 41
    assert samples["almoner_standing", "cancelled"] == 1
    assert "41 of 70 cash is spent" in call("/").text


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"{", "not usable"),
        (b'{"record": {"age": NaN}}', "not usable"),
        (b'{"record": {"\xff": 1}}', "not usable"),
        (b'{"record": {"a": ' + b"[" * 50_000, "not usable"),
        (b'{"record": {}, "alowed": []}', "alowed"),
        (b'{"record": {"age": 1, "fare": 1, "district": ["north"]}}', "not a group"),
        (b'{"record": {"age": 1, "fare": 1}}', "no field 'district'"),
    ],
    ids=range(7),
)
def test_an_unusable_body_is_refused_with_the_reason(body, message):
    call = Service()
    answer = call("/decide", content=body, headers=JSON)
    assert answer.status_code == 422
    assert message in answer.json()["error"]
    assert call.live.status().decisions == 0


def test_a_large_body_is_refused_whether_or_not_it_states_its_length():
    async def chunks():
        for _ in range(3):
            yield b" " * (MAX_BODY // 2)

    for body in (b" " * (MAX_BODY + 1), chunks()):
        assert Service()("/decide", content=body, headers=JSON).status_code == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "other.example", "origin": "http://other.example"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"content-type": "text/plain"}, 415),
        ({"origin": "http://localhost"}, 200),
        ({"host": "[::1]:8000"}, 200),
    ],
)
def test_a_page_of_another_origin_cannot_drive_it(headers, status):
    call = Service()
    assert call("/decide", VOUCHER, headers=headers).status_code == status
    assert call.live.status().decisions == (status == 200)


def test_other_machines_need_the_token():
    assert Service(peer="192.0.2.1")("/status").status_code == 403
    call = Service(token=TOKEN, peer="192.0.2.1")
    for path in ("/", "/status", "/metrics", "/openapi.json"):
        assert call(path).status_code == 401
    for offered in ("", "Bearer", f"Bearer {TOKEN}x", "Basic !", TOKEN):
        assert call("/decide", VOUCHER, headers={"authorization": offered}).status_code == 401
    assert call("/decide", VOUCHER, headers={"authorization": f"Bearer {TOKEN}"}).is_success
    assert call("/status", auth=("anyone", TOKEN)).json()["decisions"] == 1
    assert call("/health").is_success


def test_the_openapi_document_is_valid_and_lists_what_is_served():
    call = Service()
    document = call("/openapi.json").json()
    validate(document)
    assert len(document["paths"]) == 7
    for path, methods in document["paths"].items():
        assert call(path).status_code == (200 if "get" in methods else 405)


def test_calls_share_commits_and_a_refusal_touches_no_other(sqlite, monkeypatch):
    call, begun = Service(al.Campaign(campaign(budgets={"cash": 75}), sqlite)), []
    begin = Journal.begin
    monkeypatch.setattr(Journal, "begin", lambda journal: begun.append(begin(journal)))
    answers = call.at_once("/decide", [VOUCHER, {"record": {}}] * 15)
    assert sorted(a.status_code for a in answers) == [200] * 10 + [409] * 5 + [422] * 15
    assert len(begun) < 10
    assert audit(sqlite)["spent"] == 75


def test_nothing_is_answered_from_a_commit_that_failed(sqlite, monkeypatch):
    call = Service(al.Campaign(CAMPAIGN, sqlite))

    def fail(_):
        raise al.StoreError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "flush", fail)
        assert {a.status_code for a in call.at_once("/decide", [VOUCHER] * 5)} == {503}
        assert call("/health").status_code == 503
    assert call("/status").json()["decisions"] == 0


def test_several_workers_keep_one_budget(store, tmp_path):
    path = tmp_path / "aid.toml"
    path.write_text(CAMPAIGN_FILE.replace("cash = 8000", "cash = 300"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "almoner", "serve", path, "--port", str(port)]
    settings = os.environ | {"ALMONER_STORE": store, "ALMONER_TOKEN": TOKEN}
    headers = {"authorization": f"Bearer {TOKEN}", "connection": "close"}
    with (
        subprocess.Popen([*command, "--workers", "2"], env=settings) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False
        ) as client,
    ):
        try:
            for _ in range(1200):
                assert server.poll() is None
                with suppress(httpx.ConnectError):
                    if client.get("/health").is_success:
                        break
                time.sleep(0.1)
            with ThreadPoolExecutor(8) as pool:
                answers = list(pool.map(lambda _: client.post("/decide", json=VOUCHER), range(60)))
        finally:
            server.terminate()
    assert sorted(a.status_code for a in answers) == [200] * 40 + [409] * 20
    assert len({a.json()["id"] for a in answers if a.is_success}) == 40
    assert audit(store)["spent"] == 300
