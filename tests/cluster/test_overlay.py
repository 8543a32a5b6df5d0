import subprocess
from pathlib import Path

import kubernetes_validate
import yaml

from monitor.config import load_config
from tests.services import conda_program, require

OVERLAY = Path(__file__).parents[2] / "deploy/kubernetes/cluster"


def test_the_overlay_fits_the_kubernetes_schema_and_ships_a_valid_config(tmp_path, monkeypatch):
    built = subprocess.check_output([require(conda_program, "kustomize"), "build", OVERLAY])
    manifests = {manifest["kind"]: manifest for manifest in yaml.safe_load_all(built)}
    for manifest in manifests.values():
        kubernetes_validate.validate(manifest, "1.33", strict=True)
    workers = manifests["StatefulSet"]["spec"]
    [container] = workers["template"]["spec"]["containers"]
    for variable in container["env"]:
        monkeypatch.setenv(variable["name"], "value")
    (tmp_path / "monitor.yaml").write_text(manifests["ConfigMap"]["data"]["monitor.yaml"])
    config = load_config(tmp_path / "monitor.yaml")
    config.require_live()

    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert mounts.keys() == {volume["name"] for volume in workers["template"]["spec"]["volumes"]}
    assert "volumeClaimTemplates" not in workers
    assert config.checkpoint.s3.cache.is_relative_to(mounts["state"])
    assert config.cluster.shards % workers["replicas"] == 0
