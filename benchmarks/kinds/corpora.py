"""Short texts that their authors sorted by topic, from Debian's `wordnet-base` and `fortunes`."""

import random
from collections import defaultdict
from functools import partial
from pathlib import Path

_MOST, _FEWEST = 800, 150  # texts of a topic


def wordnet(part: str, fewest: int) -> dict[str, list[str]]:
    """Definitions, by lexicographer's file. WordNet 3.0 is by Princeton University."""
    topics = defaultdict(list)
    for line in Path(f"/usr/share/wordnet/data.{part}").read_text().splitlines():
        if not line.startswith(" "):
            topics[line.split()[1]].append(line.partition("| ")[2].partition(";")[0].strip())
    return _trimmed({name: texts for name, texts in topics.items() if len(texts) > fewest})


def fortunes() -> dict[str, list[str]]:
    """Sayings and jokes, by file."""
    files = (path for path in Path("/usr/share/games/fortunes").iterdir() if not path.suffix)
    texts = {path.name: path.read_text(errors="replace").split("\n%\n") for path in files}
    return _trimmed({name: [" ".join(text.split()) for text in own] for name, own in texts.items()})


def _trimmed(topics: dict[str, list[str]]) -> dict[str, list[str]]:
    kept = {name: sorted({t for t in own if 0 < len(t) <= 200}) for name, own in topics.items()}
    return {
        name: random.Random(0).sample(texts, min(len(texts), _MOST))
        for name, texts in sorted(kept.items())
        if len(texts) >= _FEWEST
    }


CORPORA = {
    "nouns": partial(wordnet, "noun", 2500),
    "verbs": partial(wordnet, "verb", _FEWEST),
    "fortunes": fortunes,
}
