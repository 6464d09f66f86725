"""The Open Inference protocol, through Triton's own client at its defaults."""

import json

import numpy as np
import pytest
import tritonclient.http as triton
from event_logs import NEXT_ITEM, walks
from served import ROWS, served
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

COLUMNS = {
    "user_id": np.array([row["user_id"] for row in ROWS]),
    "city": np.array([(row["city"] or "").encode() for row in ROWS], object),
    "price": np.array([row["price"] for row in ROWS], float)[:, None],
    "visits": np.array([row["visits"] for row in ROWS], np.uint16),
    "member": np.array([row["member"] for row in ROWS]),
    "seen": np.array([row["seen"] for row in ROWS], object),
    "tags": np.array([(row["tags"] + [""] * 3)[:3] for row in ROWS], object),
}


def client_of(server):
    return triton.InferenceServerClient(f"127.0.0.1:{server.port}")


def inputs_of(columns, **how):
    inputs = []
    for name, values in columns.items():
        inputs.append(triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype)))
        inputs[-1].set_data_from_numpy(values, **how)
    return inputs


def test_health_and_metadata(server):
    client = client_of(server)
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("run", "1")
    assert not client.is_model_ready("other")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    model = client.get_model_metadata("run")
    types = {one["name"]: one["datatype"] for one in model["inputs"]}
    assert types.keys() == COLUMNS.keys()
    assert (types["user_id"], types["city"], types["price"]) == ("INT64", "BYTES", "FP64")
    assert model["outputs"] == [{"name": "clicked", "datatype": "FP32", "shape": [-1]}]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"outputs": [triton.InferRequestedOutput("clicked")], "model_version": "1"},
        {"outputs": [triton.InferRequestedOutput("clicked", binary_data=False)]},
        {"request_compression_algorithm": "gzip", "response_compression_algorithm": "gzip"},
    ],
)
def test_binary_tensors_get_the_scores_of_predict(server, ranker, options):
    result = client_of(server).infer("run", inputs_of(COLUMNS), request_id="seven", **options)
    assert result.get_response()["id"] == "seven"
    np.testing.assert_allclose(result.as_numpy("clicked"), ranker.wanted, 1e-5, equal_nan=False)


def test_json_tensors_beside_binary_ones_and_one_row_for_all(server):
    user = {name: COLUMNS[name][:1] for name in ("user_id", "tags", "member")}
    others = {name: values for name, values in COLUMNS.items() if name not in user}
    client = client_of(server)
    once = client.infer("run", inputs_of(user, binary_data=False) + inputs_of(others))
    repeated = {name: values.repeat(len(ROWS), axis=0) for name, values in user.items()}
    whole = client.infer("run", inputs_of(repeated | others))
    assert once.as_numpy("clicked").tolist() == whole.as_numpy("clicked").tolist()


@pytest.mark.parametrize(
    "kind", ["int8", "int16", "int32", "uint8", "uint32", "uint64", "float16", "float32"]
)
def test_every_type_of_number(server, kind):
    def score(own):
        columns = {"price": np.array([3, 120], own)}
        return client_of(server).infer("run", inputs_of(columns)).as_numpy("clicked").tolist()

    assert score(kind) == score("float64")


def test_the_client_gets_the_servers_errors(server):
    client = client_of(server)
    for columns, options, cause in (
        ({"price": np.array(["1", "x"], object)}, {}, "row 2: column price"),
        ({"price": np.ones(2), "visits": np.ones(3)}, {}, "has 3 rows"),
        ({"price": np.ones((2, 2))}, {}, "2 values in each row"),
        (COLUMNS, {"outputs": [triton.InferRequestedOutput("x")]}, "no output"),
        (
            COLUMNS,
            {"outputs": [triton.InferRequestedOutput("clicked", class_count=2)]},
            "classification",
        ),
    ):
        with pytest.raises(InferenceServerException, match=cause):
            client.infer("run", inputs_of(columns), **options)


@pytest.mark.parametrize(
    ("tensor", "data", "json_bytes", "cause"),
    [
        ({}, bytes(15), None, "bytes left"),
        ({}, bytes(17), None, "after its last tensor"),
        ({"shape": [3]}, bytes(16), None, "fewer bytes"),
        ({"shape": [1]}, bytes(16), None, "more bytes"),
        ({"shape": [-2]}, bytes(16), None, "needs a shape"),
        ({"shape": [2, 2**62]}, bytes(16), None, "limit"),
        ({"datatype": "BYTES"}, b"\xff" * 16, None, "fewer bytes"),
        ({"datatype": "FP128"}, bytes(16), None, "Use one of"),
        ({"data": [1, 2]}, bytes(16), None, "either data or"),
        ({}, bytes(16), "0", "Inference-Header-Content-Length"),
        ({}, bytes(16), "9999", "Inference-Header-Content-Length"),
    ],
)
def test_broken_framing_is_refused(server, tensor, data, json_bytes, cause):
    sound = {
        "name": "price",
        "datatype": "FP64",
        "shape": [2],
        "parameters": {"binary_data_size": 16},
    }
    head = json.dumps({"inputs": [sound | tensor]}).encode()
    headers = {"Inference-Header-Content-Length": json_bytes or str(len(head))}
    answer = server.ask("/v2/models/run/infer", head + data, headers)
    assert answer.status in (400, 413)
    assert cause in answer.json()["error"]


@pytest.mark.parametrize("kind", [int, str])
def test_a_next_item_model(folder, kind):
    log = walks(100)
    folder.write(
        "train.csv",
        log | {"item": [int(item[1:]) if kind is int else item for item in log["item"]]},
    )
    folder.train(f"{NEXT_ITEM} --epochs 1")
    history = [5, 6] if kind is int else ["i5", "i6"]
    with served(folder.path / "run", "--name=für+dich") as server:
        wanted = server.ask("/recommend", {"history": history, "top": 3}).json()
        columns = {
            "history": np.array(history, int if kind is int else object),
            "top": np.array([3]),
        }
        result = client_of(server).infer("für+dich", inputs_of(columns))
    items = result.as_numpy("items").tolist()
    assert (items if kind is int else [item.decode() for item in items]) == wanted["items"]
    assert result.as_numpy("scores").tolist() == np.float32(wanted["scores"]).tolist()
