"""The `estimator` step, with scikit-learn's, LightGBM's and XGBoost's classes and with a project's own."""

import json
import os
import sys
import urllib.error
import urllib.request
from importlib.metadata import version
from pathlib import Path

import lightgbm
import millrace
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

FEATURES = ["age", "spend", "city"]

OWN_CLASS = '''
import numpy as np
from parts.share import share


class Prior:
    """Leaves a file behind whenever it is unpickled."""

    def __init__(self, witness):
        self.witness = witness

    def fit(self, features, labels, sample_weight=None):
        self.share = share(labels)

    def predict_proba(self, features):
        return np.tile([1 - self.share, self.share], (len(features), 1))

    predict = predict_proba

    def __setstate__(self, state):
        vars(self).update(state)
        open(self.witness, "w").close()
'''


@pytest.fixture(autouse=True)
def rows(folder):
    """The columns `valid` and `test` split them."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"c{row}" for row in range(600)],
            "age": pd.array(random.integers(18, 80, 600), "Int64"),
            "spend": random.normal(size=600),
            "city": random.choice(["Oslo", "Lima", "Pune", None], 600),
            "weight": random.choice([0, 1, 2.5], 600),
            "valid": np.arange(600) % 6 == 0,
            "test": np.arange(600) % 6 == 1,
        }
    )
    frame["worth"] = frame.spend + (frame.city == "Oslo") + frame.age.astype(float) / 50 + random.normal(size=600) / 4
    frame["churned"] = np.where(frame.worth > 1.3, "yes", "no")
    frame["plan"] = np.digitize(frame.worth, [0.7, 1.7]) * 10
    frame.loc[::11, "age"] = None
    frame.to_parquet("rows.parquet")
    return frame


def pipeline(steps, label="churned"):
    others = [name for name in ["worth", "churned", "plan"] if name != label]
    Path("p.yaml").write_text(f"""
            name: estimators
            steps:
              raw: {{uses: read, with: {{path: rows.parquet, label: {label}, id: id, weight: weight, drop: {others}}}}}
              split: {{uses: split, in: raw, with: {{valid: valid, test: test}}}}{steps}""")


def own_class():
    """The step that trains it, and the file that shows it to have been loaded."""
    Path("own.py").write_text(OWN_CLASS)
    Path("parts").mkdir()
    Path("parts/share.py").write_text("def share(labels):\n    return labels.mean()\n")
    witness = Path("witness").absolute()
    options = f'{{class: "own.py:Prior", params: {{witness: {witness}}}}}'
    return f"\n              train: {{uses: estimator, in: split, with: {options}}}", witness


@pytest.fixture
def run(command):
    def steps(text, label="churned", exits=0):
        pipeline(text, label)
        return json.loads(command("run", "p.yaml", "--json", exits=exits).stdout)["steps"]

    return steps


@pytest.fixture
def scores(command):
    def of(step):
        command("export", f"last/{step}", "--to", "m.millrace")
        command("model", "score", "m.millrace", "rows.parquet", "--to", "scores.parquet", "--allow-code")
        return pd.read_parquet("scores.parquet")

    return of


def learnt(rows):
    return rows[~rows.valid & ~rows.test & (rows.weight > 0)]


def test_lightgbm_learns_from_the_training_rows_with_their_weights(run, scores, rows):
    steps = run(
        """
              train: {uses: estimator, in: split, with: {class: lightgbm.LGBMClassifier, params: {n_estimators: 9}}}
              report: {uses: evaluate, in: {model: train, data: split}}
              all: {uses: evaluate, in: {model: train, data: raw}}""",
        label="plan",
    )
    rows = rows.astype({"age": float, "city": "category"})
    training = learnt(rows)
    direct = lightgbm.LGBMClassifier(n_estimators=9, random_state=0, verbose=-1)
    direct.fit(training[FEATURES], training.plan, sample_weight=training.weight)
    found = scores("train")
    assert list(found.columns) == ["id", "prediction", "probability_0", "probability_10", "probability_20"]
    np.testing.assert_allclose(found.iloc[:, 2:], direct.predict_proba(rows[FEATURES]), atol=1e-12)

    assert [steps[name]["measured"]["part"] for name in ["train", "report"]] == ["valid", "test"]
    assert steps["all"]["measured"]["left_out"] >= len(training)


def test_a_regressor_is_seeded_and_gets_encoded_columns(run, scores, rows):
    run(
        """
              hot: {uses: one_hot, in: split, with: {columns: [city]}}
              train: &forest
                uses: estimator
                in: hot
                with: {class: sklearn.ensemble.RandomForestRegressor, params: {n_estimators: 5}, seed: 7}
              few: {uses: derive, in: split, with: {columns: {twice: spend * 2}, drop: [city, age]}}
              plain: {<<: *forest, in: few}""",
        label="worth",
    )
    rows = rows.assign(twice=rows.spend * 2)
    training = learnt(rows)
    direct = RandomForestRegressor(n_estimators=5, random_state=7)
    direct.fit(training[["spend", "twice"]], training.worth, sample_weight=training.weight)
    np.testing.assert_allclose(scores("plain").prediction, direct.predict(rows[["spend", "twice"]]), atol=1e-12)
    by_city = (scores("train").prediction - rows.spend).groupby(rows.city).mean()
    assert by_city["Oslo"] > by_city["Lima"] + 0.5


def test_a_sweep_of_params_goes_through_a_gate_to_the_registry(command, run):
    steps = run("""
              train:
                uses: estimator
                in: split
                with: {class: xgboost.XGBClassifier, params: {max_depth: 2}, positive: "no"}
                sweep: {params.n_estimators: [1, 30]}
              best: {uses: pick_best, in: train, with: {minimize: logloss}}
              report: {uses: evaluate, in: {model: best, data: split}}
              gate: {uses: gate, in: report, with: {min: {auc: 0.9}}}
              ship: {uses: register, in: gate, with: {name: swept}}""")
    assert steps["report"]["measured"]["positive"] == "no"
    command("export", "last/best", "--to", "best.json")
    assert json.loads(Path("best.json").read_text())["options"] == {"params.n_estimators": 30}
    shown = command("model", "show", "swept").stdout
    assert "estimator xgboost.XGBClassifier, which runs code" in shown
    assert f"xgboost-cpu {version('xgboost-cpu')}" in shown


def test_a_wide_vector_comes_as_a_sparse_matrix(run):
    steps = run("""
              filled: {uses: impute, in: split, with: {columns: [age]}}
              hashed: {uses: hash, in: filled, with: {columns: [city]}}
              train:
                uses: estimator
                in: hashed
                with: {class: sklearn.linear_model.LogisticRegression, params: {class_weight: {"yes": 2}}}""")
    assert steps["train"]["metrics"]["auc"] > 0.9


def test_a_class_of_the_project_is_cached_by_its_code_and_travels_in_the_model(run, scores, rows):
    step, _ = own_class()
    run(step)
    Path("unrelated.py").write_text("")
    assert run(step)["train"]["cached"]
    Path("parts/share.py").write_text("def share(labels):\n    return labels.mean() / 2\n")
    assert not run(step)["train"]["cached"]

    Path("own.py").unlink()
    Path("parts/share.py").unlink()
    np.testing.assert_allclose(scores("train").probability, (learnt(rows).churned == "yes").mean() / 2)


def test_a_model_names_the_versions_that_a_python_lacks(command, run, scores):
    run("\n              train: {uses: estimator, in: split, with: {class: sklearn.dummy.DummyClassifier}}")
    scores("train")
    record = Path("newer/scikit_learn-99.0.dist-info/METADATA")
    record.parent.mkdir(parents=True)
    record.write_text("Name: scikit-learn\nVersion: 99.0\n")
    python = Path("python").absolute()
    python.write_text(f'#!/bin/sh\nPYTHONPATH={os.path.abspath("newer")} exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    arguments = ["model", "score", "m.millrace", "rows.parquet", "--to", "scores.csv", "--allow-code"]
    refusal = command(*arguments, exits=2, MILLRACE_PYTHON=python).stderr
    assert f"lacks scikit-learn=={version('scikit-learn')} (it has 99.0)" in refusal


def test_an_unfit_class_fails_with_the_cause(run):
    causes = {
        "class: absent.Model": "has no absent",
        "class: sklearn.svm.LinearSVC": "gives no probabilities",
        "class: sklearn.preprocessing.StandardScaler": "has no `predict`",
        "class: sklearn.neighbors.KNeighborsClassifier": "takes no `sample_weight`",
        "class: sklearn.tree.DecisionTreeClassifier, params: {dept: 2}": "unexpected keyword argument 'dept'",
        "class: sklearn.linear_model.LogisticRegression": "could not convert string to float",
        "class: sklearn.linear_model.Ridge": "the label must be a number",
    }
    line = "\n              s{}: {{uses: estimator, in: split, with: {{{}}}}}"
    steps = run("".join(line.format(*numbered) for numbered in enumerate(causes)), exits=1)
    for number, cause in enumerate(causes.values()):
        assert cause in steps[f"s{number}"]["error"]


def test_nothing_on_this_machine_loads_it_without_leave(command, run, rows):
    step, witness = own_class()
    run(step + "\n              ship: {uses: register, in: train, with: {name: guarded}}")
    witness.unlink()

    for name in ["m.millrace", "m.mlflow"]:
        command("export", "last/train", "--to", name)
    command("model", "show", "guarded")
    for reference in ["m.millrace", "guarded"]:
        refusal = command("model", "score", reference, "rows.parquet", "--to", "scores.csv", exits=2).stderr
        assert "runs Python code when it is loaded; if you trust it, pass --allow-code" in refusal
        with pytest.raises(Exception, match="allow_code=True"):
            millrace.load(reference)
    reading = """
              file: {uses: read_model, with: {path: m.millrace, allow_code: %s}}
              scores: {uses: predict, in: {model: file, data: raw}}"""
    assert "give this step `allow_code: true`" in run(reading % "false", exits=1)["file"]["error"]
    assert not witness.exists()

    assert len(millrace.load("m.millrace", allow_code=True).predict(rows)) == len(rows)
    witness.unlink()
    run(reading % "true")
    assert witness.exists()


def predict_over_http(remote, model):
    request = urllib.request.Request(
        f"{remote['MILLRACE_SERVER']}/api/v1/models/{model}/predict",
        json.dumps({"rows": [{"age": 31, "spend": 0.5, "city": "Kyiv"}]}).encode(),
        {"Authorization": f"Bearer {remote['MILLRACE_TOKEN']}", "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def test_a_server_with_leave_trains_a_submitted_class_and_serves_it(command, server, rows):
    remote = server("--allow-exec")
    step, _ = own_class()
    pipeline(step + "\n              ship: {uses: register, in: train, with: {name: served}}")
    command("submit", "p.yaml", "--wait", **remote)
    reply = predict_over_http(remote, "served")
    assert reply["predictions"][0]["probability"] == (learnt(rows).churned == "yes").mean()
    assert "`city` has values not seen in training" in reply["warnings"][0]


def test_a_server_without_leave_never_loads_it(command, run, server, spawn, wait_for, folder):
    step, witness = own_class()
    run(step)
    command("export", "last/train", "--to", "m.millrace")
    witness.unlink()

    remote = server()
    pipeline("""
              file: {uses: read_model, with: {path: m.millrace, allow_code: true}}
              ship: {uses: register, in: file, with: {name: kept, alias: production}}""")
    command("submit", "p.yaml", "--wait", **remote)
    with pytest.raises(urllib.error.HTTPError) as refused:
        predict_over_http(remote, "kept")
    assert "started with --allow-exec" in refused.value.read().decode()

    pipeline("""
              file: {uses: read_model, with: {path: m.millrace, allow_code: true}}
              report: {uses: evaluate, in: {model: file, data: split}}
              stored: {uses: load_model, with: {ref: kept}}
              scores: {uses: predict, in: {model: stored, data: raw}}
              trees: {uses: gbdt, in: split}
              judged: {uses: evaluate, in: {model: trees, data: split}}
              gate: {uses: gate, in: judged, with: {baseline: kept@production}}""")
    submitted = spawn("submit", "p.yaml", "--wait", **remote)

    def waiting():
        steps = json.loads(command("status", "last", "--json", **remote).stdout)["steps"]
        return {name for name, step in steps.items() if "--allow-exec" in (step.get("reason") or "")}

    wait_for(lambda: waiting() == {"report", "scores", "gate.baseline-report"})
    assert not witness.exists()

    spawn("executor", "--allow-exec", MILLRACE_HOME=folder / "executor", **remote)
    assert wait_for(lambda: submitted.poll() is not None) and submitted.returncode == 0
    assert witness.exists()


def test_an_own_class_is_cross_validated_and_refitted_without_its_files(rows):
    step, _ = own_class()
    pipeline(f"{step}\n              ship: {{uses: register, in: train, with: {{name: prior}}}}")
    text = Path("p.yaml").read_text()
    Path("p.yaml").write_text(text.replace("valid: valid, test: test", "folds: 3, test: test"))
    train = millrace.run("p.yaml")["train"]
    predictions = train.out_of_fold().to_pandas().merge(rows[["id", "weight"]])
    assert len(predictions) == (~rows.test).sum()
    assert len(train.measured["folds"]) == 3
    for fold, own in predictions.groupby("fold"):
        others = predictions[(predictions.fold != fold) & (predictions.weight > 0)]
        np.testing.assert_allclose(own.probability, (others.churned == "yes").mean())

    Path("own.py").unlink()
    Path("parts/share.py").unlink()
    pipeline("""
              old: {uses: load_model, with: {ref: prior}}
              final: {uses: refit, in: {model: old, data: raw}}""")
    final = millrace.run("p.yaml")["final"]
    assert final.measured["before_refit"]
    assert "from before the refit" in repr(final)
    share = (rows[rows.weight > 0].churned == "yes").mean()
    np.testing.assert_allclose(final.model(allow_code=True).predict(rows).probability, share)
