# SageMaker data capture and ground truth. The events in this folder are simulated.
#   monitor replay -c monitor.yaml --predictions predictions.jsonl --feedback feedback.jsonl --complete
models:
  - name: churn
    task: binary
    wait: 1h
    predictions: {topic: data-capture, preset: sagemaker}
    feedback: {topic: ground-truth, preset: sagemaker}
