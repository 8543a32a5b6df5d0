"""What a field's name suggests. A name only nominates a field: the data must then bear it out."""

import re
from enum import IntEnum


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PREDICTED = _words(
    "prediction predictions predicted predict pred preds ypred hat yhat estimate estimated "
    "forecast forecasted fitted eta inferred"
)
CHANCE = _words("probability probabilities proba probas prob probs p propensity likelihood")
MARGIN = _words("logit logits margin logodds odds")
SCORE = _words("score scores risk confidence conf") | CHANCE | MARGIN
TRUTH = _words("true truth actual actuals gold gt groundtruth observed obs real ytrue expected")
LABEL = _words("label labels target y outcome class")
VERDICT = _words(
    "correct incorrect correctness wrong right match matches matched mismatch error agree agrees "
    "agreed disagree accurate misclassified helpful thumbs"
)
SHADOW = _words("shadow challenger candidate baseline naive")
BOUND = _words("lower upper lo hi low high min max lwr upr std sd se var interval ci bound width")
GRADE = _words("relevance grade rating")
CODE = _words("code zip zipcode postcode number no nr")
KIND = _words("type kind event action")
WHEN = _words("timestamp time at ts created issued origin cutoff") | PREDICTED - {"forecast"}
OWN = _words("id timestamp version weight score prediction probabilities label items")
ROLES = OWN | {"item", "relevance", "value", "event_id"}
INPUT = _words("features feature input inputs instances")
UNIT = _words("user customer session account patient visitor member client subject player")
CALENDAR = _words(
    "year yr quarter month mnth week weekofyear day weekday dayofweek dayofyear dayofmonth dow doy "
    "hour hr minute weekend date time timestamp"
)
BOOKKEEPING = _words("fold split row index idx unnamed offset partition seed epoch threshold")
_ID = _words("id uuid guid key puid uid")
_ROLES = PREDICTED | SCORE | TRUTH | LABEL | _words("is has was did will flag value of the")


class Naming(IntEnum):
    """How strongly a name claims to be the label."""

    NONE = 0
    LABEL = 1  # `label`, or `churned` beside `churn_probability`: could be an output too
    TRUTH = 2


def words_of(name: str) -> list[str]:
    """
    >>> words_of("modelVersion"), words_of(".pred_Class1")
    (['model', 'version'], ['pred', 'class', '1'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def is_id(words: list[str]) -> bool:
    return bool(words) and words[-1] in _ID


def subject(words: list[str]) -> set[str]:
    """The stems of what a name is about, without the words for its role.

    >>> subject(["churned"]) == subject(["churn", "probability"])
    True
    """
    return {word[:5] for word in words if word not in _ROLES}
