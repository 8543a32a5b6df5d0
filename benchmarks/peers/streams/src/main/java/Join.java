import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Kafka Streams on one thread, joining by key through a store in memory with no changelog. The
 * first half of a pair waits as bytes, so each message is parsed once.
 */
public class Join implements Processor<Bytes, byte[], Void, Void> {
  static final int BINS = 1000;
  static final JsonFactory JSON =
      JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();
  /** By version and country: two counts for each bin, and then the summed log loss. */
  static final Map<String, Map<String, double[]>> CELLS = new HashMap<>();

  static long pairsLeft;
  KeyValueStore<Bytes, byte[]> waiting;

  public static void main(String[] arguments) throws IOException {
    JsonNode job = new ObjectMapper().readTree(arguments[0]);
    pairsLeft = job.get("pairs").asLong();
    var store =
        Stores.keyValueStoreBuilder(
            Stores.inMemoryKeyValueStore("waiting"), Serdes.Bytes(), Serdes.ByteArray());
    Topology topology =
        new Topology()
            .addSource(
                "events",
                Serdes.Bytes().deserializer(),
                Serdes.ByteArray().deserializer(),
                job.at("/topics/predictions").asText(),
                job.at("/topics/feedback").asText())
            .addProcessor("join", Join::new, "events")
            .addStateStore(store.withLoggingDisabled(), "join");
    Properties settings = new Properties();
    settings.put("application.id", "bench-" + UUID.randomUUID());
    settings.put("bootstrap.servers", job.get("broker").asText());
    settings.put("state.dir", "state");
    settings.put("enable.metrics.push", false);
    settings.put("buffered.records.per.partition", 20000);
    settings.put("consumer.max.poll.records", 10000);
    settings.put("consumer.check.crcs", false);
    settings.put("consumer.receive.buffer.bytes", -1);
    new KafkaStreams(topology, settings).start();
  }

  @Override
  public void init(ProcessorContext<Void, Void> context) {
    waiting = context.getStateStore("waiting");
  }

  @Override
  public void process(Record<Bytes, byte[]> record) {
    byte[] other = waiting.delete(record.key());
    if (other == null) {
      waiting.put(record.key(), record.value());
      return;
    }
    count(record.value(), other);
    if (--pairsLeft == 0) finish();
  }

  static void count(byte[]... halves) {
    String version = null, country = null;
    double score = 0;
    int label = 0;
    for (byte[] half : halves) {
      try (JsonParser parser = JSON.createParser(half)) {
        parser.nextToken();
        for (String field; (field = parser.nextFieldName()) != null; ) {
          parser.nextToken();
          switch (field) {
            case "version" -> version = parser.getText();
            case "country" -> country = parser.getText();
            case "score" -> score = parser.getDoubleValue();
            case "label" -> label = parser.getIntValue();
            default -> parser.skipChildren();
          }
        }
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
    double[] cell =
        CELLS
            .computeIfAbsent(version, name -> new HashMap<>())
            .computeIfAbsent(country, name -> new double[2 * BINS + 3]);
    cell[2 * (int) (score * BINS) + label]++;
    cell[cell.length - 1] -= Math.log(label == 1 ? score : 1 - score);
  }

  static void finish() {
    double[] all = new double[2 * BINS + 3];
    for (var byCountry : CELLS.values())
      for (double[] cell : byCountry.values())
        for (int i = 0; i < all.length; i++) all[i] += cell[i];
    double negatives = 0, positives = 0, area = 0, right = 0;
    for (int bin = 0; bin <= BINS; bin++) {
      area += all[2 * bin + 1] * (negatives + all[2 * bin] / 2);
      negatives += all[2 * bin];
      positives += all[2 * bin + 1];
      right += all[2 * bin + (bin < BINS / 2 ? 0 : 1)];
    }
    double pairs = negatives + positives;
    System.out.printf(
        "{\"samples\": %s, \"roc_auc\": %s, \"log_loss\": %s, \"accuracy\": %s}%n",
        pairs, area / (negatives * positives), all[all.length - 1] / pairs, right / pairs);
    System.out.flush();
    Runtime.getRuntime().halt(0);
  }
}
