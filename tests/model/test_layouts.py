"""However a graph lays out its tensors, it gets the right numbers in the right places."""

import numpy as np
import onnx.parser
import pytest

from sensegate import Bundle, BundleError
from sensegate.model.manifest import Feature, Manifest, StateTensor

X = np.arange(3 * 4 * 2, dtype="f").reshape(3, 4, 2)  # [devices, steps, features]


def bundle(signature, body, features="ab", outputs="ab", **fields):
    text = f'<ir_version: 9, opset_import: ["": 18]> g {signature} {{ {body} }}'
    fields = {"task": "regression", "window": 4, "hop": 4} | fields
    manifest = Manifest(
        name="m", rate_hz=10, features=tuple(map(Feature, features)), outputs=(*outputs,), **fields
    )
    return Bundle(onnx.parser.parse_model(text).SerializeToString(), manifest)


def answers(model, x=X):
    state, parts = model.zero_state(len(x)), []
    for hop in np.split(x, x.shape[1] // model.manifest.hop, axis=1):
        y, _, state = model.run(hop, state)
        parts.append(y)
    assert y.dtype == np.float32
    return np.concatenate(parts, axis=1)


def summing(shape, axis, kind="float"):
    """A running sum along `axis`, which is right only if that holds the steps."""
    signature = f"({kind}[{shape}] x) => ({kind}[{shape}] y)"
    return signature, f"axis = Constant<value_int = {axis}>() y = CumSum(x, axis)"


@pytest.mark.parametrize(
    ("graph", "fields"),
    [
        (summing("n, 4, 2", 1), {}),
        (summing("n, s, 2", 1), {}),
        (summing("n, 2, 4", 2), {}),
        (summing("1, 2, s", 2), {}),
        (summing("n, f, s", 2), {"layout": "channels_first"}),
        (summing("s, n, 2", 0), {"layout": "steps_first"}),
        (summing("4, 1, 2", 0), {"layout": "steps_first"}),
        (summing("n, 4, 2", 1, "double"), {}),
    ],
)
def test_axes_in_any_order(graph, fields):
    np.testing.assert_array_equal(answers(bundle(*graph, **fields)), X.cumsum(axis=1))


@pytest.mark.parametrize("shape", ["n, 4", "n, s", "n, 1, 4", "n, 4, 1"])
def test_a_lone_feature_needs_no_axis(shape):
    model = bundle(*summing(shape, 1 + (shape == "n, 1, 4")), features="a", outputs="a")
    np.testing.assert_array_equal(answers(model, X[..., :1]), X[..., :1].cumsum(axis=1))


def test_an_image_style_input_with_a_spare_axis():
    body = "axes = Constant<value_ints = [1, 3]>() y = ReduceSum<keepdims = 0>(x, axes)"
    model = bundle("(float[n, 4, 2, 1] x) => (float[n, 2] y)", body)
    np.testing.assert_array_equal(answers(model)[:, 0], X.sum(axis=1))


@pytest.mark.parametrize("steps", ["3", "s"])
def test_a_window_slides_by_a_hop(steps):
    model = bundle(*summing(f"n, {steps}, 2", 1), window=3, hop=1)
    padded = np.pad(X, ((0, 0), (2, 0), (0, 0)))
    np.testing.assert_array_equal(answers(model), padded[:, :-2] + padded[:, 1:-1] + X)


def test_a_graph_that_carries_state_from_step_to_step_is_given_each_step_once():
    signature = "(float[n, s, 2] x, float[n, 1] h) => (float[n, s, 2] y, float[n, 1] g)"
    state = (StateTensor("h", "g"),)
    model = bundle(signature, "y = Identity(x) g = Identity(h)", hop=2, state=state)
    assert model.input_layout.steps == 2


@pytest.mark.parametrize(
    ("kind", "shape", "value", "added"),
    [
        ("int64", "", 16000, 16000),
        ("int32", "[1]", 7, 7),
        ("bool", "", True, 1),
        ("double", "[2]", [0.5, 2], [0.5, 2]),
        ("float16", "[n, 1, 1]", 3, 3),
        ("string", "", "1.5", 1.5),
    ],
)
def test_constants_of_any_type(kind, shape, value, added):
    signature = f"(float[n, 4, 2] x, {kind}{shape} k) => (float[n, 4, 2] y)"
    model = bundle(signature, "f = Cast<to = 1>(k) y = Add(x, f)", constants={"k": value})
    np.testing.assert_array_equal(answers(model), X + added)
    assert not model.unbatched


@pytest.mark.parametrize("value", [0.5, "fast", 1 << 70, [[1], [2, 3]], None])
def test_a_constant_that_does_not_fit_is_refused(value):
    signature = "(float[n, 4, 2] x, int64 k) => (float[n, 4, 2] y)"
    with pytest.raises(BundleError, match="constant 'k' doesn't fit"):
        bundle(signature, "y = Identity(x)", constants={"k": value})


def test_a_state_whose_shape_is_open_takes_it_from_the_manifest():
    signature = "(float[n, 1, 2] x, float[a, b, c] h) => (float[d, e, f] y, float[i, j, k] g)"
    graph = signature, "y = Add(x, h) g = Identity(y)"
    with pytest.raises(BundleError, match="give it `shape`"):
        bundle(*graph, hop=1, window=1, state=(StateTensor("h", "g"),))
    model = bundle(*graph, hop=1, window=1, state=(StateTensor("h", "g", shape=(1, 2)),))
    np.testing.assert_array_equal(answers(model), X.cumsum(axis=1))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("a = Constant<value_ints = [0]>() y = ReduceMax(x, a)", "on a batch"),
        ("a = Constant<value_int = 0>() y = CumSum(x, a)", "depends on the others"),
        ("a = Constant<value_ints = [1, 4, 2]>() y = Reshape(x, a)", "fails on a batch"),
    ],
)
def test_a_graph_that_only_claims_to_take_a_batch_runs_device_by_device(body, reason):
    model = bundle("(float[n, 4, 2] x) => (float[m, 4, 2] y)", body)
    np.testing.assert_array_equal(answers(model), X)
    assert reason in model.unbatched


def test_two_logits_of_a_binary_model_are_one_choice():
    graph = "(float[n, 4, 2] x) => (float[n, 4, 2] y)", "y = Identity(x)"
    y = answers(bundle(*graph, task="binary", logits=True), X * 1000)
    np.testing.assert_allclose(y, np.broadcast_to([0, 1], X.shape))
