"""confluent-kafka and msgspec, decoding a batch in one call, into inline histograms."""

from benchmarks.peers.consumers import batches
from benchmarks.peers.histograms import HistogramJoin, answers
from benchmarks.peers.job import decoders, finish, start

job, join = start(), HistogramJoin()
decoder = decoders(job)
add = {"predictions": join.add_predictions, "feedback": join.add_feedback}
for stream, bodies in batches(job):
    add[stream](decoder[stream].decode_lines(b"\n".join(bodies)))
finish(answers(join.cells))
