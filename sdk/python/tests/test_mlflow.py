"""The export for MLflow, loaded by MLflow itself."""

import json
import os
import shutil
from importlib.metadata import version
from pathlib import Path

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server


@pytest.fixture
def train(command):
    """Trains after an encoder, and gives the raw rows with the `predict` step's result."""

    def run(trainer):
        random = np.random.default_rng(0)
        frame = pd.DataFrame(
            {
                "id": [f"c{row}" for row in range(300)],
                "âge: 😀": random.integers(18, 80, 300),
                "spend": random.normal(size=300),
                "city": pd.Categorical(random.choice(["Oslo", "Lima", None], 300)),
                "joined": pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(random.integers(0, 99, 300), "D"),
            }
        )
        frame.assign(plan=np.where(frame.city == "Oslo", "gold", np.where(frame.spend > 0, "free", "plus"))).to_parquet(
            "rows.parquet"
        )
        frame["âge: 😀"] = frame["âge: 😀"].mask(frame.index % 7 == 0)
        frame.to_parquet("new.parquet")
        Path("p.yaml").write_text(f"""
            name: exported
            steps:
              raw: {{uses: read, with: {{path: rows.parquet, label: plan, id: id}}}}
              hot: {{uses: one_hot, in: raw, with: {{columns: [city]}}}}
              train: {{in: hot, {trainer}}}
              new: {{uses: read, with: {{path: new.parquet}}}}
              scores: {{uses: predict, in: {{model: train, data: new}}}}""")
        command("run", "p.yaml")
        command("export", "last/scores", "--to", "scores.parquet")
        return frame, pd.read_parquet("scores.parquet")

    return run


def test_mlflow_predicts_the_same_from_raw_rows(command, train):
    frame, expected = train("uses: gbdt, with: {num_iterations: 5}")
    command("export", "last/train", "--to", "plans.mlflow")
    command("export", "last/train", "--to", "plans.zip")
    shutil.unpack_archive("plans.zip", "unpacked")

    for folder in ["plans.mlflow", "unpacked"]:
        model = mlflow.pyfunc.load_model(folder)
        pd.testing.assert_frame_equal(model.predict(frame), expected, check_exact=True)
    assert model.metadata.get_input_schema().input_names() == list(frame.columns)
    assert model.metadata.get_output_schema().input_names() == list(expected.columns)
    with pytest.raises(MlflowException, match=r"missing inputs \['spend'\]"):
        model.predict(frame.drop(columns="spend"))

    request = f'{{"dataframe_records": {frame[:3].to_json(orient="records", date_format="iso")}}}'
    served = scoring_server.invocations(request, "application/json", model, model.metadata.get_input_schema())
    pd.testing.assert_frame_equal(pd.DataFrame(json.loads(served.response)["predictions"]), expected[:3])


def test_an_estimator_needs_leave_and_names_its_packages(command, train):
    frame, expected = train("uses: estimator, with: {class: sklearn.tree.DecisionTreeClassifier}")
    command("export", "last/train", "--to", "plans.mlflow")
    requirements = Path(mlflow.pyfunc.get_model_dependencies("plans.mlflow")).read_text().splitlines()
    assert {"millrace @ ${MILLRACE_WHEEL}", f"scikit-learn=={version('scikit-learn')}"} <= set(requirements)

    with pytest.raises(Exception, match="runs Python code when it is loaded"):
        mlflow.pyfunc.load_model("plans.mlflow")
    model = mlflow.pyfunc.load_model("plans.mlflow", model_config={"allow_code": True})
    pd.testing.assert_frame_equal(model.predict(frame), expected, check_exact=True)
