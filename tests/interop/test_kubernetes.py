"""The manifests in deploy/kubernetes: valid for Kubernetes, and runnable by lakemirror."""

import re

import kubernetes_validate
import pytest
import requests
import yaml

from harness.delta_rs import DeltaRsTable, people
from harness.environment import ROOT
from harness.process import free_port, wait_until

MANIFESTS = ROOT / "deploy/kubernetes"
TABLES = {"orders", "warehouse/sales/people", "warehouse/sales/returns", "warehouse/stock"}


def resources(name):
    return {item["kind"]: item for item in yaml.safe_load_all((MANIFESTS / name).read_text())}


def container_of(pod):
    containers = [*pod.get("initContainers", []), *pod["containers"]]
    [container] = [c for c in containers if c["image"] == "lakemirror:latest"]
    assert container["command"] == ["lakemirror"]
    assert container["securityContext"]["runAsNonRoot"]
    return container


@pytest.fixture
def lake(tmp_path):
    for name in TABLES:
        DeltaRsTable(tmp_path / "lake" / name).append(people(0, 3))
    return tmp_path / "lake"


def mirrored(lake):
    return {name for name in TABLES if (lake / name / "_iceberg/metadata").is_dir()}


def substituted(text, replacements):
    """`text` with local stand-ins, and with nothing left that could reach beyond this machine."""
    for old, new in replacements.items():
        text = text.replace(old, str(new))
    assert not re.search(r"://|0\.0\.0\.0|\[::\]|\$\(", text)
    return text


def run_until_ready(lakemirror, container, replacements, output):
    """Starts a watcher, waits for its probes, and stops it as the kubelet would."""
    [declared], port = container["ports"], free_port()
    listen = {f"0.0.0.0:{declared['containerPort']}": f"127.0.0.1:{port}"}
    verb, *flags = (substituted(word, replacements | listen) for word in container["args"])
    assert verb == "watch"

    def answers(probe):
        assert watcher.process.poll() is None, "watch exited"
        assert probe["port"] == declared["name"]
        try:
            return requests.get(f"http://127.0.0.1:{port}{probe['path']}", timeout=5).ok
        except requests.ConnectionError:
            return False

    with lakemirror.watch(*flags, output=output) as watcher:
        wait_until(lambda: answers(container["readinessProbe"]["httpGet"]), "readiness")
        assert answers(container["livenessProbe"]["httpGet"])
        assert watcher.stop() == 0
    return watcher.reports()


@pytest.mark.parametrize("version", ["1.29", "1.37"])
@pytest.mark.parametrize("path", sorted(MANIFESTS.glob("*.yaml")), ids=lambda path: path.name)
def test_schemas(path, version):
    for resource in yaml.safe_load_all(path.read_text()):
        assert kubernetes_validate.validate(resource, version, strict=True) == version


def test_the_schemas_refuse_a_misspelt_key():
    deployment = resources("sidecar.yaml")["Deployment"]
    container = container_of(deployment["spec"]["template"]["spec"])
    container["livenesProbe"] = container.pop("livenessProbe")
    with pytest.raises(kubernetes_validate.ValidationError, match="livenesProbe"):
        kubernetes_validate.validate(deployment, "1.37", strict=True)


def test_the_sidecar_mirrors_its_table(lakemirror, lake, tmp_path):
    pod = resources("sidecar.yaml")["Deployment"]["spec"]["template"]["spec"]
    run_until_ready(lakemirror, container_of(pod), {"s3://lake": lake}, tmp_path / "out")
    assert mirrored(lake) == {"orders"}


def test_the_cron_job_mirrors_the_warehouse(lakemirror, lake):
    pod = resources("cronjob.yaml")["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    words = [substituted(word, {"s3://lake": lake}) for word in container_of(pod)["args"]]
    done = lakemirror.run(*words)
    assert done.returncode == 0, done.stderr
    assert mirrored(lake) == TABLES - {"orders"}


def test_the_shards_mirror_each_table_once(lakemirror, lake, tmp_path):
    found = resources("statefulset.yaml")
    spec, config = found["StatefulSet"]["spec"], found["ConfigMap"]
    container = container_of(spec["template"]["spec"])
    [volume], [mount] = spec["template"]["spec"]["volumes"], container["volumeMounts"]
    assert volume == {"name": mount["name"], "configMap": {"name": config["metadata"]["name"]}}
    for name, text in config["data"].items():
        (tmp_path / name).write_text(substituted(text, {"s3://lake": lake}))
    [index] = container["env"]
    field = index["valueFrom"]["fieldRef"]["fieldPath"]
    assert field == "metadata.labels['apps.kubernetes.io/pod-index']"
    assert f"--shard=$({index['name']})/{spec['replicas']}" in container["args"]

    reports = []
    for pod in range(spec["replicas"]):
        replacements = {f"$({index['name']})": pod, mount["mountPath"] + "/": f"{tmp_path}/"}
        reports += run_until_ready(lakemirror, container, replacements, tmp_path / f"out-{pod}")
    assert [report["status"] for report in reports] == ["synced"] * len(TABLES)
    assert mirrored(lake) == TABLES
