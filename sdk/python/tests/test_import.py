"""`millrace model import`, against the libraries that wrote the files."""

import json
import re
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

CITIES = ["Oslo", "oslo", "NA", "02134", "Lima ", "Pune"]
CATEGORIES = ["city", "shop"]


def rows(count, seed):
    """With nulls, zeros and singles, and categories as text, as numbers and as codes."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "net spend": random.normal(size=count).round(2),
            "single": random.normal(size=count).round(1).astype("float32"),
            "sparse": random.normal(size=count) * (random.random(count) < 0.5),
            "whole": random.integers(-3, 40, count),
            "member": random.random(count) < 0.4,
            "code": random.integers(0, 70, count).astype(float),
            "city": pd.Categorical(random.choice(CITIES, count), categories=CITIES),
            "shop": pd.Categorical(random.choice([35, 10, 20, -4], count), categories=[35, 10, 20, -4]),
        }
    )
    for name in ["net spend", "sparse", "code", *CATEGORIES]:
        frame[name] = frame[name].mask(random.random(count) < 0.1)
    return frame


def labels(frame, kind):
    signal = (
        frame["net spend"].fillna(2)
        + frame.single
        + 2 * (frame["sparse"] == 0)
        + frame.whole / 20
        + frame.member
        + 2 * (frame.code % 3 == 0)
        + frame.city.cat.codes % 3
        + frame.shop.cat.codes % 3
    )
    share = signal.rank(pct=True, method="first").to_numpy()
    return {"binary": share > 0.6, "classes": (share * 2.99).astype(int), "value": 1 + 1000 * share}[kind]


def hard_rows(thresholds):
    """New rows, with values on and beside each threshold, and with what training never had."""
    frame = rows(1500, seed=1)
    edges = np.array([*thresholds, 0, 1e-35, -1e-35, float(np.float32(-1e-35))])
    singles = edges[np.abs(edges) < 1e30].astype("float32")
    halfway = (singles.astype(float) + np.nextafter(singles, -np.inf)) / 2
    doubles = np.concatenate([edges, np.nextafter(edges, np.inf), halfway, np.nextafter(halfway, -np.inf)])
    random = np.random.default_rng(2)
    for name, values in {
        "net spend": doubles[np.isfinite(doubles)],
        "sparse": doubles[np.isfinite(doubles)],
        "single": np.concatenate([singles, np.nextafter(singles, np.inf), [np.nan]]).astype("float32"),
        "code": [-1, -0.5, 0.5, 2.9999999999, 3.5, 70, 1000, 2.0**24],
    }.items():
        frame.loc[:599, name] = random.choice(values, 600)
    return frame


def with_new_levels(frame):
    """The libraries get a null for a level that they do not know, since that is what pandas makes of it."""
    return frame.assign(
        city=frame.city.astype(object).where(frame.city.notna() | (frame.index % 2 == 0), "OSLO"),
        shop=frame.shop.astype(float).where(frame.shop.notna() | (frame.index % 2 == 0), 11),
    )


@pytest.fixture
def check(command):
    """Imports a file, and compares its scores of a frame with the library's."""

    def compare(file, frame, expected, *options, suffix="parquet"):
        said = command("model", "import", file, "--to", "m.millrace", *options).stderr
        # A few rows are scored by other code than many.
        for count in [len(frame), 9]:
            getattr(frame[:count], f"to_{suffix}")(f"rows.{suffix}", index=False)
            command("model", "score", "m.millrace", f"rows.{suffix}", "--to", "scores.parquet")
            scores = pd.read_parquet("scores.parquet")
            numbers = scores.iloc[:, 1:] if scores.shape[1] > 1 else scores
            np.testing.assert_allclose(numbers.to_numpy().squeeze(), expected[:count], rtol=0, atol=1e-6)
        return said

    return compare


def train_lightgbm(kind, frame=None, categorical=("code", *CATEGORIES), **params):
    training = rows(2000, seed=0)
    data = lightgbm.Dataset(
        training if frame is None else frame(training),
        labels(training, kind),
        categorical_feature=list(categorical),
        group=[100] * 20,
    )
    settings = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, "cat_smooth": 1}
    booster = lightgbm.train(settings | params, data, 12)
    booster.save_model("model.txt")
    return booster


def train_xgboost(kind, frame=None, **params):
    training = rows(2000, seed=0)
    data = matrix(training if frame is None else frame(training), label=labels(training, kind))
    booster = xgboost.train({"nthread": 1} | params, data, 12)
    booster.save_model("model.json")
    return booster


def matrix(frame, **options):
    if isinstance(frame, np.ndarray):
        options["feature_types"] = ["q"] * 5 + ["c"] * 3
    return xgboost.DMatrix(frame, enable_categorical=True, nthread=1, **options)


def as_codes(frame):
    codes = {name: frame[name].cat.codes.replace(-1, np.nan) for name in CATEGORIES}
    return frame.assign(**codes).to_numpy(float)


def lightgbm_thresholds():
    lines = re.findall(r"^threshold=(.*)", Path("model.txt").read_text(), re.MULTILINE)
    return [float(word) for line in lines for word in line.split()]


def xgboost_thresholds():
    found = re.findall(r'"split_conditions":\[(.*?)\]', Path("model.json").read_text())
    return [float(np.float32(word)) for numbers in found for word in numbers.split(",")]


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("binary", {"objective": "binary", "sigmoid": 0.7}),
        ("binary", {"objective": "cross_entropy", "zero_as_missing": True}),
        ("binary", {"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7}),
        ("classes", {"objective": "multiclass", "num_class": 3, "use_missing": False}),
        ("classes", {"objective": "lambdarank"}),
        ("value", {"objective": "regression", "boosting": "dart"}),
        ("value", {"objective": "quantile", "zero_as_missing": True}),
        ("value", {"objective": "tweedie"}),
        ("value", {"objective": "regression", "min_gain_to_split": 1e30}),
    ],
    ids=str,
)
def test_lightgbm_agrees(check, kind, params):
    booster = train_lightgbm(kind, **params)
    frame = hard_rows(lightgbm_thresholds())
    check("model.txt", with_new_levels(frame), booster.predict(frame))


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("binary", {"objective": "binary:logistic"}),
        ("binary", {"objective": "reg:logistic", "base_score": 0.2, "max_cat_to_onehot": 1}),
        ("binary", {"objective": "binary:logistic", "booster": "dart", "rate_drop": 0.3}),
        ("classes", {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.7}),
        ("value", {"objective": "reg:squarederror"}),
        ("value", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
        ("classes", {"objective": "count:poisson"}),
    ],
    ids=str,
)
def test_xgboost_agrees(check, kind, params):
    booster = train_xgboost(kind, **params)
    frame = hard_rows(xgboost_thresholds())
    check("model.json", with_new_levels(frame), booster.predict(matrix(frame)))


def test_categories_without_names_are_taken_by_code(check):
    booster = train_lightgbm("binary", as_codes, categorical=[5, 6, 7], objective="binary")
    codes = as_codes(hard_rows(lightgbm_thresholds()))
    check("model.txt", pd.DataFrame(codes).add_prefix("Column_"), booster.predict(codes))

    booster = train_xgboost("value", as_codes)
    codes = as_codes(hard_rows(xgboost_thresholds()))
    frame = pd.DataFrame(codes, columns=list("abcdefgh"))
    check("model.json", frame, booster.predict(matrix(codes)), "--features", "a,b,c,d,e,f,g,h")


def test_pruned_nodes_are_passed_over(check):
    def numbers(frame):
        return frame.drop(columns=CATEGORIES)

    booster = train_xgboost("binary", numbers, tree_method="exact", gamma=1)
    assert re.search(r'"num_deleted":"[1-9]', Path("model.json").read_text())
    frame = numbers(hard_rows(xgboost_thresholds()))
    check("model.json", frame, booster.predict(matrix(frame)))


def test_csv_is_scored_as_the_frame_that_it_came_from(check):
    booster = train_lightgbm("binary", objective="binary")
    frame = rows(300, seed=1).astype({"single": float})
    check("model.txt", frame, booster.predict(frame), suffix="csv")


def test_early_stopping_keeps_the_best_iteration(check):
    training = rows(300, seed=0)
    new = rows(300, seed=1)
    watched = {"eval_set": [(new, labels(new, "classes"))], "verbose": False}
    model = xgboost.XGBClassifier(early_stopping_rounds=3, learning_rate=1, enable_categorical=True, n_jobs=1)
    model.fit(training, labels(training, "classes"), **watched).save_model("model.json")
    said = check("model.json", new, model.predict_proba(new), "--classes", "low,mid,high")
    assert "left out the 9 trees after early stopping's best iteration" in said
    expected = np.array(["low", "mid", "high"])[model.predict(new[:9])]
    assert list(pd.read_parquet("scores.parquet").prediction) == list(expected)


def test_an_ordered_categorical_is_named_if_the_file_leaves_it_open(command, check):
    def ordered(frame):
        return frame[["member", "city"]].assign(city=frame.city.cat.as_ordered())

    booster = train_lightgbm("binary", ordered, categorical=[], objective="binary")
    refusal = command("model", "import", "model.txt", "--to", "m.millrace", exits=2).stderr
    assert "name every column that was a categorical with `categories`" in refusal
    frame = ordered(rows(300, seed=1))
    check("model.txt", frame, booster.predict(frame), "--categories", "city")


def test_names_that_xgboost_cuts_short_are_refused(command, check):
    def accented(frame):
        return frame.assign(city=frame.city.cat.rename_categories({"Oslo": "São Paulo"}))

    booster = train_xgboost("value", accented)
    refusal = command("model", "import", "model.json", "--to", "m.millrace", exits=2).stderr
    assert "the names of the categories of `city` cannot be trusted" in refusal
    frame = accented(rows(300, seed=1))
    codes = pd.DataFrame(as_codes(frame), columns=frame.columns)
    check("model.json", codes, booster.predict(matrix(frame)), "--codes")


@pytest.mark.parametrize(
    ("file", "kind", "params", "why"),
    [
        ("model.txt", "value", {"linear_tree": True}, "linear trees (`linear_tree`)"),
        ("model.txt", "value", {"reg_sqrt": True}, "option `sqrt`"),
        ("model.txt", "classes", {"objective": "multiclassova", "num_class": 3}, "objective `multiclassova`"),
        ("model.txt", "value", {"objective": lambda scores, _: (scores - 1, scores * 0 + 1)}, "objective `custom`"),
        ("model.json", "binary", {"objective": "binary:hinge"}, "objective `binary:hinge`"),
        ("model.json", "value", {"booster": "gblinear"}, "booster `gblinear`"),
        ("model.json", "value", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}, "several targets"),
    ],
)
def test_what_would_predict_differently_is_refused_by_name(command, file, kind, params, why):
    if file == "model.txt":
        train_lightgbm(kind, **params)
    else:
        train_xgboost(kind, lambda frame: frame[["single"]], **params)
    assert why in command("model", "import", file, "--to", "m.millrace", exits=2).stderr
    assert not Path("m.millrace").exists()


def test_other_files_are_refused(command):
    train_xgboost("value").save_model("model.ubj")
    booster = train_lightgbm("value")
    Path("dump.json").write_text(json.dumps(booster.dump_model()))
    Path("short.txt").write_text(booster.model_to_string().partition("end of parameters")[0])
    with open("huge.txt", "wb") as file:
        file.truncate(2**30 + 1)
    for name, why in {
        "model.ubj": "XGBoost's binary format",
        "dump.json": "not the JSON that XGBoost's `save_model` writes",
        "short.txt": "cut short",
        "huge.txt": "larger than the limit of 1 GiB",
    }.items():
        assert why in command("model", "import", name, "--to", "m.millrace", exits=2).stderr


def test_an_imported_model_passes_no_gate_but_can_be_a_baseline(command):
    train_lightgbm("binary", objective="binary")
    training = rows(2000, seed=0)
    training.assign(label=labels(training, "binary")).to_parquet("rows.parquet")

    def run(steps, exits):
        Path("p.yaml").write_text(f"""
            name: imported
            steps:
              raw: {{uses: read, with: {{path: rows.parquet, label: label}}}}
              split: {{uses: split, in: raw, with: {{fraction: 0.3}}}}
              old: {{uses: read_model, with: {{path: model.txt}}}}
              report: {{uses: evaluate, in: {{model: old, data: split}}}}{steps}""")
        return json.loads(command("run", "p.yaml", "--json", exits=exits).stdout)["steps"]

    steps = run(
        """
              gate: {uses: gate, in: report, with: {min: {auc: 0.5}}}
              ship: {uses: register, in: report, with: {name: imported, alias: production}}""",
        exits=3,
    )
    assert steps["report"]["metrics"]["auc"] > 0.9
    assert steps["report"]["measured"]["unchecked"]
    assert "the model was imported" in steps["gate"]["error"]
    assert "imported from LightGBM (binary)" in command("model", "show", "imported@production").stdout

    steps = run(
        """
              new: {uses: gbdt, in: split, with: {num_iterations: 1}}
              judged: {uses: evaluate, in: {model: new, data: split}}
              gate: {uses: gate, in: judged, with: {baseline: imported@production}}""",
        exits=3,
    )
    assert steps["gate.baseline-report"]["comparison"]["unchecked"]
    assert "may have learnt from these" in steps["gate"]["error"]
