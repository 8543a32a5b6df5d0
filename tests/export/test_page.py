"""The page in a real Chromium."""

import contextlib
import json
import re
import subprocess
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from monitor.config.http import HttpConfig
from monitor.config.service import Address
from monitor.core.incidents import Incident
from monitor.core.snapshot import ModelProblem, Sample
from monitor.core.times import DAY, MINUTE, NEVER, SECOND
from monitor.core.views import Confusion, Trend, WindowViews
from monitor.export import routes
from monitor.export.incidents import incident_id
from monitor.export.reports import open_report
from monitor.export.server import serve
from tests.export.snapshots import NOON, WINDOWS, model, snapshot
from tests.live.support import MONITOR

ANY_PORT = Address("127.0.0.1", 0)
MARKUP = '</script><!--<img src=x onerror="document.title=1"><b id=made>$style&amp;'


@pytest.fixture(autouse=True)
def _no_cache(monkeypatch):
    monkeypatch.setattr(routes, "_PAGE_SECONDS", 0)
    monkeypatch.setattr(routes, "_PAGE_REST", 0)


@contextlib.contextmanager
def watching(page, first, fragment=""):
    """Opens the live page. Gives a function that has it fetch another snapshot at once."""
    snapshots = [first]

    def publish(newer=None):
        snapshots.append(newer or snapshots[-1])
        page.clock.fast_forward(3000)

    page.clock.install()
    with serve(ANY_PORT, HttpConfig(), lambda: snapshots[-1]) as address:
        page.goto(f"http://127.0.0.1:{address.port}/{fragment}")
        expect(page.locator(".glance").first).to_be_visible()
        yield publish


def card(page, title):
    return page.locator(f'section[data-key="{title}"]')


def column(page, title, number):
    return card(page, title).locator(f"tbody td:nth-child({number})")


def adding(base, *samples, without=(), **changes):
    """Each sample is (name, value, labels)."""
    more = [Sample(name, {"model": base.name, **labels}, value) for name, value, labels in samples]
    kept = [sample for sample in base.samples if sample.name not in without]
    return replace(base, samples=[*kept, *more], **changes)


def tinted(plot, channel):
    """How many of a plot's pixels are a faint wash of red (0) or green (1)."""
    return plot.locator("canvas").evaluate(
        """(it, channel) => {
            const { data } = it.getContext("2d").getImageData(0, 0, it.width, it.height);
            const wash = (i) => data[i + channel] > 60 + data[i + 1 - channel] && data[i + 2] < 80;
            return data.filter((_, i) => i % 4 == 0 && data[i + 3] < 60 && wash(i)).length;
        }""",
        channel,
    )


def open_saved(page, path, *models):
    with path.open("w") as out:
        report = open_report("html", out, every=None)
        report.add(models, None)
        report.close()
    page.goto(path.as_uri())


def assert_drawn_with_markup_as_text(page):
    tables = "Versions", "Worst slices", "Incidents", "Drift", "Recent rejects"
    for title in (*tables, "Confusion matrix", "ROC"):
        expect(card(page, title)).to_contain_text(MARKUP)
    expect(page.locator("h2")).to_contain_text(MARKUP)
    expect(page.locator("canvas")).to_have_count(5)
    expect(page.locator("img, #made")).to_have_count(0)
    # Each plot has coloured pixels, where axes alone would be grey.
    assert page.evaluate(
        """[...document.querySelectorAll("canvas")].every((it) => {
            const { data } = it.getContext("2d").getImageData(0, 0, it.width, it.height);
            const coloured = (red, i) => i % 4 == 0 && Math.abs(data[i + 2] - red) > 100;
            return data.filter(coloured).length > 30;
        })"""
    )


def test_the_live_page_works_behind_a_token_and_shows_markup_as_text(page):
    current = snapshot(model(), model(MARKUP, MARKUP, degraded=1))
    with serve(ANY_PORT, HttpConfig(token="s3cret"), lambda: current) as address:
        page.goto(f"http://127.0.0.1:{address.port}/")
        expect(page.locator("nav .badge")).to_have_text(["no alerts", "degraded"])
        page.locator(".glance").last.click()
        assert_drawn_with_markup_as_text(page)
        page.get_by_role("link", name="7d", exact=True).click()
        expect(page.locator("h2")).to_contain_text("3,600 pairs")


def test_the_live_page_follows_the_monitor_and_says_when_it_is_gone(page):
    empty = replace(model(), watermark=NEVER, samples=[], sliced=[], views=dict, rejects=[])
    snapshots = [snapshot(empty, problems=["no broker answers"])]
    with serve(ANY_PORT, HttpConfig(), lambda: snapshots[-1]) as address:
        page.goto(f"http://127.0.0.1:{address.port}/")
        expect(page.locator("#problems")).to_have_text("no broker answers")
        expect(page.locator("nav .badge")).to_have_text("not judged")
        snapshots.append(snapshot(model(accuracy=0.625)))
        expect(page.locator(".glance")).to_contain_text("0.625")
    expect(page.locator("#problems")).to_contain_text("not current")


def test_the_saved_page_is_one_file_that_fits_a_phone(page, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    open_saved(page, tmp_path / "report.html", model(MARKUP, MARKUP, degraded=1))
    assert_drawn_with_markup_as_text(page)
    assert requests == [(tmp_path / "report.html").as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, tmp_path):
    with browser.new_context() as context:
        page = context.new_page()
        open_saved(page, tmp_path / "report.html", model())
        with page.expect_console_message(lambda message: "Content Security" in message.text):
            page.evaluate(
                """document.body.append(Object.assign(
                    document.createElement("script"), { text: "document.title = 'ran'" }))"""
            )
        assert page.title() == "Replay report \u00b7 Model monitor"


def troubled():
    def incident(kind, summary, minutes_ago=1, closed=None, **labels):
        began = NOON * SECOND - minutes_ago * MINUTE
        return Incident(kind, labels, began, began + MINUTE, closed, summary)

    metric, norway = {"metric": "accuracy"}, {"segment": "country", "slice": "NO"}
    incidents = [
        incident("degraded", "It was bad.", 1440, NOON * SECOND - DAY + 90 * MINUTE, **metric),
        incident("drifted", "The amount drifted.", field="amount"),
        incident("degraded", "Norway is worse.", **metric, **norway),
        incident("degraded", "Accuracy is 0.66, normally 0.89, since 11:59.", **metric),
    ]
    slices = {f"c{n}": (100, n / 50) for n in range(1, 31)} | {"NO": (100, 0.95)}
    return adding(
        model(degraded=1, accuracy=0.66, slices=slices),
        ("model_reference", 0.89, metric),
        ("model_tolerated", 0.85, metric),
        ("model_baseline_accuracy", 0.5, {"window": "1h"}),
        ("model_degraded", 1, metric | norway),
        ("model_degraded_share", 0.8, metric | norway),
        incidents=incidents,
    )


def test_it_leads_with_the_incident_its_causes_and_what_is_normal(page):
    with watching(page, snapshot(model("calm"), troubled())):
        expect(page).to_have_title("fraud degraded \u00b7 Model monitor")
        expect(page.locator(".lead")).to_have_text("Accuracy is 0.66, normally 0.89, since 11:59.")
        expect(page.locator(".incident li")).to_have_text(
            ["80% of the change is where country is NO.", "Norway is worse.", "The amount drifted."]
        )
        own_id = incident_id("fraud", troubled().incidents[-1])
        expect(page.locator("code")).to_contain_text(f"--model fraud --incident {own_id}")
        runbook = page.get_by_role("link", name="What to do").evaluate("it => it.href")
        assert f'id="{runbook.partition("#")[2]}"' in page.request.get(runbook).text()
        accuracy = card(page, "Accuracy")
        expect(accuracy.locator("h3")).to_contain_text("long-run normal 0.890")
        expect(accuracy).to_contain_text("a constant guess gets 0.500")
        assert min(tinted(accuracy, 0), tinted(accuracy, 1)) > 500
        past = card(page, "Incidents").locator("tbody tr").last.locator("td")
        dates = [f"2023-11-14 {time}:00" for time in ("12:00", "12:01", "13:30")]
        expect(past).to_have_text(["It was bad.", "degraded", *dates, "1.5 h"])
        page.locator(".glance").first.click()
        expect(page.locator("h2")).to_contain_text("calm")
        assert tinted(accuracy, 0) == tinted(accuracy, 1) == 0


def test_the_degraded_slice_comes_first_and_all_can_be_seen_and_sorted(page):
    with watching(page, snapshot(troubled())) as publish:
        slices, names = card(page, "Worst slices"), column(page, "Worst slices", 2)
        expect(names).to_have_text(["NOdegraded", *(f"c{n}" for n in range(1, 10))])
        slices.get_by_role("button", name="Show all 31").click()
        for _ in range(2):
            slices.get_by_role("button", name="Accuracy").click()
        publish(snapshot(adding(troubled(), watermark=(NOON + 1) * SECOND)))
        expect(page.locator("h2")).to_contain_text("12:00:01")
        expect(names).to_have_text(["NOdegraded", *(f"c{n}" for n in range(30, 0, -1))])


def test_it_says_which_version_is_better_and_marks_shadows(page):
    scope, against = {"window": "1h", "version": "v2"}, {"against": "v1"}
    gaps = {"": 0.03, "_lower": 0.01, "_upper": 0.05}
    compared = adding(
        model(),
        ("model_accuracy", 0.93, scope),
        *((f"model_accuracy_difference{end}", gap, scope | against) for end, gap in gaps.items()),
        ("model_compared_samples", 900, scope | against | {"basis": "ids"}),
        ("model_verdict", 1, against | {"version": "v2", "metric": "accuracy"}),
        shadows=("v2",),
    )
    with watching(page, snapshot(compared)):
        expect(column(page, "Versions", 1)).to_have_text(["v1", "v2shadow"])
        expect(page.locator("main")).to_contain_text("v2 is better than v1 on Accuracy.")
        expect(card(page, "Which version is better").locator("td")).to_have_text(
            ["v2shadow", "v1", "Accuracy", "better", "0.03000.0100 to 0.0500", "900on the same ids"]
        )


def test_only_a_model_that_is_judged_is_green_and_the_rest_say_why(page):
    def unjudged(name, *samples):
        return adding(model(name), *samples, without=["model_judged"])

    models = [
        model("fine"),
        unjudged("silent", ("model_judged", 0, {"reason": "no_labels"})),
        adding(model("behind"), ("monitor_caught_up", 0, {})),
        adding(model("nulls"), ("model_broken", 1, {"field": "amount", "cause": "missing"})),
        model("edited"),
    ]
    problems = {
        "edited": ModelProblem("change", "`wait` is no duration", {}),
        "typo": ModelProblem("start", MARKUP, {}),
    }
    with watching(page, replace(snapshot(*models), model_problems=problems), "#model=typo"):
        expect(page.locator("nav .badge")).to_have_text(
            ["no alerts", "no labels", "catching up", "field broken", "change refused", "set aside"]
        )
        expect(page.locator(".badge.good")).to_have_count(1)
        expect(page.locator("main .notice")).to_have_text(f"This model is not watched: {MARKUP}")
        page.locator(".glance").nth(1).click()
        expect(page.locator("main .notice")).to_contain_text("no labels are arriving")


@pytest.mark.parametrize("way", ["hover", "tap"])
def test_a_refresh_goes_on_while_someone_reads_and_keeps_their_place(page, way):
    page.set_viewport_size({"width": 420, "height": 700})
    with watching(page, snapshot(model())) as publish:
        table, plot = card(page, "Join").locator(".scroll"), card(page, "ROC").locator(".plot")
        table.get_by_role("button", name="Expired").focus()
        card(page, "Drift").locator("td").first.select_text()
        table.get_by_role("button", name="Expired").evaluate("it => it.focus()")
        place = "[scrollY, document.activeElement.textContent, String(getSelection())]"
        if way == "tap":  # a tap moves the focus and the selection itself
            place = "scrollY"
        getattr(plot, way)(position={"x": 180, "y": 30})
        expect(plot.locator(".readout")).to_have_text("v1: Recall 0.9 at false positive rate 0.4")
        before = page.evaluate(place), table.evaluate("it => it.scrollLeft")
        assert before[1] > 0
        assert way == "tap" or before[0][1:] == ["Expired", "v1"]
        publish(snapshot(model(accuracy=0.625)))
        expect(page.locator(".glance")).to_contain_text("0.625")
        assert (page.evaluate(place), table.evaluate("it => it.scrollLeft")) == before
        expect(plot.locator(".readout")).to_contain_text("Recall 0.9")


@pytest.mark.parametrize(
    "answer",
    [
        {"status": 502, "json": {"error": "bad gateway"}},
        {"json": {"error": "sign in"}},
        None,
        "old",
    ],
)
def test_stale_numbers_are_never_green_and_the_page_recovers(page, answer):
    with watching(page, snapshot(model())) as publish:
        page.mouse.wheel(0, 900)
        if answer == "old":
            publish(snapshot(model(), age=5 * MINUTE))
        else:  # with None the request hangs
            page.route("**/status.json*", lambda route: answer and route.fulfill(**answer))
            publish()
            page.clock.fast_forward(0 if answer else 10_000)
        expect(page.locator("#problems")).to_contain_text("These numbers are not current.")
        expect(page.locator("#problems")).to_be_in_viewport()
        expect(page.locator(".badge")).to_have_text(["not current"] * 2)
        expect(page).to_have_title(re.compile("^Not current"))
        page.unroute_all()
        publish(snapshot(model()))
        page.clock.fast_forward(0 if answer else 60_000)
        expect(page.locator(".badge")).to_have_text(["no alerts"] * 2)
        expect(page.locator("#problems")).to_be_empty()


def test_a_hundred_models_are_listed_worst_first_and_can_be_searched(page):
    models = [model(f"m{n}", degraded=int(n == 77)) for n in range(100)]
    with watching(page, snapshot(*models), "#model=gone&window=7d"):
        expect(page.locator("main")).to_contain_text("no model named \u201cgone\u201d")
        expect(page.locator(".glance").first).to_contain_text("m77")
        page.get_by_role("searchbox").fill("M42")
        page.locator(".glance").click()
        expect(page.locator("h2")).to_contain_text("m42")
        expect(page.locator("h2")).to_be_in_viewport()
        expect(page.locator(".tabs [aria-current]")).to_have_text("7d")


def test_numbers_and_names_are_not_cut_short(page, tmp_path):
    names = [f"electronics/computers/laptops/{kind}" for kind in ("gaming", "office")]
    values = [-0.00012, -0.00017]
    views = WindowViews(
        trends={"model_accuracy": Trend([NOON - 60, NOON], values, values, values)},
        confusion=Confusion(names, [[10_234, 5], [7, 1_234_567]]),
    )
    ends = {"": 0.9998, "_lower": 0.99971, "_upper": 0.99988}
    nearly_perfect = adding(
        model(),
        *((f"model_accuracy{end}", value, {"window": "all"}) for end, value in ends.items()),
        views=lambda: dict.fromkeys(WINDOWS, views),
    )
    page.add_init_script(
        """const { fillText } = CanvasRenderingContext2D.prototype;
        window.labels = [];
        CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
            if (this.textAlign === "right") labels.push([text, x - this.measureText(text).width]);
            fillText.call(this, text, x, y);
        };"""
    )
    open_saved(page, tmp_path / "report.html", nearly_perfect)
    expect(card(page, "Accuracy").locator(".value")).to_have_text("0.99980.9997 to 0.9999")
    expect(page.locator(".heat td")).to_have_text(["10,234", "5", "7", "1,234,567"])
    expect(page.locator(".heat .side")).to_contain_text(names)
    assert page.locator(".heat th").evaluate_all(
        "all => all.every((it) => it.scrollWidth <= it.clientWidth)"
    )
    labels = page.evaluate("labels")
    assert labels
    assert all(text.startswith("-0.000") and left >= 0 for text, left in labels)


def open_report_of(page, folder, *options):
    with (folder / "report.html").open("w") as out:
        command = [*MONITOR, "replay", *options, "--format", "html"]
        subprocess.run(command, cwd=folder, stdout=out, check=True)
    page.goto((folder / "report.html").as_uri())


def replayed(page, folder, *options):
    """Opens the report on 60 days in which a model gets one more of 100 pairs wrong each day."""
    rows = [
        {"id": f"{day}-{n}", "score": 0.9, "label": n >= day, "timestamp": NOON + day * 86_400 + n}
        for day in range(60)
        for n in range(100)
    ]
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    open_report_of(page, folder, "--task", "binary", "--predictions", "rows.jsonl", *options)
    plot = card(page, "Accuracy").locator(".plot")
    plot.hover(position={"x": 2, "y": 60})
    return plot.locator(".readout")


def test_the_trend_of_all_reaches_back_to_the_first_day(page, tmp_path):
    expect(replayed(page, tmp_path)).to_have_text(re.compile(r"^2023-11-1[5-9].*: (1|0\.9[89])"))


def test_a_report_by_prediction_time_shows_every_period(page, tmp_path):
    readout = replayed(page, tmp_path, "--every", "1d", "--by", "prediction-time")
    expect(readout).to_contain_text("2023-11-15 00:00:00: 1 (")
    page.get_by_role("button", name="Show all 60").click()
    expect(column(page, "Periods", 3)).to_contain_text([f"{1 - d / 100:.3f}" for d in range(60)])
    page.get_by_role("link", name="2023-11-25").click()
    expect(card(page, "Accuracy").locator("b")).to_have_text("0.900")


def test_vintages_verdicts_and_outcome_trends_of_a_real_replay(page, tmp_path):
    """A shadow that is always right beside a version that is wrong on a fifth, for ten days."""
    predictions, labels, sales = [], [], []
    for n in range(4000):
        at, label = NOON + 216 * n, n % 2
        for version, right in ("v1", n % 10 > 1), ("v2", True):
            score = 0.9 if label == right else 0.1
            predictions.append({"id": n, "version": version, "score": score, "timestamp": at})
        if (labelled_at := at + (3600 if n % 4 < 2 else 3 * 86_400)) < NOON + 216 * 4000:
            labels.append({"id": n, "label": label, "timestamp": labelled_at})
        if n % 4 == 0:
            sales.append({"id": n, "timestamp": at})
    for name, rows in ("p", predictions), ("f", labels), ("s", sales):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    model = {"name": "m", "task": "binary", "wait": "5d", "ages": ["2d"], "shadow": ["v2"]}
    model |= {"predictions": {"topic": "p"}, "feedback": {"topic": "f"}, "windows": ["1d"]}
    model |= {"outcomes": [{"name": "sale", "topic": "s", "wait": "1m"}]}
    (tmp_path / "m.yaml").write_text(json.dumps({"models": [model]}))
    files = ["--predictions", "p.jsonl", "--feedback", "f.jsonl", "--outcome", "sale=s.jsonl"]
    open_report_of(page, tmp_path, "-c", "m.yaml", *files)

    expect(column(page, "Versions", 1)).to_have_text(["v1", "v2shadow"])
    expect(card(page, "Which version is better")).to_contain_text(
        "v2 is better than v1 on Accuracy"
    )
    days = card(page, "Vintages").locator("tbody tr")
    expect(days).to_have_count(11)
    expect(days.nth(1).locator("td")).to_contain_text(["2023-11-24unfinished", "400", "200", "%"])
    expect(days.nth(9).locator("td")).to_contain_text(["2023-11-16", "400", "400", "100%", "0.800"])
    sale = card(page, "Outcome rate (sale)").locator(".plot")
    sale.hover(position={"x": 2, "y": 60})
    expect(sale.locator(".readout")).to_have_text(re.compile(r"^2023-11-1[56].*: 0\.2[45]"))
