"""Run by ./dev check-deploy, which brings the tools."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import ROOT, Daemon, serve

CHART = ROOT / "deploy/helm/tensoryard"
SECURE = ["tokenSecret=t", "tls.secret=c"]


def run(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, cwd=ROOT, **options)


@pytest.fixture
def compose(tmp_path):
    """A copy, with its secrets made."""
    folder = shutil.copytree(
        ROOT / "deploy/compose", tmp_path / "compose", ignore=lambda *_: ["secrets"]
    )
    run(folder / "make-secrets.sh")
    return folder


def assert_the_daemon_takes(flags, secrets, **options):
    """With the addresses moved to loopback, and the secrets to where these are."""

    def moved(flag):
        flag = re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", flag).replace("cuda:0", "cpu")
        flag = flag.replace("/ca.crt", "/tls.crt").replace("/password", "/metrics-password")
        flag = flag.replace("/config/", "/secrets/")
        return re.sub(r"(/run)?/secrets/(\w+/)?", f"{secrets}/", flag)

    result = serve("--listen=127.0.0.1:0", *map(moved, flags), **options)
    assert result.returncode == 0, result.stderr


def test_the_proto_is_tidy_and_breaks_no_release():
    run("buf", "lint", "proto")
    run("buf", "breaking", "proto", "--against", "tests/fixtures/protocol.binpb")


def test_the_workflow():
    run("actionlint", ".github/workflows/ci.yml")


def stateful_set(*settings, secrets=None):
    """If given a folder of secrets, this writes the ConfigMap's file there."""
    flags = [f"--set={setting}" for setting in settings]
    run("helm", "lint", "--strict", CHART, *flags)
    kinds = {
        each["kind"]: each for each in yaml.safe_load_all(run("helm", "template", CHART, *flags))
    }
    assert kinds["Service"]["spec"]["clusterIP"] == "None"
    assert kinds["Service"]["metadata"]["name"] == kinds["StatefulSet"]["spec"]["serviceName"]
    if secrets:
        (secrets / "server.toml").write_text(kinds["ConfigMap"]["data"]["server.toml"])
    return kinds["StatefulSet"]["spec"]


@pytest.mark.parametrize(
    "settings",
    [
        SECURE,
        ["insecure=true", "persistence.enabled=false", "metrics.enabled=true"],
        [*SECURE, "tls.mutual=true", "metrics.enabled=true", "metrics.passwordSecret=m"],
    ],
)
def test_the_chart_gives_flags_that_the_daemon_takes_and_mounts_that_exist(settings, compose):
    spec = stateful_set(*settings, secrets=compose / "secrets")
    pod = spec["template"]["spec"]
    (server,) = pod["containers"]
    assert_the_daemon_takes(server["args"], compose / "secrets")
    assert ("--insecure" in server["args"]) == ("insecure=true" in settings)
    claims = [claim["metadata"] for claim in spec.get("volumeClaimTemplates", [])]
    volumes = {volume["name"] for volume in [*pod["volumes"], *claims]}
    assert {mount["name"] for mount in server["volumeMounts"]} == volumes


def test_a_dask_worker_uses_the_address_that_the_other_replicas_may_copy_from(compose):
    dask = ["dask.enabled=true", "dask.image=i", "dask.scheduler=tcp://s:1", "dask.tokenSecret=w"]
    pod = stateful_set(*SECURE, *dask, "replicas=3", secrets=compose / "secrets")["template"][
        "spec"
    ]
    server, worker = pod["containers"]
    assert_the_daemon_takes(server["args"], compose / "secrets")
    own = {each["name"]: each.get("value") for each in worker["env"]}["TENSORYARD_SERVER"]
    assert [flag for flag in server["args"] if flag.startswith("--peer=")] == [
        "--peer=" + own.replace("$(POD_NAME)", f"release-name-tensoryard-{i}") for i in range(3)
    ]
    volumes = {volume["name"] for volume in pod["volumes"]}
    assert {mount["name"] for mount in worker["volumeMounts"]} <= volumes
    assert "--memory-limit=$(MEMORY_LIMIT)" in worker["args"]
    sources = {each["name"]: each.get("valueFrom") for each in worker["env"]}
    assert sources["MEMORY_LIMIT"] == {"resourceFieldRef": {"resource": "limits.memory"}}
    usage = run(*worker["command"], "--help")
    assert all(flag.partition("=")[0] in usage for flag in worker["args"][1:])


def test_the_charts_quotas_and_shares_reach_the_daemon_and_leave_the_pods_as_they_are(tmp_path):
    rules = [
        "quotas.default=4MiB",
        "diskQuotas.default=5000000000",
        "shares={default:a/,default:b}",
    ]
    assert stateful_set(*SECURE, *rules, secrets=tmp_path) == stateful_set(*SECURE)
    with Daemon(f"--config={tmp_path}/server.toml", f"--data-dir={tmp_path}/data") as daemon:
        info = json.loads(run("tensoryard", "--server", daemon.unix, "--json", "info"))
    assert info["devices"][0]["limit_bytes"] == 4 << 20
    assert (info["disk_quota_bytes"], info["shares"]) == (5 * 10**9, ["default:a/", "default:b"])


def test_the_chart_gives_each_replica_a_gpu():
    spec = stateful_set(*SECURE, "replicas=5", "gpu.enabled=true", "gpu.runtimeClassName=nvidia")
    assert spec["template"]["spec"]["runtimeClassName"] == "nvidia"
    (server,) = spec["template"]["spec"]["containers"]
    assert spec["replicas"] == 5
    assert server["resources"]["limits"] == {"memory": "8Gi", "nvidia.com/gpu": 1}
    assert server["image"] == f"tensoryard:{(ROOT / 'VERSION').read_text().strip()}-cuda"


@pytest.mark.parametrize("settings", [[], SECURE[:1], [*SECURE, "metrics.enabled=true"]])
def test_the_chart_refuses_an_unprotected_port(settings):
    with pytest.raises(subprocess.CalledProcessError) as refused:
        run("helm", "template", CHART, *[f"--set={s}" for s in settings], stderr=subprocess.STDOUT)
    assert "or insecure=true" in refused.value.output


@pytest.mark.parametrize("profile", ["cpu", "gpu"])
def test_compose(compose, profile):
    config = run("docker-compose", "-f", compose / "compose.yaml", "--profile", profile, "config")
    services = yaml.safe_load(config)["services"]
    assert services.keys() == {profile, "prometheus", "grafana"}
    mounts = [mount for service in services.values() for mount in service["volumes"]]
    assert all(Path(mount["source"]).is_file() for mount in mounts if mount["type"] == "bind")
    assert_the_daemon_takes(services[profile]["command"], compose / "secrets")


needs_promtool = pytest.mark.skipif(
    not shutil.which("promtool"), reason="promtool, of Prometheus, is not installed"
)


@needs_promtool
def test_prometheus_takes_its_config_and_the_dashboards_queries(compose):
    config = compose / "prometheus.yml"
    config.write_text(config.read_text().replace("/run/secrets", str(compose / "secrets")))
    assert "11 rules found" in run("promtool", "check", "config", config)
    panels = json.loads((compose / "grafana/tensoryard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [
        {"record": f"query{i}", "expr": query.replace("$__rate_interval", "1m")}
        for i, query in enumerate(queries)
    ]
    (compose / "queries.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(queries)} rules found" in run(
        "promtool", "check", "rules", compose / "queries.yml"
    )


@needs_promtool
@pytest.mark.parametrize(
    ("series", "values", "alerts"),
    [
        ('failures_total{code="RESOURCE_EXHAUSTED"}', "0x28 20x2", ["RefusingWork"]),
        ('failures_total{code="RESOURCE_EXHAUSTED"}', "0x28 1x2", []),
        ('failures_total{code="DATA_LOSS"}', "0x28 1x2", ["Fault"]),
        ('failures_total{code="UNAUTHENTICATED"}', "0+5x30", ["TokensRefused"]),
        ('failures_total{code="INVALID_ARGUMENT"}', "0+1000x30", ["ClientsFailing"]),
        ('failures_total{code="NOT_FOUND"}', "0+60x30", []),
        ("settings_stale", "0x20 1x10", ["ReloadFailed"]),
        ("rule_without_tenant", "0x20 1x10", ["RuleWithoutTenant"]),
        ("certificate_expiry_timestamp_seconds", "86400x30", ["CertificateExpiring"]),
    ],
)
def test_the_alerts_fire_on_failures(compose, series, values, alerts):
    firing = [{"labels": f'{{alertname="Tensoryard{name}"}}', "value": 1} for name in alerts]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    case = {
        "interval": "1m",
        "input_series": [{"series": f"tensoryard_{series}", "values": values}],
        "promql_expr_test": [{"expr": query, "eval_time": "30m", "exp_samples": firing}],
    }
    (compose / "test.yml").write_text(json.dumps({"rule_files": ["alerts.yml"], "tests": [case]}))
    assert "SUCCESS" in run("promtool", "test", "rules", compose / "test.yml")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_systemd_unit(tmp_path):
    text = (ROOT / "deploy/systemd/tensoryard.service").read_text()
    unit = tmp_path / "tensoryard.service"
    unit.write_text(
        text.replace("/usr/local/bin/tensoryard-server", shutil.which("tensoryard-server"))
    )
    assert "tensoryard.service" not in run(
        "systemd-analyze", "verify", unit, stderr=subprocess.STDOUT
    )


def test_the_units_config_file():
    assert (
        serve("--config", ROOT / "deploy/systemd/server.toml", "--listen=127.0.0.1:0").returncode
        == 0
    )
