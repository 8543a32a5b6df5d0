"""`monitor run` on the examples of further kinds of model, and their dashboards in Prometheus."""

import json
import re

import yaml

from deploy.generate import DEPLOY
from tests.deploy.test_stack import FURTHER_KINDS, MONITOR, OF_FILES, queries_without_data
from tests.services import Process, free_port, wait_until

EXAMPLES = DEPLOY.parent / "examples/kinds"
# The examples' pairs carry their own labels, so none of them waits for one or is estimated.
_ABSENT = "model_label_co|_estimated"


def test_every_panel_has_data(prometheus, tmp_path):
    config, port = yaml.safe_load((EXAMPLES / "monitor.yaml").read_text()), free_port()
    for model in config["models"]:
        for stream in (model["predictions"], model.get("feedback"), *model.get("outcomes", ())):
            if isinstance(stream, dict):
                stream["files"] = str(EXAMPLES / f"{stream.pop('topic')}.*")
    config |= {"listen": f"127.0.0.1:{port}", "state": str(tmp_path / "state")}
    config["kafka"]["bootstrap_servers"] = f"127.0.0.1:{free_port()}"  # never asked
    (path := tmp_path / "monitor.yaml").write_text(yaml.safe_dump(config))
    with Process([*MONITOR, "run", "-c", path], tmp_path / "log", port):
        server = prometheus(targets=[f"127.0.0.1:{port}"])
        leads = "model_f1|model_pinball_loss|model_outcome_mean|model_output_mean"
        sliced = f'count(count by (model) ({{__name__=~"{leads}", segment!=""}}))'
        wait_until(lambda: server.query(sliced) == [({}, 4)], timeout=180, interval=0.5)
        wait_until(lambda: server.query("rate(monitor_files_total[20s])"))  # needs two scrapes
        boards = {
            name: json.loads((DEPLOY / f"grafana/dashboards/{name}.json").read_bytes())
            for name in (*FURTHER_KINDS, "fleet", "health")
        }
        empty = {name: queries_without_data(server, board) for name, board in boards.items()}
    assert not [query for query in empty.pop("health") if OF_FILES in query]
    assert not [q for q in empty.pop("fleet") if re.search('task="(multilabel|rated)"', q)]
    assert not [q for queries in empty.values() for q in queries if not re.search(_ABSENT, q)]
