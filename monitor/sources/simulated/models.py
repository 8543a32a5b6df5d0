"""One simulated model of each task.

Each takes a batch of requests and returns their predictions, labels and outcomes, by topic.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.core.columns import Array
from monitor.core.times import SECOND

TIME = "time"  # the column that holds an event's time; it is not part of the message
_LONGEST_DELAY_SECONDS = 20


@dataclass(frozen=True, slots=True)
class Requests:
    random: np.random.Generator
    ids: pl.Series
    times: Array
    trouble_at: int

    def __len__(self) -> int:
        return len(self.times)

    def pick(self, shares: Mapping[str, float]) -> Array:
        return self.random.choice(list(shares), len(self), p=list(shares.values()))

    def happens(self, chance: Array | float) -> Array:
        return self.random.random(len(self)) < chance

    def at_once(self, **fields: Array | pl.Series) -> pl.DataFrame:
        return pl.DataFrame({TIME: self.times, "id": self.ids, **fields})

    def later(self, **fields: Array | pl.Series) -> pl.DataFrame:
        delays = self.random.beta(2, 4, len(self)) * _LONGEST_DELAY_SECONDS * SECOND
        return self.at_once(**fields).with_columns(pl.col(TIME) + delays.astype(np.int64))


def _sigmoid(logit: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-logit)))


def _fraud(requests: Requests) -> dict[str, pl.DataFrame]:
    """From `trouble_at` on, phones in the US send amounts in cents, so their scores are off."""
    random, count = requests.random, len(requests)
    version = requests.pick({"v7": 0.7, "v8": 0.3})
    amount = random.lognormal(3.8, 0.8, count)
    account_age = random.exponential(400, count).round()
    insight = random.normal(0, np.where(version == "v8", 2.8, 2.2))
    risk = -3 + 0.6 * (np.log(amount) - 3.8) - (account_age - 400) / 800 + insight
    fraud = requests.happens(_sigmoid(risk))
    country = requests.pick({"US": 0.55, "DE": 0.16, "GB": 0.12, "BR": 0.1, "JP": 0.07})
    device = requests.pick({"phone": 0.7, "desktop": 0.24, "tablet": 0.06})
    broken = (requests.times >= requests.trouble_at) & (country == "US") & (device == "phone")
    score = _sigmoid(np.where(broken, 0.3 * risk + random.normal(2.5, 1, count), risk))
    amount = amount.round(2)
    return {
        "fraud.scores": requests.at_once(
            version=version,
            score=score.round(5),
            country=country,
            amount=np.where(broken, (100 * amount).round(), amount),
            account_age_days=account_age.astype(np.int64),
            device=device,
        ),
        "fraud.reviews": requests.later(label=fraud).filter(requests.happens(0.95)),
        "fraud.sales": requests.later(value=amount).filter((score < 0.5) & ~fraud),
    }


def _ticket_routing(requests: Requests) -> dict[str, pl.DataFrame]:
    random, count = requests.random, len(requests)
    teams = np.array(["billing", "delivery", "returns", "account"])
    version = requests.pick({"small": 0.6, "large": 0.4})
    insight = np.where(version == "large", 4.2, 3.4)[:, None]
    odds = np.exp(insight * random.normal(size=(count, 4)) + [0.5, 1, 0, -1])
    chances = odds / odds.sum(axis=1, keepdims=True)
    team = random.multinomial(1, chances).argmax(axis=1)
    misrouted = team != chances.argmax(axis=1)
    return {
        "tickets.routes": requests.at_once(
            version=version,
            probabilities=pl.DataFrame(chances.round(7), list(teams), orient="row").to_struct(),
            channel=requests.pick({"email": 0.5, "chat": 0.35, "phone": 0.15}),
            words=random.lognormal(4, 0.6, count).astype(np.int64),
            language=requests.pick({"en": 0.7, "de": 0.18, "pt": 0.12}),
        ),
        "tickets.resolutions": requests.later(label=teams[team]).filter(requests.happens(0.9)),
        "tickets.escalations": requests.later().filter(requests.happens(0.03 + 0.3 * misrouted)),
    }


def _delivery_time(requests: Requests) -> dict[str, pl.DataFrame]:
    random, count = requests.random, len(requests)
    version = requests.pick({"gbm-12": 0.5, "gbm-13": 0.5})
    city = requests.pick({"Berlin": 0.35, "London": 0.35, "São Paulo": 0.2, "Osaka": 0.1})
    distance = random.gamma(3, 1.2, count)
    basket = 1 + random.poisson(3, count)
    expected = 12 + 3.5 * distance + 0.8 * basket
    spread = np.where(version == "gbm-13", 0.11, 0.14) * np.where(city == "São Paulo", 1.4, 1)
    minutes = expected * random.lognormal(0, spread)
    tipped = requests.happens(np.where(minutes > expected + 3, 0.15, 0.4))
    return {
        "deliveries.estimates": requests.at_once(
            version=version,
            prediction=expected.round(1),
            city=city,
            distance_km=distance.round(2),
            basket_size=basket,
        ),
        "deliveries.arrivals": requests.later(label=minutes.round(1)),
        "deliveries.tips": requests.later(value=random.integers(1, 6, count)).filter(tipped),
    }


def _product_search(requests: Requests) -> dict[str, pl.DataFrame]:
    random, count = requests.random, len(requests)
    version = requests.pick({"bm25": 0.5, "hybrid": 0.5})
    first = random.integers(1000, 9000, (count, 1))
    products = first + random.integers(1, 99, (count, 8)).cumsum(axis=1)
    place = random.geometric(np.where(version == "hybrid", 0.5, 0.38)).clip(max=8) - 1
    clicked = requests.happens(0.75)
    bought = clicked & requests.happens(0.25 / (1 + 0.3 * place))
    price = random.lognormal(3.3, 0.6, count).round(2)
    return {
        "search.results": requests.at_once(
            version=version,
            items=pl.Series(products),
            platform=requests.pick({"web": 0.45, "ios": 0.3, "android": 0.25}),
            query_words=1 + random.poisson(1.5, count),
        ),
        "search.clicks": requests.later(item=products[np.arange(count), place]).filter(clicked),
        "search.purchases": requests.later(value=price).filter(bought),
    }


class Model(NamedTuple):
    id_prefix: str
    per_second: float
    events: Callable[[Requests], dict[str, pl.DataFrame]]


MODELS = (
    Model("payment", 20, _fraud),
    Model("ticket", 5, _ticket_routing),
    Model("order", 5, _delivery_time),
    Model("query", 5, _product_search),
)
