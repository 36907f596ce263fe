from xml.etree import ElementTree

import pytest

from lowdisc.studies.requests import StudyRequest
from lowdisc.studies.study import run
from tests.service.support import finished, fresh, refused

PATH = "/v1/studies"
STUDY = {"problem": {"name": "elliptic"}, "dimension": 3, "n": [32, 64], "cells": [4, 8]}


def test_workers_give_the_librarys_study_and_its_plot(client):
    body = STUDY | {"methods": ["monte_carlo", "lattice", "gp"]}
    job = finished(client, body, PATH)
    result, expected = job["result"], run(StudyRequest(**body))
    for found, curve in zip(result["curves"], expected.curves, strict=True):
        assert (found["label"], found["variable"], found["x"]) == (curve.label, curve.variable, list(curve.x))
        assert found["error"] == pytest.approx(curve.error, rel=1e-3)
    assert result["split"]["finite_elements"] == pytest.approx(expected.split.finite_elements)
    picture = client.get(result["plot"])
    assert picture.headers["content-type"] == "image/svg+xml"
    assert "finite elements: rate" in "".join(ElementTree.fromstring(picture.content).itertext())
    assert finished(client, result["request"] | {"n": {"from": 32, "to": 100}}, PATH)["id"] == job["id"]
    client.delete(f"{PATH}/{result['id']}")
    refused(client.get(result["plot"]), 404)


def test_a_stored_generator_must_serve_every_n(client):
    generator = finished(client, fresh(n=64))["result"]["id"]
    body = STUDY | {"methods": [{"method": "lattice", "generator": generator}]}
    refused(client.post(PATH, json=body), 422, "lattice at n = 32", "n = 64 alone")
    assert finished(client, body | {"n": 64}, PATH)["result"]["curves"][0]["variable"] == "cells"
