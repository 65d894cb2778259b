import json
import re
import subprocess

import numpy as np
import pytest
from operated import OperatedDaemon, make_certificate, scrape

import tensoryard as ty
from harness import ROOT, Daemon, eventually


def test_metrics_count_what_was_done():
    with Daemon("--metrics-listen=127.0.0.1:0", "--device=cpu", "--memory-limit=1GiB") as daemon:
        address = daemon.process.stdout.readline().split()[-1]
        with ty.connect(daemon.tcp) as session:
            x = session.put(np.ones(1 << 19))
            session.store('a"b', ty.concat([x, x]))
            assert [float(ty.dot(x, x)) for _ in range(3)] == [1 << 19] * 3
            with pytest.raises(ty.linalg.LinAlgError):
                ty.linalg.svdvals(session.put([[np.nan]])).numpy()
            session.sync()
            metrics = scrape(address)
    tenant = 'tenant="default"'
    expected = {
        'op_seconds_count{device="cpu",op="dot"}': 3,
        'op_failures_total{op="svd"}': 1,
        'calls_total{code="OK",method="Upload"}': 1,
        'call_seconds_count{method="OpenSession"}': 1,
        'memory_used_bytes{device="cpu"}': 12 << 20,
        'memory_limit_bytes{device="cpu"}': 1 << 30,
        f"sessions{{{tenant}}}": 1,
        f"stored_bytes{{{tenant}}}": 8 << 20,
        f'transferred_bytes_total{{direction="received",{tenant}}}': (4 << 20) + 8,
        f'copied_bytes_total{{direction="host_to_host",{tenant}}}': (8 << 20) + 8,
    }
    assert {name: metrics.get(name) for name in expected} == expected
    assert metrics['op_seconds_sum{device="cpu",op="dot"}'] > 0
    assert f"queued_commands{{{tenant}}}" in metrics


def test_the_alerts_the_dashboard_and_the_docs_name_the_metrics_that_there_are(tmp_path):
    make_certificate(tmp_path, "tls")
    flags = [
        f"--tls-cert={tmp_path}/tls.pem",
        f"--tls-key={tmp_path}/tls.key",
        "--disk-quota=ann=1GiB",
    ]
    with OperatedDaemon(tmp_path, f"--data-dir={tmp_path}/data", *flags) as daemon:
        with daemon.connect("ann") as session, pytest.raises(ty.linalg.LinAlgError):
            ty.linalg.svdvals(session.put([[np.nan]]) + 1).numpy()
        served = {name.partition("{")[0] for name in daemon.metrics()}
    for file in ("alerts.yml", "grafana/tensoryard.json"):
        assert (
            set(re.findall(r"tensoryard_(\w+)", (ROOT / "deploy/compose" / file).read_text()))
            <= served
        )
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/operating.md").read_text()))
    assert {re.sub("_(bucket|sum|count)$", "", name) for name in served} <= documented


def test_metrics_can_need_a_password(tmp_path):
    (tmp_path / "password").write_text("open sesame\n")
    flags = ["--metrics-listen=127.0.0.1:0", "--metrics-password-file", tmp_path / "password"]
    with Daemon(*flags) as daemon:
        address = daemon.process.stdout.readline().split()[-1]
        assert scrape(address) == scrape(address, "open") == 401
        assert scrape(address, "open sesame")['sessions{tenant="default"}'] == 0


def test_json_logs_at_debug_level_have_every_allocation():
    flags = ["--log-format=json", "--log-level=debug", "--device=cpu"]
    with Daemon(*flags, stderr=subprocess.PIPE) as daemon, ty.connect(daemon.tcp) as session:
        session.put(np.ones(1 << 16))
        eventually(lambda: session.stats()["memory"]["cpu"]["used_bytes"] == 0)
    records = [json.loads(line) for line in daemon.log.splitlines()]
    assert all({"time", "level", "message"} <= record.keys() for record in records)
    assert [r["message"] for r in records if "524288 bytes" in r["message"]] == [
        "allocated 524288 bytes on cpu for default; 524288 in use",
        "freed 524288 bytes on cpu for default; 0 in use",
    ]


def test_a_profile_times_this_sessions_ops_and_gives_a_trace(daemon, session, tmp_path):
    a = session.put(np.eye(300))
    a + a
    with ty.connect(daemon.tcp) as other, session.profile() as profile:
        float(other.put(1) + 1)
        ty.linalg.svd(a @ a @ a)
    assert {op: total.calls for op, total in profile.ops.items()} == {"matmul": 2, "svd": 1}
    assert str(profile).splitlines()[1].startswith(next(iter(profile.ops)))
    profile.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert [span["name"] for span in spans] == ["matmul", "matmul", "svd"]
    assert spans[0]["ts"] < spans[1]["ts"] < spans[2]["ts"]
    assert spans[2]["dur"] == pytest.approx(profile.ops["svd"].seconds * 1e6, abs=1)


def test_a_long_profile_keeps_its_totals_and_its_last_events(session):
    x = session.put(np.zeros((1,) * 32))
    with session.profile() as profile:
        for _ in range(12_000):
            x = x + x
    assert profile.ops["add"].calls == 12_000
    assert sum(e["ph"] == "X" for e in json.loads(profile.trace)["traceEvents"]) == 10_000


def test_the_first_op_to_produce_inf_is_named(session):
    x = session.put(np.array([1, 300], np.float16))
    assert np.isinf((x * x).numpy()[1])
    session.check_finite()
    with pytest.raises(FloatingPointError, match=r"multiply: produced Inf .* from finite operands"):
        ty.dot(x * x + x, x - x).numpy()
    with pytest.raises(ty.NotFiniteError, match=r"add: .*operand 2, which already had NaN"):
        (x + session.put(np.float16("nan"))).numpy()
    session.check_finite(False)
    assert np.isinf((x * x).numpy()[1])
