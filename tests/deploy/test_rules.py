"""`promtool test rules` on two healthy replicas with a few series changed.

Each case names every alert that fires, so it also shows that the others stay silent. Models
belong to a team, and one replica has the `version` and `team` labels that a service mesh adds.
"""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

RULES = Path(__file__).parents[2] / "deploy/prometheus/rules.yml"
MINUTES = 240


def steady(value):
    return [value] * MINUTES


def growing(step, until=MINUTES):
    return [step * min(minute, until) for minute in range(MINUTES)]


def switch(before, after, at=20):
    """None is a missing series."""
    return [before] * at + [after] * (MINUTES - at)


def series(name, **labels):
    return name, tuple(labels.items())


def events(stream, outcome="accepted"):
    return series("monitor_events_total", model="m", stream=stream, outcome=outcome)


def of_stream(name, stream):
    return series(f"monitor_{name}", model="m", stream=stream)


def gauge(name, window="1h"):
    return series(f"model_{name}", model="m", window=window)


def degraded(**labels):
    return series("model_degraded", **{"model": "m", "metric": "accuracy", **labels})


def judged(reason):
    return series("model_judged", model="m", reason=reason)


def last_event(stream):
    return of_stream("last_event_timestamp_seconds", stream)


STREAMS = ("predictions", "feedback", "sale")
INFO = series("monitor_model_info", model="m", task="binary", team="risk")
OTHER = series("monitor_model_info", model="other", task="binary", team="risk")
MODEL_UP = series("monitor_model_up", model="m")
LEFT_OUT = series("monitor_series_left_out", model="m")
UP, READY = series("up"), series("monitor_ready")
CLOCK = series("monitor_clock_timestamp_seconds", model="m")
CAUGHT_UP = series("monitor_caught_up", model="m")
MATCHED = of_stream("matched_total", "feedback")
DRIFTED = series("model_drifted", model="m", field="amount")
BROKEN = series("model_broken", model="m", field="amount", cause="missing")
LOST = series("monitor_lost_records_total", topic="t", cause="retention")


def traffic(per_minute, gap):
    return {
        **{events(stream): growing(per_minute) for stream in STREAMS},
        **{events(stream, "rejected"): steady(0) for stream in STREAMS},
        **{of_stream("matched_total", stream): growing(per_minute) for stream in STREAMS},
        **{of_stream("event_gap_seconds", stream): steady(gap) for stream in STREAMS},
    }


HEALTHY = {
    **traffic(200_000 * 60, gap=0.01),
    **{last_event(stream): growing(60) for stream in STREAMS},
    **{key: steady(1) for key in (UP, READY, CAUGHT_UP, INFO, MODEL_UP)},
    **{key: steady(0) for key in (degraded(), DRIFTED, LOST)},
    CLOCK: growing(60),
    series("monitor_checkpoint_failing"): steady(0),
    series("monitor_shards_missing"): steady(0),
    gauge("samples"): steady(5000),
    # A useful model of a rare class.
    gauge("accuracy"): steady(0.97),
    gauge("baseline_accuracy"): steady(0.98),
    gauge("log_loss"): steady(0.05),
    gauge("baseline_log_loss"): steady(0.1),
}
QUIET = traffic(200 / 1440, gap=3600)
BAD = switch(0, 1)
BAD_LOSS = {gauge("log_loss"): steady(0.2)}
NO_LOSS = {gauge("log_loss"): steady(None), gauge("baseline_log_loss"): steady(None)}
ERRORS = {
    gauge("baseline_mae"): steady(1),
    gauge("baseline_rmse"): steady(2),
    gauge("mae"): steady(1),
}


def stopped(*streams, at=20):
    return {last_event(stream): growing(60, until=at) for stream in streams}


def problem(cause):
    flag = series("monitor_model_problem", model="m", cause=cause)
    return {MODEL_UP: switch(1, 0), flag: switch(None, 1)}


def case(name, minute, *firing, both=None, second=None):
    """`both` changes both replicas, and `second` one of them."""
    return pytest.param(minute, firing, both or {}, second or {}, id=name)


CASES = [
    case("healthy at 200,000 a second", 90),
    case("healthy at 200 a day", 230, both=QUIET),
    case(
        "two metrics on two replicas are one incident",
        21,
        "ModelDegraded",
        both={degraded(): BAD, degraded(metric="recall"): BAD},
    ),
    case(
        "an incident outlasts a restart",
        33,
        "ModelDegraded",
        both={degraded(): switch(1, None), CAUGHT_UP: switch(1, 0)},
    ),
    case("a broken field", 21, "ModelBroken", both={BROKEN: BAD}),
    case("a broken field in a backlog", 21, both={BROKEN: BAD, CAUGHT_UP: steady(0)}),
    case("a blind model", 85, "ModelNotJudged", both={judged("paused"): switch(None, 0)}),
    case("a model that is learning", 85, both={judged("learning"): steady(0)}),
    case("an incident ends", 40, both={degraded(): switch(1, 0)}),
    case("a version", 30, "ModelVersionDegraded", both={degraded(version="shadow"): BAD}),
    case(
        "slices",
        30,
        "ModelSliceDegraded",
        both={degraded(segment="country", slice=name): BAD for name in ("de", "fr")},
    ),
    case("drift", 30, "ModelDrifted", both={DRIFTED: BAD}),
    case("log loss at the baseline", 35, "ModelNoBetterThanBaseline", both=BAD_LOSS),
    case("accuracy counts without probabilities", 35, "ModelNoBetterThanBaseline", both=NO_LOSS),
    case(
        "errors at the baseline",
        35,
        "ModelNoBetterThanBaseline",
        both={**ERRORS, gauge("rmse"): steady(2)},
    ),
    case("one error beats the baseline", 35, both={**ERRORS, gauge("rmse"): steady(1.5)}),
    case("too few pairs to judge", 35, both={**BAD_LOSS, gauge("samples"): steady(8)}),
    case("too few positives", 35, both={**BAD_LOSS, gauge("baseline_accuracy"): steady(0.999)}),
    case(
        "a longer window still holds a fault that is over",
        35,
        both={
            gauge("samples", "7d"): steady(1e6),
            gauge("log_loss", "7d"): steady(0.2),
            gauge("baseline_log_loss", "7d"): steady(0.1),
        },
    ),
    case("busy traffic stops", 29, "ModelPredictionsStopped", both=stopped(*STREAMS)),
    case("quiet traffic pauses", 220, both={**QUIET, **stopped(*STREAMS, at=50)}),
    case(
        "quiet traffic stops",
        230,
        "ModelPredictionsStopped",
        both={**QUIET, **stopped(*STREAMS, at=40)},
    ),
    case("a new model's first events", 90, both={**traffic(0.1, gap=1), **stopped(*STREAMS)}),
    case("labels stop", 29, "ModelLabelsStopped", both=stopped("feedback")),
    case("an outcome stops", 29, "ModelOutcomeStopped", both=stopped("sale")),
    case(
        "labels trail the end of a pause in predictions",
        60,
        both={**stopped("feedback"), of_stream("event_gap_seconds", "predictions"): steady(2400)},
    ),
    case("busy ids stop meeting", 55, "ModelIdsNotMeeting", both={MATCHED: growing(12e6, 20)}),
    case("quiet ids never meet", 200, "ModelIdsNotMeeting", both={**QUIET, MATCHED: steady(0)}),
    case("rejects", 20, "ModelEventsRejected", both={events("feedback", "rejected"): growing(1e6)}),
    case("too late", 20, "ModelEventsLate", both={events("feedback", "late"): growing(1e6)}),
    case("a few too late", 20, both={events("feedback", "late"): growing(1e3)}),
    case("too late is over", 90, both={events("feedback", "late"): growing(1e7, until=20)}),
    case("one quiet event too late", 50, both={**QUIET, events("feedback", "late"): BAD}),
    case("rejects are over", 45, both={events("feedback", "rejected"): growing(1e7, until=20)}),
    case("one quiet reject", 200, both={**QUIET, events("feedback", "rejected"): BAD}),
    *(
        case(
            f"a backlog's past, at minute {minute}",
            minute,
            both={
                CAUGHT_UP: switch(0, 1, at=45),
                CLOCK: [min(60 * now, 600 * now - 540 * 45) for now in range(MINUTES)],
                **{key: switch(1, 0, at=45) for key in (degraded(), DRIFTED)},
                **{last_event(s): [-1e5] * 45 + growing(60)[45:] for s in STREAMS},
                gauge("log_loss"): switch(0.2, 0.05, at=45),
                events("feedback", "rejected"): growing(1e7, until=45),
                MATCHED: [0] * 45 + growing(12e6)[:-45],
            },
        )
        for minute in (44, 47, 58)
    ),
    case(
        "one replica is stuck in the past",
        50,
        second={CAUGHT_UP: steady(0), CLOCK: steady(0), degraded(): BAD, **stopped(*STREAMS)},
    ),
    case(
        "the clock stops",
        40,
        "MonitorFallingBehind",
        both={CLOCK: growing(60, until=20), **stopped(*STREAMS)},
    ),
    case(
        "a long backlog",
        65,
        "MonitorCatchingUpSlowly",
        both={CAUGHT_UP: steady(0), CLOCK: [time - 1e5 for time in growing(70)]},
    ),
    case("every replica is down", 40, "MonitorDown", both={UP: switch(1, 0)}),
    case("the target is gone", 40, "MonitorDown", both={UP: switch(1, None)}),
    case("one replica is down", 40, "MonitorReplicaDown", second={UP: switch(1, 0)}),
    case(
        "the only monitor of a model is down",
        30,
        "ModelMonitorGone",
        second={OTHER: switch(1, None), UP: switch(1, 0), READY: switch(1, None)},
    ),
    case(
        "the only monitor of a model is gone",
        90,
        "ModelMonitorGone",
        second={key: switch(1, None) for key in (OTHER, UP, READY)},
    ),
    case("a model is removed", 30, second={OTHER: switch(1, None)}),
    case(
        "a model is removed, and later its monitor is down",
        30,
        second={OTHER: switch(1, None, at=10), UP: switch(1, 0), READY: switch(1, None)},
    ),
    case(
        "a model is removed in a rollout",
        40,
        second={key: switch(1, None) for key in (OTHER, UP, READY)}
        | {series("up", instance="new"): switch(None, 1, at=22)},
    ),
    case("a model is set aside", 30, "ModelNotRunning", both=problem("start")),
    case("a model is set aside on one replica", 30, second=problem("start")),
    case(
        "a model's topic is missing",
        50,
        "ModelNotRunning",
        both={**problem("topic"), CLOCK: growing(60, until=20), CAUGHT_UP: switch(1, 0)},
    ),
    case("series are left out", 40, "ModelSeriesLeftOut", second={LEFT_OUT: switch(0, 900)}),
    case(
        "a version has no threshold",
        30,
        "ModelThresholdMissing",
        both={gauge("undecided_rate"): switch(0, 0.1), gauge("undecided_rate", "all"): steady(0.3)},
    ),
    case("a change is refused", 30, "ModelChangeRefused", both=problem("change")),
    case(
        "a change needs a restart",
        40,
        "MonitorConfigNotApplied",
        both={series("monitor_config_applied"): switch(1, 0)},
    ),
    case("a pod's version does not hide a page", 30, "ModelDegraded", second={degraded(): BAD}),
    case("nor a warning", 35, "ModelNoBetterThanBaseline", second=BAD_LOSS),
    case("nor a version", 30, "ModelVersionDegraded", second={degraded(version="v1"): BAD}),
    case("not ready", 40, "MonitorNotReady", second={READY: switch(1, 0)}),
    case("shards", 30, "MonitorShardsMissing", second={series("monitor_shards_missing"): BAD}),
    case(
        "checkpoints",
        30,
        "MonitorCheckpointFailing",
        both={series("monitor_checkpoint_failing"): BAD},
    ),
    case(
        "a bad file",
        15,
        "MonitorFileSetAside",
        both={series("monitor_files_set_aside", topic="files:/labels/*"): steady(1)},
    ),
    case(
        "a failing archive",
        30,
        "MonitorArchiveFailing",
        both={series("monitor_archive_failing"): BAD},
    ),
    case("a loss at start-up", 10, "MonitorDataLost", both={LOST: steady(5)}),
    case("a loss long ago", 90, both={LOST: switch(0, 5)}),
]


def _input(key, values, replica):
    name, own = key
    labels = {"job": "model-monitor", "instance": replica, **dict(own)}
    for label, value in {"version": "v1", "team": "platform"}.items() if replica == "b" else ():
        if label in labels:  # as Prometheus does when it scrapes
            labels[f"exported_{label}"] = labels[label]
        labels[label] = value
    pairs = ",".join(f'{label}="{value}"' for label, value in labels.items())
    return {
        "series": f"{name}{{{pairs}}}",
        "values": " ".join("stale" if value is None else f"{value:f}" for value in values),
    }


def _expect(promtool, tmp_path, inputs, check):
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}
    path = tmp_path / "test.yml"
    path.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    done = subprocess.run([promtool, "test", "rules", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("minute", "firing", "both", "second"), CASES)
def test_alerts(promtool, tmp_path, minute, firing, both, second):
    replicas = {"a": HEALTHY | both, "b": HEALTHY | both | second}
    check = {
        "expr": 'count by (alertname, team) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minute}m",
        "exp_samples": [
            {
                "labels": f'{{alertname="{name}", team="{team}"}}'.replace(', team=""', ""),
                "value": 1,
            }
            for name in firing
            for team in ["risk" if name.startswith("Model") else ""]
        ],
    }
    inputs = [_input(*item, name) for name, values in replicas.items() for item in values.items()]
    _expect(promtool, tmp_path, inputs, check)


def test_a_model_with_no_team_has_no_template_for_one(promtool, tmp_path):
    values = {key: own for key, own in HEALTHY.items() if key != INFO} | {degraded(): BAD}
    values[series("monitor_model_info", model="m", task="binary")] = steady(1)
    check = {
        "expr": 'count by (team) (ALERTS{alertname="ModelDegraded"})',
        "eval_time": "25m",
        "exp_samples": [{"labels": '{team="none"}', "value": 1}],
    }
    inputs = [_input(*item, "a") for item in values.items()]
    _expect(promtool, tmp_path, inputs, check)


def test_a_page_says_what_is_wrong_since_when_and_where(promtool, tmp_path):
    about = {"model": "m", "metric": "accuracy"}
    values = HEALTHY | {
        degraded(): BAD,
        degraded(metric="recall", limit="below 0.8", window="1h"): BAD,
        degraded(version="v2", against="v1"): BAD,
        BROKEN: BAD,
        series("model_broken_since_timestamp_seconds", **dict(BROKEN[1])): steady(3600),
        series("model_degraded_value", **about): steady(0.6612),
        series("model_degraded_normal", **about): steady(0.89),
        series("model_degraded_since_timestamp_seconds", **about): steady(86400),
        series("model_degraded_share", **about, segment="country", slice="de"): steady(0.7),
    }
    path = tmp_path / "test.yml"
    checks = [{"eval_time": "25m", "alertname": name} for name in ("ModelDegraded", "ModelBroken")]
    inputs = [_input(*item, "b") for item in values.items()]
    test = {"interval": "1m", "input_series": inputs, "alert_rule_test": checks}
    path.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    # Expecting no alerts makes promtool print those that fire.
    done = subprocess.run([promtool, "test", "rules", path], capture_output=True, text=True)
    for sentence in (
        "accuracy is 0.661, normally 0.89, since 1970-01-02 00:00:00 +0000 UTC. ",
        "recall is below 0.8. ",
        "70% of it is where country is de. The field amount is broken (missing).",
        "The field amount is broken (missing), since 1970-01-01 01:00:00 +0000 UTC.",
    ):
        assert (done.stdout + done.stderr).count(sentence) == 1, done.stdout + done.stderr


def test_every_alert_has_a_firing_case_and_a_runbook():
    groups = yaml.safe_load(RULES.read_text())["groups"]
    alerts = {rule["alert"]: rule for group in groups for rule in group["rules"] if "alert" in rule}
    assert {name for each in CASES for name in each.values[1]} == set(alerts)
    runbooks = (RULES.parents[2] / "docs/runbooks.md").read_text().splitlines()
    assert {line[3:] for line in runbooks if line.startswith("## ")} == set(alerts)
    for name, rule in alerts.items():
        assert rule["annotations"]["runbook"] == f"docs/runbooks.md#{name.lower()}"
