# Stream settings for known loggers. Each preset has a section for `predictions` and, where the
# format has them, for `feedback` and `outcome`. A section holds `where`, `rows` and `fields`,
# and under a task's name the fields that only that task reads.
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
    binary:
      score: $row[1] | $row.only().score()
      prediction: $row.only().class()
    multiclass:
      probabilities: $row.only()[*]
      prediction: $row.only().class() | $row.only().score()
    regression:
      prediction: $row.only()
    ranking:
      items: $row

open_inference:
  predictions:
    <<: *kserve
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
    binary:
      score: $row.score | $row.only().score()
      prediction: $row.predicted_label | $row.only().class()
    multiclass:
      probabilities: $row.score[*] | $row.only()[*]
      prediction: $row.predicted_label | $row.only().class() | $row.only().score()
    regression:
      prediction: $row.score | $row.only()
  feedback:
    rows: groundTruthData.data.csv()
    fields:
      id: [eventMetadata.eventId, $index]
      label: $row.only()

ubi:
  predictions:
    where: {action_name: null}
    fields:
      id: query_id
      items: query_response_hit_ids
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
