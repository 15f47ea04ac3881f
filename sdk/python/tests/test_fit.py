"""`fit`, and the models that it gives."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import millrace
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

pytestmark = pytest.mark.filterwarnings("error::millrace.DataWarning")


def customers(rows=600, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"spend": random.normal(size=rows), "city": random.choice(["Oslo", "Lima", "Pune"], rows)})
    frame["churned"] = (frame.spend + (frame.city == "Oslo") + random.normal(0, 0.3, rows) > 0).astype(int)
    return frame


@pytest.fixture(scope="module")
def model(home):
    return millrace.fit(customers(), label="churned", rounds=30)


def test_importing_the_package_loads_nothing_heavy():
    program = "import sys; from millrace import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "millrace" in loaded
    assert not {"millrace._native", "millrace.client", "pyarrow", "numpy"} & set(loaded)


def test_a_fit_is_a_run_that_measures_its_model_on_held_out_rows(model):
    assert model.metrics["auc"] > 0.9
    assert (model.features, model.label, model.classes) == (["spend", "city"], "churned", [0, 1])
    assert list(model.run) == ["raw", "split", "train", "report"]
    assert model.run["train"].json["rounds"] == 30
    assert "num_iterations: 30" in model.run.source
    again = millrace.fit(pl.from_pandas(customers()), label="churned", rounds=30)
    assert all(step.cached for step in again.run.steps.values())


def test_without_options_auto_chooses_the_model_and_reads_free_text():
    frame = customers()
    moods = np.where(frame.churned == 1, "I want to leave", "all is well")
    is_frank = np.random.default_rng(1).random(len(frame)) < 0.8
    frame["note"] = [f"ticket {at}: {mood if is_frank[at] else 'no comment'}" for at, mood in enumerate(moods)]
    model = millrace.fit(frame.drop(columns="spend"), label="churned", effort="quick")
    assert "uses: auto" in model.run.source
    assert "Read as free text, by their words and pairs of words: `note`." in model.run["train"].notes
    assert model.metrics["auc"] > 0.9
    scores = model.predict({"city": ["Lima", "Lima"], "note": ["We want to LEAVE!", "All is well."]})
    assert scores["prediction"].to_pylist() == [1, 0]


def test_the_probability_is_that_of_1_though_0_is_rarer(model):
    rows = customers(seed=1)
    assert rows.churned.mean() > 0.5
    assert model.positive == 1
    assert model.predict(rows).probability.corr(rows.churned) > 0.8


def test_predictions_are_the_same_kind_of_frame_with_the_same_numbers(model):
    rows = customers(50, seed=1).set_axis([f"row {at}" for at in range(50)])
    rows["notes"] = [object()] * 50
    scores = model.predict(rows)
    assert list(scores.columns) == ["prediction", "probability"]
    assert scores.index.equals(rows.index)

    table = pa.table(rows[["city", "spend"]].to_dict("list"))
    chunked = pa.concat_tables([table[:7], table[7:]])
    kinds = [(pl.from_arrow(table), pl.DataFrame), (chunked, pa.Table), (table.to_reader(), pa.Table)]
    for given, kind in kinds:
        result = model.predict(given)
        assert isinstance(result, kind)
        assert np.array_equal(result["probability"].to_numpy(), scores.probability)
    assert model.predict(rows[:0]).shape == (0, 2)


def test_a_saved_model_scores_as_the_command_does(model, command):
    rows = customers(40, seed=2)
    rows.to_parquet("rows.parquet")
    model.save("model.millrace")
    command("model", "score", "model.millrace", "rows.parquet", "--to", "scores.parquet")
    for copy in [millrace.load("model.millrace"), pickle.loads(pickle.dumps(model))]:
        pd.testing.assert_frame_equal(copy.predict(rows), pd.read_parquet("scores.parquet"))


def test_a_registered_model_is_listed_and_loaded_with_its_lineage(model, command):
    assert model.register("from-fit", "production") == 1
    listed = {found.name: found for found in millrace.models()}
    assert listed["from-fit"].aliases == {"production": 1}
    assert millrace.load("from-fit@production").metrics == model.metrics
    shown = command("model", "show", "from-fit").stdout
    assert "gbdt" in shown and "evaluate" in shown and "$given" not in shown
    with pytest.raises(millrace.BadInput, match="the registry has no from-fit@staging"):
        millrace.load("from-fit@staging")
    with pytest.raises(millrace.Error, match="step `raw` has no model"):
        model.run["raw"].register("from-fit")


def test_rows_that_do_not_fit_are_refused_by_name(model):
    with pytest.raises(millrace.BadInput, match=r"no column `spend`.*`spent`"):
        model.predict(customers(3).rename(columns={"spend": "spent"}))
    with pytest.raises(millrace.BadInput, match="row 2, column `spend`"):
        model.predict({"spend": ["1", "much"], "city": ["Oslo", "Lima"]})
    with pytest.raises(millrace.BadInput, match="two columns are named `spend`"):
        model.predict(customers(3)[["spend", "spend", "city"]])
    with pytest.warns(millrace.DataWarning, match="`city` has values not seen") as warned:
        model.predict(customers(30).assign(city="Bern"))
    assert warned[0].filename == __file__


def test_pandas_types_odd_names_and_the_index():
    frame = customers()
    rows = len(frame)
    frame = frame.assign(
        city=frame.city.astype("category"),
        customer=pd.array([2**60 + at for at in range(rows - 1)] + [None], "Int64"),
        band=pd.cut(frame.spend, 3),
        branch=pd.Categorical(np.arange(rows) % 3),
        active=pd.array([True, None, False] * (rows // 3), "boolean"),
        blob=[{at} for at in range(rows)],
    )
    frame[7] = frame.spend.astype("float32")
    frame['$when: "a, b" #\x7f'] = pd.date_range("2026-01-01", periods=rows, freq="D")
    frame.index = pd.Index(frame.churned * 1000, name="leak")
    model = millrace.fit(frame, "churned", id="customer", drop="blob", rounds=5)
    assert model.features == ["spend", "city", "band", "branch", "active", "7", '$when: "a, b" #\x7f']
    scores = model.predict(frame)
    assert scores.customer.equals(frame.customer)
    assert scores.index.equals(frame.index)


def test_a_column_that_looks_like_an_id_is_set_aside_aloud_unless_kept():
    frame = customers().assign(number=range(600))
    with pytest.warns(millrace.DataWarning, match="`number` looks like an id"):
        assert millrace.fit(frame, "churned", rounds=2).features == ["spend", "city"]
    assert "number" in millrace.fit(frame, "churned", keep="number", rounds=2).features


def test_without_a_split_all_rows_of_a_matrix_are_learnt_from():
    matrix = np.random.default_rng(0).normal(size=(9000, 4))
    model = millrace.fit(pd.DataFrame(matrix, copy=False), label=0, split=False, n_estimators=3)
    assert list(model.run) == ["raw", "train"]
    assert model.run["train"].json["rounds"] == 3
    assert "9000 rows (train)" in repr(model)
    assert np.array_equal(model.run["raw"].table().to_pandas(), matrix)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (customers(), {"label": "churnd"}, "no column `churnd`; did you mean `churned`"),
        (customers(), {"num_leafs": 3}, "`gbdt` has no option `num_leafs`"),
        (customers(), {"keep": "town"}, "no column `town`"),
        (customers(0), {}, "the frame has no rows"),
        (customers().assign(churned=1), {}, "has only one value"),
        (customers().assign(city=[1, "a"] * 300), {}, "column `city` cannot be read"),
        (customers().assign(city=[{"a": 1}] * 600), {}, "column `city` is nested"),
        (customers().rename(columns={"city": "a\0b"}), {}, "has a NUL"),
        (customers()[["spend", "spend", "churned"]], {}, "two columns are named `spend`"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(frame, options, message):
    with pytest.raises(millrace.BadInput, match=message):
        millrace.fit(frame, **{"label": "churned", **options})


def test_names_stay_text_when_a_model_displays_itself():
    model = millrace.fit(customers().rename(columns={"city": "<script>\x1b[2J"}), "churned", rounds=2)
    assert "&lt;script&gt;" in model._repr_html_() and "<script>" not in model._repr_html_()
    assert "<script>\\x1b[2J" in repr(model)


def fit_and_score(model, seed):
    own = millrace.fit(customers(seed=seed), "churned", rounds=2)
    return own.run.state, list(model.predict(customers(5)).probability)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_threads_and_forked_processes_can_fit_and_score(model):
    expected = ("succeeded", list(model.predict(customers(5)).probability))
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(fit_and_score, [model] * 2, [3, 4])) == [expected] * 2

    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(fit_and_score(model, 5)), daemon=True)
    child.start()
    assert results.get(timeout=120) == expected
    child.join()
    assert fit_and_score(model, 6) == expected


def test_one_row_is_scored_as_a_frame_of_it_would_be():
    frame = customers().assign(
        customer=range(600),
        visits=np.arange(600) % 7,
        joined=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(600) % 90, unit="D"),
    )
    frame.loc[::5, "spend"] = np.nan
    model = millrace.fit(frame, label="churned", id="customer", rounds=30)
    rows = frame.head(40).astype({"spend": "float32"})
    expected = model.predict(rows).to_dict("records")
    as_numpy = [{name: column.to_numpy()[at] for name, column in rows.items()} for at in range(len(rows))]
    assert [model.predict_row(row) for row in as_numpy] == expected
    assert [model.predict_row(row) for row in frame.to_dict("records")] == model.predict(frame).to_dict("records")


def test_one_row_warns_and_fails_as_a_frame_does(model):
    with pytest.warns(millrace.DataWarning, match="column `city` has values not seen in training"):
        model.predict_row({"spend": float("inf"), "city": "Baku", 7: object()})
    with pytest.raises(millrace.BadInput, match="row 1 has no column `city`"):
        model.predict_row({"spend": 1})
    with pytest.raises(millrace.BadInput, match="row 1, column `spend`"):
        model.predict_row({"spend": "much", "city": "Oslo"})
