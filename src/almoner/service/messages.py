"""The bodies of requests and answers, and the OpenAPI document made from them."""

from typing import Any

import msgspec
from msgspec import Struct

from almoner.campaign.answers import Decision
from almoner.campaign.explain import ArmExplanation
from almoner.campaign.status import Status


class Decide(Struct, forbid_unknown_fields=True):
    """Give an `id`, so that a retry returns the first answer and charges nothing."""

    record: dict[str, Any]
    id: str | int | None = None
    allowed: list[str] | None = None


class Observe(Struct, forbid_unknown_fields=True):
    """A reward, costs or both. `costs` is by budget, for the arm's costs that have a max."""

    id: str | int
    reward: float | bool | None = None
    costs: dict[str, float] | None = None


class Correct(Observe):
    """What is given replaces what was reported. `costs` may name any budget."""


class Explain(Struct, forbid_unknown_fields=True):
    record: dict[str, Any]
    allowed: list[str] | None = None


class Cancel(Struct, forbid_unknown_fields=True):
    id: str | int


class Done(Struct):
    ok: bool = True


class Error(Struct):
    error: str


_Explanations = dict[str, ArmExplanation]

# By path: what it does, the type of its body if it is a POST, and that of its answer.
_OPERATIONS: dict[str, tuple[str, type | None, type | str]] = {
    "/decide": ("Choose an arm, and charge or hold its cost", Decide, Decision),
    "/observe": ("Learn a decision's reward, costs or both, and settle its holds", Observe, Done),
    "/correct": ("Replace a decision's reward, costs or both", Correct, Done),
    "/cancel": ("Free the money of a decision that was not carried out", Cancel, Done),
    "/explain": ("What a record would get and why, by arm", Explain, _Explanations),
    "/status": ("Money, parity and lift", None, Status),
    "/health": ("Whether the store answers", None, Done),
    "/metrics": ("The status, for Prometheus", None, "text/plain"),
    "/": ("The report page", None, "text/html"),
}
_ERRORS = {
    "401": "The token is missing or wrong",
    "403": "The call is from another origin or, without a token, from another machine",
    "503": "The store failed; repeat the call",
}
_POST_ERRORS = {
    "415": "The body is not marked as JSON",
    "422": "The body is not usable; nothing has changed",
}


def openapi(needs_token: bool, prefix: str) -> dict[str, Any]:
    types = [
        Decide,
        Observe,
        Correct,
        Cancel,
        Explain,
        Done,
        Error,
        Decision,
        _Explanations,
        Status,
    ]
    references, schemas = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    content: dict[type | str, Any] = {
        kind: {"application/json": {"schema": reference}}
        for kind, reference in zip(types, references, strict=True)
    }
    paths: dict[str, Any] = {}
    for path, (summary, body, answer) in _OPERATIONS.items():
        errors = _ERRORS | (_POST_ERRORS if body else {})
        errors |= {"409": "No allowed arm is affordable"} if body is Decide else {}
        responses = {"200": {"description": "OK", "content": content.get(answer, {answer: {}})}}
        responses |= {
            c: {"description": why, "content": content[Error]} for c, why in errors.items()
        }
        operation = {
            "operationId": path[1:] or "report",
            "summary": summary,
            "responses": responses,
        }
        paths[path] = {"post" if body else "get": operation}
        if body:
            responses["413"] = {"description": "The body is too large"}
            paths[path]["post"]["requestBody"] = {"required": True, "content": content[body]}
    paths["/health"]["get"]["security"] = []
    return {
        "openapi": "3.1.0",
        "info": {"title": "almoner", "version": "1"},
        "servers": [{"url": prefix or "/"}],
        "paths": paths,
        "security": [{"token": []}] if needs_token else [],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
