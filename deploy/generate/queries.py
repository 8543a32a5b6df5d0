"""PromQL that gives the same answer however many replicas run."""

MODEL = 'model="$model"'
TEAM = 'team=~"$team"'
WINDOW = f'{MODEL}, window="$window", age=""'
POOLED = f'{WINDOW}, version="", segment=""'
CHOSEN = f'{WINDOW}, version=~"$version", segment=""'

_ENOUGH_PAIRS = 500
_CLOCK = "monitor_clock_timestamp_seconds"


def current(series: str, *by: str) -> str:
    """One value for each of `by`. A replica that trails another is left out."""
    trailing = f"{_CLOCK} < on (model) group_left max by (model) ({_CLOCK}) - 60"
    return f"max by ({', '.join(by)}) ({series} unless on (model, job, instance) {trailing})"


def of_team(query: str) -> str:
    """The chosen team's models only, each with the `task` that names its dashboard."""
    running = f'max by (model, task) (monitor_model_info{{{TEAM}, task!=""}})'
    latest = f"topk by (model) (1, {running})"
    aside = (
        f'label_replace(max by (model) (monitor_model_info{{{TEAM}}}), "task", "health", "", "")'
    )
    return f"({query}) * on (model) group_left (task) ({latest} or on (model) {aside})"


def per_second(counter: str, *by: str) -> str:
    return current(f"rate({counter}[$__rate_interval])", *by)


def window_rank(models: str) -> str:
    """Lowest for the shortest time window with enough pairs, and failing that for the fullest."""
    pairs = f'max by (model, window) (model_samples{{{models}, version="", segment="", age=""%s}})'
    timed = pairs % ', window=~".*[smhdw]"'
    # A model without labels has only its predictions to go by.
    unlabelled = (pairs % "").replace("model_samples", "model_predictions")
    fullest = f"(1e15 - ({pairs % ''} > 0)) or (2e15 - {unlabelled}) or (3e15 - {pairs % ''})"
    return f"({timed} >= {_ENOUGH_PAIRS}) or {fullest}"


def in_best_window(name: str, *matchers: str) -> str:
    """For each model, a gauge in the window that `window_rank` puts first."""
    selector = ", ".join(['version=""', 'segment=""', 'age=""', *matchers])
    best = f"""bottomk by (model) (1, {window_rank('model!=""')})"""
    return f"{name}{{{selector}}} and on (model, window) {best}"
