import json

import numpy as np

from lowdisc.campaigns import rules
from lowdisc.campaigns.results import read_table
from lowdisc.campaigns.settings import CampaignSettings, RunsRequest

BEAM = {
    "inputs": {"load": {"distribution": "lognormal", "mean": 8, "sd": 2}, "span": {"lower": 3, "upper": 4}},
    "outputs": ["moment"],
    "seed": 3,
}


def beam(**fields):
    return CampaignSettings(**BEAM | fields)


def moments(runs):
    return [{"run": one.run, "moment": one.x["load"] * one.x["span"]} for one in runs]


def points(runs):
    return np.array([[*one.x.values()] for one in runs])


def ask(ledger, count=1, **fields):
    return rules.ask(ledger, RunsRequest(count=count, **fields))


def table(results):
    return read_table((results if isinstance(results, str) else json.dumps(results)).encode())


def tell(ledger, results, **options):
    return rules.tell(ledger, table(results), **options)


def add(ledger, results, **options):
    return rules.add(ledger, table(results), **options)


def outputs(ledger):
    """Of each run that has a result."""
    return {entry.run: entry.y for entry in ledger.scan() if entry.y}
