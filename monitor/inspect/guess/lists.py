"""Models that give a list: items in order, or a set of tags."""

from itertools import combinations
from typing import Any

from monitor.decode.names import spell
from monitor.inspect import names
from monitor.inspect.choices import NONE, Undecided, field_flag
from monitor.inspect.fields import SeenField
from monitor.inspect.guess.distributions import distributions
from monitor.inspect.guess.ratings import is_generative
from monitor.inspect.guess.table import Guess, Table, narrow, twins, which

_MOST_TAGS = 100


def guess_lists(table: Table) -> Guess | None:
    """None unless the predictions list names, of which the labels name some."""
    if table.choices.task not in (None, "ranking", "multilabel"):
        return None
    if (chosen := table.given("prediction", table.outputs)) and chosen.texts:
        return None
    exclusive = [field for each in distributions(table) for field in each.fields]
    outputs = [f for f in table.outputs if _is_listing(f) and not f.is_input and f not in exclusive]
    outputs = [f for f in outputs if not f.says(names.TRUTH) or f.is_output]
    answers = [f for f in table.answers if not (f.path.endswith("[0]") or f.is_output)]
    for role in ("items", "prediction", "probabilities"):
        outputs = [told] if (told := table.given(role, table.outputs)) else outputs
    answers = [told] if (told := table.given("label", table.answers)) else answers
    pairs = [(ours, theirs) for ours in outputs for theirs in answers if _overlap(ours, theirs)]
    if not pairs or table.choices.fields.get("label") == NONE:
        return None if is_generative(table) else _unlabelled(table, outputs)
    labels = narrow(
        dict.fromkeys(theirs for _, theirs in pairs),
        lambda f: f.says(names.TRUTH),
        lambda f: f.says(names.LABEL),
        lambda f: f.says(names.CLICK),
        lambda f: not table.own or _mean_length(f) < max(_mean_length(o) for o, _ in pairs),
    )
    served = narrow(
        (ours for ours, theirs in pairs if theirs is labels[0]),
        lambda f: f.is_output,
        lambda f: f.says(names.LISTED - {"items"}),
        lambda f: not f.says(names.SHADOW),
    )
    maps = [f for f in served if isinstance(f.values[0], dict)]
    lists = [f for f in served if f not in maps]
    for role, candidates in (("label", labels), ("items", lists), ("probabilities", maps)):
        if len(candidates) > 1:
            raise which(role, candidates)
    if table.own and not told and (why := _doubt(served[0], labels[0])):
        raise which("label", labels, "there are no labels", why)
    if lists and not table.choices.task and _lists_runners_up(table, lists[0], labels[0]):
        return None
    table.take(*served, labels[0])
    if _are_tags(table, served, labels[0]):
        outputs_by_role = {"prediction": lists, "probabilities": maps}
        paths = {role: found[0].path for role, found in outputs_by_role.items() if found}
        return Guess("multilabel", paths, {"label": labels[0].path})
    if not lists:
        raise which("items", [])
    role = "item" if labels[0].texts else "label" if table.own else "items"
    guess = Guess("ranking", {"items": lists[0].path}, {role: labels[0].path})
    if table.own and labels[0].share < 1 and labels[0].says(names.CLICK):
        guess.settings["predictions"] = {"constants": {"label": []}}  # nothing was clicked
    grades = (f for f in table.answers if f.numbers and f.says(names.GRADE))
    if (
        grade := table.given("relevance", table.answers)
        if table.told("relevance")
        else next(grades, None)
    ):
        guess.labels["relevance"] = grade.path
    return guess


def _unlabelled(table: Table, listings: list[SeenField]) -> Guess | None:
    """A list that is the only output. One beside a class or a score gives reasons or runners-up."""
    lists = [f for f in listings if isinstance(f.values[0], list)]
    named = [f for f in lists if f.says(names.PREDICTED | names.LISTED) or table.choices.task]
    singles = [f for f in table.free(table.outputs) if f.says(names.PREDICTED | names.TRUTH)]
    told = any(map(table.told, ("score", "prediction"))) and not table.choices.task
    if not (table.own and named) or told or (singles and not table.choices.task):
        return None
    if not any(f.is_output for f in named) and not table.choices.task and table.scores():
        return None
    if len(named) > 1:
        raise which("items", named)
    table.take(*named)
    if _are_tags(table, named, None):
        return Guess("multilabel", {"prediction": named[0].path}, settings={"feedback": NONE})
    return Guess("ranking", {"items": named[0].path}, settings={"feedback": NONE})


def _names_in(value: Any) -> list[str]:
    items = value if isinstance(value, list | dict) else [value]
    return [spell(item) for item in items if type(item) in (str, int)]


def _vocabulary(found: SeenField) -> set[str]:
    return {name for value in found.values for name in _names_in(value)}


def _mean_length(found: SeenField) -> float:
    return sum(len(_names_in(value)) for value in found.values) / len(found.values)


def _is_listing(found: SeenField) -> bool:
    """Whether a field holds several names, and not one list of classes over and over."""
    if found.texts or len(_vocabulary(found)) <= 2:
        return False
    if isinstance(found.values[0], dict):
        return all(0 <= chance <= 1 for chances in found.members for chance in chances)
    return any(value != found.values[0] for value in found.values)


def _overlap(served: SeenField, judged: SeenField) -> bool:
    ours, theirs = _vocabulary(served), _vocabulary(judged)
    if judged is served or judged.cells == served.cells or judged.is_flag or judged.is_prose:
        return False
    if isinstance(served.values[0], dict) and judged.texts:
        return False  # the top classes of a multiclass model
    both = [(a, b) for a, b in zip(served.cells, judged.cells, strict=True) if a and b is not None]
    if not both:
        return len(ours & theirs) > min(len(ours), len(theirs)) / 10
    hits = sum(not set(_names_in(a)).isdisjoint(_names_in(b)) for a, b in both)
    # Small numbers, such as a position, match numbered items by chance.
    lucky = sum(
        not set(_names_in(a)).isdisjoint(_names_in(b))
        for (a, _), (_, b) in zip(both, [*both[len(both) // 2 :], *both], strict=False)
    )
    return hits > (lucky + 2 * lucky**0.5 if judged.numbers and len(both) > 30 else 0)


def _lists_runners_up(table: Table, served: SeenField, judged: SeenField) -> bool:
    """Whether the list is a classifier's top classes, beside the one that it chose."""
    if not judged.texts or judged.says(names.CLICK):
        return False
    singles = [f for f in table.free(table.outputs) if f is not judged and judged.shares_classes(f)]
    if any(f.says(names.PREDICTED) for f in singles):
        return True
    classlike = names.CLASS.intersection(names.words_of(served.path))
    if classlike and any(twins(f, served.first) for f in singles):
        return True
    if classlike or (len(_vocabulary(served)) <= _MOST_TAGS and not served.says(names.LISTED)):
        readings = {
            "a classifier's, and the first counts": field_flag("prediction", served.first.path),
            "a ranking": "--task ranking",
        }
        raise Undecided(f"what the list in `{served.path}` is", readings)
    return False


def _doubt(served: SeenField, judged: SeenField) -> str:
    """Why a field beside the list may not be its label. Empty if there is no reason."""
    if judged.says(names.TRUTH | names.CLICK):
        return ""
    if not judged.says(names.LABEL | names.TAGS):
        return f"`{judged.path}` overlaps `{served.path}`, but so would an input or a history"
    cells = zip(served.cells, judged.spelled, strict=True)
    rows = [(_names_in(items), name) for items, name in cells if items and name]
    first = all(items[:1] == [name] for items, name in rows)
    inside = names.subject(judged.words) and all(name in items for items, name in rows)
    return f"`{judged.path}` follows from `{served.path}`" if rows and (first or inside) else ""


def _are_tags(table: Table, served: list[SeenField], judged: SeenField | None) -> bool:
    if table.choices.task:
        return table.choices.task == "multilabel"
    if any(isinstance(found.values[0], dict) for found in served):
        return True
    single = judged and not isinstance(judged.values[0], list)
    if single or len({len(items) for items in served[0].members}) == 1:
        return False  # one right answer, or a top k
    if served[0].says(names.TAGS) != served[0].says(names.LISTED):
        return served[0].says(names.TAGS)
    if len(_vocabulary(served[0])) > _MOST_TAGS:
        return False
    before = {pair for items in served[0].members for pair in combinations(_names_in(items), 2)}
    if not any((second, first) in before for first, second in before):
        return True  # tags come in a fixed order, and a ranking would not
    raise Undecided(
        f"whether the order of `{served[0].path}` matters",
        {
            "it is a ranking, best first": "--task ranking",
            "it is a set of tags": "--task multilabel",
        },
    )
