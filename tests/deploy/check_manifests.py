"""Run by ./dev check-deploy, which brings the tools."""

import re
import shutil
import subprocess

import pytest
import yaml

from harness import ROOT, serve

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
        return re.sub(r"(/run)?/secrets/(\w+/)?", f"{secrets}/", flag)

    result = serve("--listen=127.0.0.1:0", *map(moved, flags), **options)
    assert result.returncode == 0, result.stderr


def test_the_proto_is_tidy_and_breaks_no_release():
    run("buf", "lint", "proto")
    run("buf", "breaking", "proto", "--against", "tests/fixtures/protocol.binpb")


def test_the_workflow():
    run("actionlint", ".github/workflows/ci.yml")


def stateful_set(*settings):
    flags = [f"--set={setting}" for setting in settings]
    run("helm", "lint", "--strict", CHART, *flags)
    kinds = {
        each["kind"]: each for each in yaml.safe_load_all(run("helm", "template", CHART, *flags))
    }
    assert kinds["Service"]["spec"]["clusterIP"] == "None"
    assert kinds["Service"]["metadata"]["name"] == kinds["StatefulSet"]["spec"]["serviceName"]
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
    spec = stateful_set(*settings)
    pod = spec["template"]["spec"]
    (server,) = pod["containers"]
    assert_the_daemon_takes(server["args"], compose / "secrets")
    assert ("--insecure" in server["args"]) == ("insecure=true" in settings)
    claims = [claim["metadata"] for claim in spec.get("volumeClaimTemplates", [])]
    volumes = {volume["name"] for volume in [*pod["volumes"], *claims]}
    assert {mount["name"] for mount in server["volumeMounts"]} == volumes


def test_a_dask_worker_uses_the_address_that_the_other_replicas_may_copy_from(compose):
    dask = ["dask.enabled=true", "dask.image=i", "dask.scheduler=tcp://s:1", "dask.tokenSecret=w"]
    pod = stateful_set(*SECURE, *dask, "replicas=3")["template"]["spec"]
    server, worker = pod["containers"]
    assert_the_daemon_takes(server["args"], compose / "secrets")
    own = {each["name"]: each.get("value") for each in worker["env"]}["TENSORYARD_SERVER"]
    assert [flag for flag in server["args"] if flag.startswith("--peer=")] == [
        "--peer=" + own.replace("$(POD_NAME)", f"release-name-tensoryard-{i}") for i in range(3)
    ]
    volumes = {volume["name"] for volume in pod["volumes"]}
    assert {mount["name"] for mount in worker["volumeMounts"]} <= volumes
    usage = run(*worker["command"], "--help")
    assert all(flag.partition("=")[0] in usage for flag in worker["args"][1:])


def test_the_chart_gives_each_replica_a_gpu():
    spec = stateful_set(*SECURE, "replicas=5", "gpu.enabled=true")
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
    assert services.keys() == {profile, "prometheus"}
    assert_the_daemon_takes(services[profile]["command"], compose / "secrets")


@pytest.mark.skipif(
    not shutil.which("promtool"), reason="promtool, of Prometheus, is not installed"
)
def test_prometheus_takes_its_config_and_the_alerts_use_metrics_that_exist(compose):
    config = compose / "prometheus.yml"
    config.write_text(config.read_text().replace("/run/secrets", str(compose / "secrets")))
    assert "5 rules found" in run("promtool", "check", "config", config)
    source = (ROOT / "server/metrics.cc").read_text()
    for name in re.findall(r"tensoryard_(\w+)", (compose / "alerts.yml").read_text()):
        assert f'{name}"' in source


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
