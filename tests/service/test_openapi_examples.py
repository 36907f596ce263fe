"""Every call in /docs, sent as its "Try it out" form is first filled in, and by a generated client."""

import importlib
import io
import json
import subprocess
import sys
from enum import Enum
from pathlib import Path
from typing import get_args, get_type_hints

import attrs
import numpy as np
import pytest

from tests.service.support import endless, under_way

_ORDER = ["post", "put", "get", "delete"]
_GENERATOR = Path(sys.prefix, "openapi")
"""`make test` installs openapi-python-client here."""


def arguments(operation, place):
    parameters = (one for one in operation.get("parameters", ()) if one["in"] == place)
    values = {one["name"]: one.get("example", one["schema"].get("default")) for one in parameters}
    return {name: value for name, value in values.items() if value is not None}


def body(document, operation):
    if "requestBody" not in operation:
        return None
    media = next(iter(operation["requestBody"]["content"].values()))
    if "example" in media:
        return media["example"]
    return document["components"]["schemas"][media["schema"]["$ref"].rpartition("/")[2]]["examples"][0]


def run_every_example(client, document, send):
    """`send` makes a call, and returns the response."""
    calls = [(method, path) for path, methods in document["paths"].items() for method in methods]
    # A result is deleted only after those that need it, which are listed later.
    calls.sort(key=lambda call: (_ORDER.index(call[0]), "predictions" not in call[1] and call[0] == "delete"))
    assert len(calls) > 50

    # These ids alone cannot be known beforehand.
    ids = {}
    for method, path in calls:
        operation, collection = document["paths"][path][method], path.removeprefix("/v1/").partition("/")[0]
        if path.endswith("/cancel"):
            ids["jobs"] = under_way(client, endless())["id"]
        in_path = ({"id": ids.get(collection)} if "{id}" in path else {}) | arguments(operation, "path")
        url = path.format(**in_path)
        response = send(
            operation, method, url, in_path, arguments(operation, "query"), body(document, operation)
        )
        assert response.status_code in (200, 201, 204), f"{method} {url}: {response.text}"
        if "202" in operation["responses"]:
            assert response.json()["state"] == "succeeded", f"{method} {url}: {response.text}"
        if (method, path) == ("post", "/v1/campaigns"):
            ids["campaigns"] = response.json()["id"]
        if (method, path) == ("post", "/v1/campaigns/{id}/reports"):
            ids["reports"] = response.json()["result"]["id"]
        if method == "post" and path in ("/v1/predictions", "/v1/validations"):
            ids[collection] = response.json()["result"]["id"]


def test_every_example_runs(client):
    def send(_operation, method, url, _in_path, query, content):
        return client.request(method, url, params=query, json=content)

    run_every_example(client, client.get("/openapi.json").json(), send)


@pytest.fixture
def generated(client, tmp_path, monkeypatch):
    """Imports the modules of a client that is generated from the service's document, with no warning."""
    if not _GENERATOR.exists():
        pytest.skip("openapi-python-client is not installed; `make test` installs it")
    (tmp_path / "openapi.json").write_bytes(client.get("/openapi.json").content)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')  # They only format the code.
    options = (
        "generate --path openapi.json --config config.json --meta none --fail-on-warning --output-path made"
    )
    done = subprocess.run(
        [sys.executable, "-m", "openapi_python_client", *options.split()],
        cwd=tmp_path,
        env={"PYTHONPATH": str(_GENERATOR)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    monkeypatch.syspath_prepend(tmp_path)
    return lambda name: importlib.import_module(f"made.{name}")


def constructed(value, unset):
    """As a user's constructor calls would make it, which fill in the defaults."""
    if isinstance(value, list):
        return [constructed(one, unset) for one in value]
    for field in attrs.fields(type(value)) if attrs.has(type(value)) else ():
        given = getattr(value, field.name)
        setattr(value, field.name, field.default if given is unset else constructed(given, unset))
    return value


def choices(hint):
    return [one for one in get_args(hint) or [hint] if isinstance(one, type)]


def test_a_generated_client_makes_every_call(client, generated):
    types, made = generated("types"), generated("client").Client("").set_httpx_client(client)
    responses = []
    client.event_hooks["response"].append(responses.append)

    def model(kinds, content):
        for kind in kinds:
            if hasattr(kind, "from_dict"):
                try:
                    return constructed(kind.from_dict(content), types.UNSET)
                except (KeyError, ValueError):
                    continue
        pytest.fail(f"none of {kinds} takes {content}")

    def send(operation, method, url, in_path, query, content):
        tag = operation.get("tags", ["default"])[0].lower().replace("-", "_")
        call = generated(f"api.{tag}.{operation['operationId']}").sync_detailed
        hints, given = get_type_hints(call), {}
        for name, value in (in_path | query).items():
            name = name if name in hints else f"{name}_"
            enums = [kind for kind in choices(hints[name]) if issubclass(kind, Enum)]
            given[name] = enums[0](value) if enums else value
        if content is not None:
            given["body"] = model(choices(hints["body"]), content)
        parsed, response = call(client=made, **given).parsed, responses[-1]
        assert (response.request.method, response.request.url.path) == (method.upper(), url)
        if isinstance(parsed, types.File):
            assert parsed.payload.read() == response.content
        elif hasattr(parsed, "to_dict"):
            assert json.loads(json.dumps(parsed.to_dict()).replace('+00:00"', 'Z"')) == response.json(), url
        elif response.content:
            assert parsed in (response.text, response.text[:1] == "{" and response.json()), url
        return response

    run_every_example(client, client.get("/openapi.json").json(), send)

    np.save(file := io.BytesIO(), numbers := np.arange(6.0).reshape(2, 3))
    stored = generated("api.arrays.upload_array").sync(client=made, body=types.File(file.getvalue()))
    npy = generated("models").GetArrayFormat.NPY
    found = generated("api.arrays.get_array").sync(stored.id, client=made, format_=npy)
    assert np.load(found.payload).tolist() == numbers.tolist()
    problem = generated("api.generators.get_generator").sync("nobody", client=made)
    assert (problem.status, problem.type_) == (404, "urn:lowdisc:not_found")
