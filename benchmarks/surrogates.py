"""Gaussian processes beside fastgps: python -m benchmarks.surrogates [--device gpu] [--memory]

Both fit α = 2 to the periodic algebraic problem, with all else at its default. They have the same
shifted lattice, or the same scrambled net, each with its own digital shift. Needs fastgps and PyTorch.
"""

import argparse
import io
import json
import resource
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import numpy as np

from benchmarks.service import client_for, service
from lowdisc.generators import DigitalNet, Lattice
from lowdisc.points.generate import points
from lowdisc.surrogates import fit

CASES = {
    "cpu": [("lattice", 16, 10), ("net", 16, 10), ("lattice", 14, 50), ("net", 14, 50)],
    "gpu": [("lattice", 20, 10), ("net", 20, 10)],
}
TEST_POINTS = {"cpu": 256, "gpu": 64}
# fastgps holds points × n × dimension numbers several times over.
PEER_BATCH = {"cpu": 32, "gpu": 64}


def algebraic(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.sin(2 * np.pi * x) @ (0.5 * np.arange(1, x.shape[1] + 1) ** -2.5))


def fresh_points(device: str, dimension: int) -> np.ndarray:
    return np.random.default_rng(1).random((TEST_POINTS[device], dimension))


def error(mean: Any, x: np.ndarray) -> float:
    return float(np.sqrt(np.mean((np.asarray(mean) - algebraic(x)) ** 2)))


def timed(call: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    """The median time, and the result."""
    times = []
    for _ in range(repeats):
        begun = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - begun)
    return median(times), result


def peer(family: str, m: int, dimension: int, device: str) -> dict[str, Any]:
    import fastgps
    import qmcpy
    import torch

    torch.set_default_dtype(torch.float64)
    options = {"alpha": 2, "torchify": True, "device": "cuda" if device == "gpu" else "cpu"}

    def loaded(n: int) -> Any:
        if family == "lattice":
            gp = fastgps.FastGPLattice(qmcpy.KernelShiftInvar(dimension, **options), lattice)
        else:
            net = qmcpy.DigitalNetB2(dimension, seed=7)
            gp = fastgps.FastGPDigitalNetB2(qmcpy.KernelDigShiftInvar(dimension, **options), net)
        values = algebraic(gp.get_x_next(n).cpu().numpy())
        gp.add_y_next(torch.asarray(values, device=options["device"]))
        return gp

    lattice, x = qmcpy.Lattice(dimension, seed=7), fresh_points(device, dimension)
    loaded(256).fit(verbose=0, iterations=3)
    gp, batches = loaded(1 << m), torch.asarray(x, device=options["device"]).split(PEER_BATCH[device])
    found = {"fit": timed(lambda: gp.fit(verbose=0), 1)[0]}
    found["mean"], mean = timed(lambda: torch.cat([gp.post_mean(batch) for batch in batches]).cpu(), 1)
    found["variance"], _ = timed(lambda: torch.cat([gp.post_var(batch) for batch in batches]).cpu(), 1)
    return found | {"error": error(mean, x)}


def peers_design(family: str, m: int, dimension: int) -> tuple[Lattice | DigitalNet, dict[str, Any]]:
    """The generator of the peer's points, and the rest of their design."""
    import qmcpy

    size = {"n": 1 << m, "dimension": dimension}
    if family == "lattice":
        lattice = qmcpy.Lattice(dimension, seed=7)
        z = (lattice.gen_vec.ravel() % (1 << m)).tolist()
        return Lattice(z=z, **size), size | {"shift": lattice.shift.ravel().tolist()}
    net = qmcpy.DigitalNetB2(dimension, seed=7)
    generator = DigitalNet(bits=int(net.t), matrices=net.gen_mats[0, :, :m].tolist(), **size)
    return generator, size | {"seed": 7, "randomize": "digital_shift"}


def post(http: httpx.Client, path: str, **arguments: Any) -> Any:
    return http.post(f"/v1/{path}", **arguments).raise_for_status().json()


def ours(http: httpx.Client, case: tuple[str, int, int], device: str) -> dict[str, float]:
    (generator, design), dimension = peers_design(*case), case[2]
    name = post(http, "generators/import", content=generator.model_dump_json(exclude_none=True))["id"]
    values, x = algebraic(points(generator, **design)), fresh_points(device, dimension)
    fields = {"design": {"generator": generator, **design}, "values": values, "device": device}
    found = {}
    found["fit"], model = timed(lambda: fit(alpha=2, **fields))
    found["error"] = error(model.predict(x).mean, x)
    found["mean"], _ = timed(lambda: model.predict(x))
    found["variance"], _ = timed(lambda: model.predict(x, variance=True))
    found["auto"], model = timed(lambda: fit(**fields))
    found["auto error"] = error(model.predict(x).mean, x)
    offsets = iter(range(100))

    def upload_and_fit() -> str:
        """With values that are new each time, so that nothing is reused."""
        file = io.BytesIO()
        np.save(file, values + next(offsets))
        array = {"array": post(http, "arrays", content=file.getvalue())["id"]}
        body = {"method": "gp", "alpha": 2, "design": {"generator": name, **design}, "values": array}
        job = post(http, "surrogates", params={"wait": 300}, json=body | {"device": device})
        return str(job["result"]["id"])

    found["http fit"], id_ = timed(upload_and_fit)
    for key, variance in (("http mean", False), ("http variance", True)):
        body = {"x": x.tolist(), "variance": variance}
        found[key], _ = timed(lambda body=body: post(http, f"surrogates/{id_}/predict", json=body))
    return found


def memory() -> None:
    """The peak of this process, through a large fit and a prediction with variances."""
    print("| design, n = 2^22, s = 20 | fit | trend terms | peak memory so far |\n|---|---|---|---|")
    for generator in ("lattice", "sobol"):
        design = {"generator": generator, "n": 1 << 22, "dimension": 20, "seed": 1}
        values = {"problem": {"name": "algebraic", "model": "affine"}}
        seconds, model = timed(
            lambda design=design, values=values: fit(design=design, values=values, device="cpu"), 1
        )
        model.predict(fresh_points("gpu", 20)[:16], variance=True)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"| {generator} | {seconds:.1f} s | {model.result['trend_terms']} | {peak:.2f} GB |", flush=True
        )
        del model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=CASES, default="cpu")
    parser.add_argument(
        "--memory", action="store_true", help="measure the peak memory of a large fit instead"
    )
    parser.add_argument("--peer-file", type=Path, help="keeps the peer's figures for later runs")
    arguments = parser.parse_args()
    if arguments.memory:
        return memory()
    device, file = arguments.device, arguments.peer_file
    peers = json.loads(file.read_text()) if file and file.exists() else {}
    for case in CASES[device]:
        if str(case) not in peers:
            peers[str(case)] = peer(*case, device)
            if file:
                file.write_text(json.dumps(peers))
    print("| case | step | fastgps | library | ratio | over HTTP | ratio | RMS error, fastgps / ours |")
    print("|---|---|---|---|---|---|---|---|")
    with service() as url, client_for(url) as http:
        for case in CASES[device]:
            other, label = peers[str(case)], "{}, n = 2^{}, s = {}".format(*case)
            found = ours(http, case, device)
            for step, key, errors in (
                ("fit", "fit", found["error"]),
                ("fit, α chosen", "auto", found["auto error"]),
                (f"mean, {TEST_POINTS[device]} points", "mean", None),
                ("variance", "variance", None),
            ):
                theirs = other.get(key, other["fit"])
                times = [found.get(name) for name in (key, f"http {key}")]
                cells = [f"{1e3 * t:.0f} ms | {theirs / t:.0f}×" if t else " | " for t in times]
                accuracy = f"{other['error']:.2e} / {errors:.2e}" if errors else ""
                print(f"| {label} | {step} | {theirs:.2f} s | {' | '.join(cells)} | {accuracy} |", flush=True)
    return None


if __name__ == "__main__":
    main()
