"""Write two small Keras models through tf2onnx, and the answers that Keras itself gives.

TensorFlow is too large for CI, so the files are committed. They were made with tensorflow-cpu 2.22,
Keras 3.16 and tf2onnx 1.17: python tests/model/keras/make.py
"""

import json
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras import layers

HERE = Path(__file__).parent
WINDOW, HOP = 32, 8


def export(name, function, **shapes):
    signature = [tf.TensorSpec(shape, name=key) for key, shape in shapes.items()]
    path = HERE / f"{name}.onnx"
    tf2onnx.convert.from_function(tf.function(function), signature, opset=15, output_path=path)


def gestures(steps):
    """Stateless, channels first, three logits, and an embedding that nobody reads."""
    window = keras.Input((3, WINDOW), batch_size=1)
    hidden = layers.Conv1D(4, 5, activation="relu")(layers.Permute((2, 1))(window))
    embedding = layers.GlobalAveragePooling1D()(hidden)
    model = keras.Model(window, {"embedding": embedding, "logits": layers.Dense(3)(embedding)})
    export("gestures", lambda window: model(window), window=(1, 3, WINDOW))
    ends = range(WINDOW, len(steps) + 1, HOP)
    logits = [model(steps[None, end - WINDOW : end].swapaxes(1, 2))["logits"][0] for end in ends]
    return tf.nn.softmax(logits).numpy().tolist()


def tremor(steps):
    """A GRU with its state passed in and out, and a logit for every step."""
    x, state = keras.Input((HOP, 3), batch_size=1), keras.Input((4,), batch_size=1)
    gru = layers.GRU(4, return_sequences=True, return_state=True, unroll=True)
    hidden, next_state = gru(x, initial_state=state)
    model = keras.Model([x, state], {"logit": layers.Dense(1)(hidden), "next_state": next_state})
    export("tremor", lambda x, state: model([x, state]), x=(1, HOP, 3), state=(1, 4))
    answer, logits = {"next_state": np.zeros((1, 4), "f")}, []
    for hop in np.split(steps, len(steps) // HOP):
        answer = model([tf.constant(hop[None]), tf.constant(answer["next_state"])])
        logits += list(answer["logit"][0])
    return tf.sigmoid(logits).numpy().tolist()


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    steps = (np.random.default_rng(0).normal(size=(64, 3)) * [1, 2, 3]).round(2)
    answers = {each.__name__: each(steps.astype("f")) for each in (gestures, tremor)}
    (HERE / "answers.json").write_text(json.dumps({"steps": steps.tolist(), **answers}) + "\n")
