"""Runs in an environment of its own: `embed.py MODEL TEXTS.json OUT.npy`, with an ONNX encoder."""

import json
import os
import sys
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

model, source, target = sys.argv[1:]
onnxruntime.disable_telemetry_events()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(hf_hub_download(model, "onnx/model.onnx"), options)
tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
texts = json.loads(Path(source).read_text())
tokens = [[token for token in tokenizer.encode(text).ids if token] for text in texts]  # 0 pads
lengths, vectors = np.array([len(own) for own in tokens]), {}
for length in np.unique(lengths):  # texts of one length need no padding
    alike = np.flatnonzero(lengths == length)
    for rows in np.array_split(alike, len(alike) // 64 + 1):
        ids = np.array([tokens[row] for row in rows])
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vectors |= dict(zip(rows, session.run(None, given)[0].mean(axis=1), strict=True))
matrix = np.array([vectors[row] for row in range(len(tokens))])
np.save(target, matrix / np.linalg.norm(matrix, axis=1, keepdims=True))
