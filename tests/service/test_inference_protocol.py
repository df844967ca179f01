import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.support.server import ok

pytestmark = pytest.mark.usefixtures("simulated")


@pytest.fixture(scope="module")
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as opened:
        yield opened


@pytest.fixture
def key(server):
    return {"Authorization": f"Bearer {server.key}"}


def tensor(name, values, binary=True):
    made = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, binary_data=binary)


def predicted(api, X, **fields):
    rows = [[None if np.isnan(value) else value for value in row] for row in X.tolist()]
    body = {"subjects": [{"features": row} for row in rows], **fields}
    return ok(api.post("/v1/models/simulated/predict", json=body))


def texts(array):
    return [text.decode() if isinstance(text, bytes) else text for text in array]


def test_health_and_metadata(client, key):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("simulated", "1", headers=key)
    assert not client.is_model_ready("absent", headers=key)
    assert "binary_tensor_data" in client.get_server_metadata(headers=key)["extensions"]
    model = client.get_model_metadata("simulated", headers=key)
    assert model["inputs"] == [{"name": "features", "datatype": "FP64", "shape": [-1, 20]}]
    assert model["outputs"][0] == {"name": "probabilities", "datatype": "FP64", "shape": [-1, 3]}


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_tensors_give_what_predict_gives(api, client, key, newcomers, binary, dtype):
    X = newcomers.X.astype(dtype)
    names = [
        output["name"] for output in client.get_model_metadata("simulated", headers=key)["outputs"]
    ]
    outputs = None if binary else [triton.InferRequestedOutput(name, False) for name in names]
    inputs = [tensor("features", X, binary)]
    result = client.infer("simulated", inputs, outputs=outputs, request_id="r1", headers=key)
    assert ("data" not in result.get_output("probabilities")) == binary
    assert (result.get_response()["id"], result.get_response()["model_version"]) == ("r1", "1")
    answer = predicted(api, X)
    classes, rows = answer["classes"], answer["predictions"]
    assert texts(result.as_numpy("classes")) == classes
    assert texts(result.as_numpy("label")) == [row["label"] for row in rows]
    for name, expected in {
        "probabilities": [[*row["probabilities"].values()] for row in rows],
        "prediction_set": [[c in row["prediction_set"] for c in classes] for row in rows],
        "out_of_distribution": [row["out_of_distribution"] for row in rows],
        "ood_score": [row["ood_score"] for row in rows],
    }.items():
        assert result.as_numpy(name).tolist() == expected


def test_names_ids_missing_values_and_options(api, client, key, newcomers):
    X = newcomers.X[:2].copy()
    X[1, 3] = np.nan
    inputs = [
        tensor("input-0", X[:, ::-1].copy()),
        tensor("feature_names", np.array(newcomers.features[::-1], object)),
        tensor("id", np.array(["tensor-1", "tensor-2"], object)),
        tensor("prevalence", np.array([0.2, 0.7, 0.1])),
    ]
    result = client.infer("simulated", inputs, "1", headers=key, parameters={"coverage": 0.999})
    prevalence = dict(zip(texts(result.as_numpy("classes")), [0.2, 0.7, 0.1], strict=True))
    rows = predicted(api, X, prevalence=prevalence)["predictions"]
    assert result.as_numpy("probabilities").tolist() == [
        [*r["probabilities"].values()] for r in rows
    ]
    assert result.as_numpy("n_imputed").tolist() == [0, 1]
    assert result.as_numpy("prediction_set").all()
    (record,) = ok(api.get("/v1/audit", params={"subject": "tensor-2"}))["items"]
    assert (record["action"], record["version"], record["n_subjects"]) == ("predict", 1, 2)


def test_errors_reach_the_stock_client(client, key):
    for X, headers, cause in (
        (np.zeros((1, 20)), None, "Authorization"),
        (np.zeros((1, 19)), key, "19 feature values"),
        (np.full((1, 20), np.inf), key, "infinite"),
        (np.ones((1, 20), bool), key, "must be a number"),
    ):
        with pytest.raises(InferenceServerException, match=cause):
            client.infer("simulated", [tensor("features", X)], headers=headers)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"data": [0] * 19}, "19 values"),
        ({"data": ["0"] * 20}, "must be a number"),
        ({"shape": [2, 20], "data": [[0] * 19, [0] * 21]}, "shape"),
        ({"parameters": {"binary_data_size": 160}}, "0 values"),
        ({"datatype": "FP128"}, "datatype"),
        ({}, "`data`"),
    ],
)
def test_a_malformed_tensor_is_told_its_cause(api, fields, cause):
    given = {"name": "features", "shape": [1, 20], "datatype": "FP64"} | fields
    response = api.post("/v2/models/simulated/infer", json={"inputs": [given]})
    assert response.status_code == 422
    assert list(response.json()) == ["error"]
    assert cause in response.json()["error"]
