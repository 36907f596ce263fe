"""Real signals to the real processes of one service."""

import signal

from tests.service.support import alive, endless, eventually, finished, fresh, job_when, refused, under_way


def test_cancelling_works_when_the_job_never_yields(client, running):
    job, child = under_way(client, endless()), running.computing()
    child.suspend()  # To its worker, this is one endless native call.
    assert client.post(f"/v1/jobs/{job['id']}/cancel").json()["state"] == "cancelled"
    eventually(lambda: not alive([child]))
    assert client.get("/v1/health").status_code == 200
    under_way(client, endless())


def test_a_quick_worker_hands_on_a_job_that_keeps_others_waiting(client, running):
    long = under_way(client, endless())
    running.computing(quick=True).suspend()
    slow = under_way(client, fresh(device="cpu"))
    finished(client, fresh(device="cpu"))
    # The long job makes room for it at its next checkpoint, and then goes on from there.
    assert client.get(f"/v1/jobs/{slow['id']}?wait=300").json()["state"] == "succeeded"
    paused = client.get(f"/v1/jobs/{long['id']}").json()
    assert paused["progress"] > 0
    assert job_when(client, long, lambda job: job["progress"] > paused["progress"])["attempts"] == 1


def test_redis_is_restarted_with_nothing_lost(client, running):
    stored, job = finished(client, fresh())["result"], under_way(client, endless())
    server = running.redis()
    running.supervisor.send_signal(signal.SIGSTOP)  # Keeps Redis down for a moment.
    try:
        server.kill()
        eventually(lambda: not alive([server]))
        for response in (client.get("/v1/health"), client.post("/v1/generators", json=fresh())):
            refused(response, 503, "store")
            assert response.headers["retry-after"] == "1"
        assert client.get("/v1/points?generator=sobol&n=4&dimension=2").status_code == 200
    finally:
        running.supervisor.send_signal(signal.SIGCONT)
    before = job_when(client, job, lambda job: True)
    assert client.get(f"/v1/generators/{stored['id']}").json() == stored
    assert job_when(client, job, lambda job: job["seconds"] > before["seconds"])["attempts"] == 1
    finished(client, fresh())
