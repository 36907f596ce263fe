"""Every call in /docs, sent as its "Try it out" form is first filled in."""

from tests.service.support import endless, under_way

_ORDER = ["post", "put", "get", "delete"]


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


def test_every_example_runs(client):
    document = client.get("/openapi.json").json()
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
        url = path.format(**{"id": ids.get(collection)} | arguments(operation, "path"))
        response = client.request(
            method, url, params=arguments(operation, "query"), json=body(document, operation)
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
