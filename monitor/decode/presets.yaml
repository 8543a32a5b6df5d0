# Stream settings for known loggers. Each preset has a section for `predictions` and, where the
# format has them, for `feedback` and `outcome`. A section holds `root`, `where`, `rows` and
# `fields`, and under a task's name the fields that only that task reads. A task's own `rows` go
# with its outputs, and give way when those are mapped. `hint` ends the message of a reject.
#
# A CloudEvent in binary mode has its attributes in ce_ headers and the payload as the message. In
# structured mode the message holds the attributes, and the payload under `data` or `data_base64`.

kserve_v1:
  predictions: &kserve
    where:
      # A message with no type is a bare response.
      $header.ce_type | type: [org.kubeflow.serving.inference.response, null]
    rows: predictions | data.predictions | data_base64.base64().predictions
    fields:
      id: ["$header.ce_id | id", $index]
      timestamp: $header.ce_time | time
    # A model with several named outputs gives a map for each row, as TensorFlow Serving does.
    hint: 'name the output under `fields`, as in `score: $row.NAME` or `probabilities: $row.NAME`'
    binary:
      score: $row[1] | $row.only().score() | $row.probabilities.positive() | $row.scores.positive()
      prediction: $row.only().class() | $row.prediction.only().class() | $row.class_ids.only()
    multiclass:
      probabilities: $row.only()[*] | $row.probabilities | $row.scores
      prediction: >-
        $row.only().class() | $row.only().score() | $row.prediction.only() | $row.class_ids.only()
    regression:
      prediction: $row.prediction.only() | $row.predictions.only() | $row.only()
    ranking:
      items: $row

open_inference:
  predictions:
    <<: *kserve
    hint: 'choose the output with `rows: outputs[name=NAME].tensor()`, and map `$row` under `fields`'
    where:
      $header.ce_type | $header.type | type:
        [org.kubeflow.serving.inference.response, io.seldon.serving.inference.response, null]
    rows: outputs[0].tensor() | data.outputs[0].tensor() | data_base64.base64().outputs[0].tensor()
    fields:
      id:
        - $header.ce_requestid | $header.requestid | requestid | $header.ce_id | id
        - $index
      version: model_version | data.model_version | data_base64.base64().model_version
      timestamp: $header.ce_time | time

# Seldon Core 1. Its logger sends CloudEvents, or writes to Kafka with headers that lack `ce_`.
seldon:
  predictions:
    <<: *kserve
    hint: 'say which column it is under `fields`, as in `score: "$row[2]"`'
    where:
      $header.ce_type | $header.type | type: [io.seldon.serving.inference.response, null]
    rows: data.ndarray | data.tensor.tensor() | data.data.ndarray | data.data.tensor.tensor()
    fields:
      id:
        - $header.ce_requestid | $header.requestid | requestid | meta.puid | data.meta.puid
        - $index
      version: $header.ce_endpoint | $header.endpoint | endpoint
      timestamp: $header.ce_time | time
  feedback:
    where:
      $header.ce_type | $header.type | type: [io.seldon.serving.feedback, null]
    rows: >-
      truth.data.ndarray | truth.data.tensor.tensor() |
      data.truth.data.ndarray | data.truth.data.tensor.tensor()
    fields:
      id:
        - >-
          response.meta.puid | data.response.meta.puid |
          $header.ce_requestid | $header.requestid | requestid
        - $index
      timestamp: $header.ce_time | time
      label: $row.only()
      items: $row
    binary:
      label: $row[1] | $row.only()  # the second of two one-hot columns is the label

sagemaker:
  predictions:
    rows: >-
      captureData.endpointOutput[encoding=CSV].data.csv() |
      captureData.endpointOutput[encoding=JSON].data.predictions |
      captureData.endpointOutput[encoding=BASE64].data.base64().predictions |
      captureData.endpointOutput[encoding=BASE64].data.base64().csv()
    fields:
      id: [eventMetadata.inferenceId | eventMetadata.eventId, $index]
      timestamp: eventMetadata.inferenceTime
    hint: >-
      if a response is one row, map its cell, as in `fields: {score: "$row[1]"}`; if each cell is a
      row, set `rows: "captureData.endpointOutput.data.csv()[0]"`
    binary:
      rows: &batch captureData.sagemaker().rows | captureData.sagemaker().batch
      score: $row.score | $row.probabilities.positive() | $row.positive() | $row.only().score()
      prediction: $row.predicted_label | $row.only().class()
    multiclass:
      rows: captureData.sagemaker().rows | captureData.sagemaker().line
      probabilities: $row.score[*] | $row.probabilities | $row.only()[*]
      prediction: >-
        $row.predicted_label | $row.score.class() | $row.score.score() |
        $row.only().class() | $row.only().score()
    regression:
      rows: *batch
      prediction: $row.score | $row.predicted_score | $row.only()
  feedback:
    rows: groundTruthData.data.csv()
    fields:
      id: [eventMetadata.eventId, $index]
      label: $row.only()

ubi:
  predictions:
    where: {action_name: null}
    fields:
      # The plugin sends camel case to Data Prepper, and its early versions wrote `object_ids`.
      id: query_id | queryId
      items: query_response_hit_ids | queryResponse.queryResponseHitIds | query_response_object_ids
      timestamp: timestamp
  feedback:
    where: {action_name: click, query_id: $any}
    fields:
      id: query_id
      item: event_attributes.object.object_id
      timestamp: timestamp
  outcome:
    where: {action_name: purchase, query_id: $any}
    fields:
      id: query_id
      timestamp: timestamp

metarank:
  predictions:
    where: {event: ranking}
    fields:
      items: items[*].id
      timestamp: timestamp
  feedback:
    where: {event: interaction, type: click, ranking: $any}
    fields:
      id: ranking
      timestamp: timestamp
  outcome:
    where: {event: interaction, type: purchase, ranking: $any}
    fields:
      id: ranking
      event_id: id
      timestamp: timestamp

# Kafka Connect's JSON converter. `__deleted` marks a delete that Debezium has flattened.
connect:
  predictions: &connect
    root: $.connect() | $
    where: {__deleted: [null, false]}
  feedback: *connect
  outcome: *connect

# Debezium's change events, with or without Connect's envelope. `op` is c for an insert, r for a
# row of a snapshot, u for an update and d for a delete, which a tombstone follows.
debezium:
  predictions: &inserts
    root: $.connect().after | after
    tombstones: true
    where: {$.connect().op | $.op: [c, r]}
    fields:
      timestamp: $.connect().source.ts_ms | $.connect().ts_ms | $.source.ts_ms | $.ts_ms
  feedback:
    <<: *inserts
    skips_unlabelled: true  # a table's row often comes first, and gets its label later
    where: {$.connect().op | $.op: [c, r, u]}
  outcome: *inserts
