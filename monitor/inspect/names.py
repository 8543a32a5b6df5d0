"""What a field's name suggests. A name only nominates a field: the data must then bear it out."""

import re
import unicodedata
from enum import IntEnum


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PREDICTED = words(
    "prediction predictions predicted predict pred preds ypred hat yhat estimate estimated "
    "forecast forecasted fitted eta inferred est scored "
    "prediccion predicho predicha predicao previsao previsto prevista predit predite prevision "
    "vorhersage prognose prediksi predykcja tahmin"
)
CHANCE = words(
    "probability probabilities proba probas prob probs p propensity likelihood probabilidad "
    "probabilidade probabilite probabilita probabilitas wahrscheinlichkeit"
)
MARGIN = words("logit logits margin logodds odds")
SCORE = (
    words("score scores risk confidence conf puntaje confianza confianca confiance")
    | CHANCE
    | MARGIN
)
TRUTH = words(
    "true truth actual actuals gold gt groundtruth observed obs real ytrue expected corrected "
    "esperado esperada verdadero verdadeiro reel reelle vrai aktual gercek tatsachlich"
)
LABEL = words("label labels target y outcome class etiqueta etiquette rotulo clase classe klasse")
VERDICT = words(
    "correct incorrect correctness wrong right match matches matched mismatch error agree agrees "
    "agreed disagree accurate misclassified helpful thumbs"
)
SHADOW = words("shadow challenger candidate baseline naive")
BOUND = words("lower upper lo hi low high min max lwr upr std sd se var interval ci bound width")
CLICK = words("click clicked clicks purchased bought chosen selected relevant watched played")
LISTED = words("recommended recommendations ranked ranking retrieved results hits items slate top")
CLASS = words("label labels class classes intent category categories")
ABOUT_LABEL = words("source by origin version confidence quality delay latency lag")
ABOUT_PREDICTION = words("type kind status source method mode horizon version")
CONFIDENCE = words("confidence conf confianza confianca confiance")
SETTLED = words("sale sold final realized realised measured settled paid")
PAST = words("last prev previous prior lag lagged past yesterday current now initial naive")
TAGS = words("labels tags")
NAIVE = words("naive baseline persistence")
VECTOR = words("embedding embeddings emb vector")
GRADE = words("relevance grade rating")
CODE = words("code zip zipcode postcode number no nr")
KIND = words("type kind event action")
WHEN = words("timestamp time at ts created issued origin cutoff") | PREDICTED - {"forecast"}
OWN = words("id timestamp version weight score prediction probabilities label items")
ROLES = OWN | {"item", "relevance", "value", "event_id"}
INPUT = words("features feature input inputs instances")
UNIT = words("user customer session account patient visitor member client subject player device")
CALENDAR = words(
    "year yr quarter month mnth week weekofyear day weekday dayofweek dayofyear dayofmonth dow doy "
    "hour hr minute weekend date time timestamp datetime at ts"
)
BOOKKEEPING = words("fold split row index idx unnamed offset partition seed epoch threshold")
_ID = words("id uuid guid key puid uid")
_ROLES = PREDICTED | SCORE | TRUTH | LABEL | words("is has was did will flag value of the")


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
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced))  # no accents
    return re.findall(r"[^\W\d_]+|\d+", plain.lower())


def is_id(name: list[str]) -> bool:
    return bool(name) and name[-1] in _ID


def is_unit(name: list[str]) -> bool:
    """
    >>> is_unit(["user", "id"]), is_unit(["user", "age"])
    (True, False)
    """
    return name == ["uid"] or (bool(UNIT.intersection(name)) and set(name) <= UNIT | _ID | {"hash"})


def subject(name: list[str]) -> set[str]:
    """The stems of what a name is about, without the words for its role.

    >>> subject(["churned"]) == subject(["churn", "probability"])
    True
    """
    return {word[:5] for word in name if word not in _ROLES}
