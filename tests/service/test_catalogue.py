import pytest

from tests.service.support import finished, fresh, refused


def imported(client, n, z):
    response = client.post("/v1/generators/import", json={"n": n, "z": z})
    assert response.status_code in (200, 201), response.text
    return response.json()["id"]


def found(client, **filters):
    return [item["id"] for item in client.get("/v1/generators", params=filters).json()["items"]]


def test_an_id_follows_from_the_content(client):
    client.delete(f"/v1/generators/{imported(client, 13, [1, 5])}")  # Other tests store it too.
    first = client.post("/v1/generators/import", json={"n": 13, "z": [1, 5]})
    assert (first.status_code, first.json()["origin"]) == (201, "imported")
    assert first.json()["id"] == "d21363fb854e8e26054483c2e0195ae2"
    assert client.get(first.headers["location"]).json() == first.json()
    again = client.post("/v1/generators/import?n=13", content=b"1\n5\n")
    assert (again.status_code, again.json()) == (200, first.json())
    assert imported(client, 13, [1, 8]) != first.json()["id"]


def test_equal_vectors_of_different_origin_stay_apart(client):
    one, other = (finished(client, fresh(n=31, dimension=2))["result"] for _ in range(2))
    copy = client.post("/v1/generators/import", json=one).json()
    assert one["z"] == other["z"] == copy["z"]
    assert len({one["id"], other["id"], copy["id"]}) == 3
    assert (one["origin"], copy["origin"]) == ("constructed", "imported")
    assert not {"request", "criterion_value"} & set(copy)


def test_a_bad_file_is_refused_and_changes_nothing(client):
    before = found(client)
    refused(client.post("/v1/generators/import", json={"n": 8, "z": [1, 4]}), 422, "factor")
    refused(client.post("/v1/generators/import", content=b"# lattice\n3\n16\n1\n5\n"), 422, "line")
    refused(client.post("/v1/generators/import?format=xls", content=b"1"), 422, "format")
    assert found(client) == before


def test_an_exported_file_imports_as_the_same_generator(client):
    id_ = imported(client, 128, [1, 47, 19])
    file = client.get(f"/v1/generators/{id_}?format=lddata")
    assert file.text.startswith("# lattice")
    assert client.post("/v1/generators/import", content=file.content).json()["id"] == id_


def test_an_exported_file_can_be_cited(client):
    made = finished(client, fresh(name="to-be-cited"))["result"]
    text = client.get("/v1/generators/to-be-cited?format=lddata").text
    for fact in (made["id"], "to-be-cited", str(made["request"]["weights"]["gamma"]["scale"])):
        assert fact in text


def test_search_filters_and_pages(client):
    ids = [imported(client, 997, [1, z]) for z in range(2, 7)]
    wider = imported(client, 997, [1, 2, 3])
    assert found(client, n=997, dimension=3) == [wider]
    assert found(client, n=997, kind="digital_net") == []
    seen, cursor = [], {}
    while cursor is not None:
        page = client.get("/v1/generators", params={"n": 997, "dimension": 2, "limit": 2, **cursor}).json()
        seen += page["items"]
        cursor = page["next"] and {"cursor": page["next"]}
    assert [item["id"] for item in seen] == ids[::-1]
    assert "z" not in seen[0]
    refused(client.get("/v1/generators?cursor=x"), 422, "cursor")


def test_a_name_works_as_an_id_and_never_moves(client):
    mine, other = imported(client, 101, [1, 39]), imported(client, 101, [1, 44])
    for _ in range(2):
        assert client.put(f"/v1/generators/{mine}/names/lab-v1.0").json()["names"] == ["lab-v1.0"]
    assert client.get("/v1/generators/lab-v1.0").json()["id"] == mine
    assert found(client, name="lab-v1.0") == [mine]
    points = client.get("/v1/points?generator=lab-v1.0").json()
    assert points["points"][1] == [1 / 101, 39 / 101]

    assert client.delete("/v1/generators/lab-v1.0").status_code == 204
    for path in (
        "generators/lab-v1.0",
        f"generators/{mine}",
        f"points?generator={mine}",
        "points?generator=lab-v1.0",
    ):
        refused(client.get(f"/v1/{path}"), 404, mine)
    assert found(client, name="lab-v1.0") == []
    refused(client.put(f"/v1/generators/{other}/names/lab-v1.0"), 409, "never moves")
    refused(client.put(f"/v1/generators/{mine}/names/late"), 404)

    assert imported(client, 101, [1, 39]) == mine
    assert client.get("/v1/points?generator=lab-v1.0").json() == points


@pytest.mark.parametrize(
    ("name", "status"),
    [("sobol", 409), ("import", 409), ("a b", 422), ("a:b", 422), ("x" * 101, 422), ("0" * 32, 422)],
)
def test_unusable_names(client, name, status):
    refused(client.put(f"/v1/generators/{imported(client, 7, [1, 3])}/names/{name}"), status, "name")


def test_an_extended_generator_holds_its_base(client):
    body = fresh(n=257, dimension=2)
    base = finished(client, body)["result"]
    client.put(f"/v1/generators/{base['id']}/names/base")
    job = finished(client, body | {"dimension": 4, "extend": "base"})
    longer = job["result"]
    assert (longer["z"][:2], longer["request"]["extend"]) == (base["z"], base["id"])
    assert finished(client, body | {"dimension": 4, "extend": base["id"]})["id"] == job["id"]
    refused(client.delete("/v1/generators/base"), 409, longer["id"])
    assert client.delete(f"/v1/generators/{longer['id']}").status_code == 204
    assert client.delete("/v1/generators/base").status_code == 204
    refused(client.post("/v1/generators", json=body | {"extend": "base"}), 404)


def test_an_unfinished_job_holds_its_input(client):
    base = imported(client, 1 << 20, [1, 387275])
    job = client.post("/v1/generators", json=fresh(n=1 << 20, dimension=50_000, extend=base)).json()
    refused(client.delete(f"/v1/generators/{base}"), 409, job["id"])
    client.post(f"/v1/jobs/{job['id']}/cancel")
    assert client.delete(f"/v1/generators/{base}").status_code == 204


def test_evaluate(client):
    id_ = imported(client, 256, [1, 75, 23])
    body = {"space": "korobov", "alpha": 1, "weights": {"type": "product", "gamma": [0.7] * 3}}
    path = f"/v1/generators/{id_}/evaluate"
    job = finished(client, body, path)
    result = job["result"]
    assert result["criterion_value"] == pytest.approx(0.0239383, rel=1e-5)
    assert result["generator"] == id_
    assert finished(client, body | {"n": 256, "dimension": 3}, path)["id"] == job["id"]
    assert finished(client, body | {"n": 128}, path)["result"]["criterion_value"] > result["criterion_value"]
    elsewhere = finished(client, body, f"/v1/generators/{imported(client, 256, [1, 3, 5])}/evaluate")
    assert elsewhere["result"]["criterion_value"] > result["criterion_value"]
    refused(client.post(path, json=body | {"dimension": 4}), 422, "dimension")

    assert client.delete(f"/v1/generators/{id_}").status_code == 204
    assert client.get(f"/v1/evaluations/{result['id']}").json() == result
    assert result["id"] in [item["id"] for item in client.get("/v1/evaluations").json()["items"]]
    assert client.delete(f"/v1/evaluations/{result['id']}").status_code == 204
    refused(client.get(f"/v1/evaluations/{result['id']}"), 404)


def test_built_in_generators(client):
    lattice = client.get("/v1/generators/lattice").json()
    assert (lattice["id"], lattice["origin"], lattice["z"][0]) == ("lattice", "built_in", 1)
    assert client.get("/v1/generators/iid").json()["kind"] == "iid"
    body = {"n": 1024, "dimension": 5, "weights": {"type": "product", "gamma": {"decay": 2}}}
    assert finished(client, body, "/v1/generators/lattice/evaluate")["result"]["n"] == 1024
    refused(client.post("/v1/generators/iid/evaluate", json=body), 422, "iid")
    refused(client.get("/v1/generators/iid?format=lddata"), 422, "iid")
    refused(client.delete("/v1/generators/sobol"), 409, "built in")


def test_explained_weights_give_the_same_vector(client):
    weights = {"type": "regularity", "model": "affine", "b": {"scale": 0.1, "decay": 2}}
    plan = client.post("/v1/weights", json={"dimension": 5, "weights": weights}).json()
    assert 0.5 < plan["lambda"] <= 1
    implicit = {"n": 127, "dimension": 5, "weights": weights}
    explicit = implicit | {"weights": plan["weights"], "space": plan["space"]}
    assert (
        finished(client, explicit, recompute=True)["result"]["z"]
        == finished(client, implicit, recompute=True)["result"]["z"]
    )
