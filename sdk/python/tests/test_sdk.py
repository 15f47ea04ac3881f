"""The SDK and its glue, run natively on the bindings that componentize-py generates."""

import importlib
import json
import pickle
import subprocess
import sys
import tempfile
import typing
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import millrace
from millrace import DataType, Field, kinds, option
from millrace.options import parse, schema_of

folder = tempfile.TemporaryDirectory()
unittest.addModuleCleanup(folder.cleanup)
worlds = [f"--world={kind}-plugin" for kind in ("transform", "trainer", "metric", "task")]
componentize = [Path(sys.executable).with_name("componentize-py"), "--wit-path", Path(__file__).parents[2] / "rust/wit"]
subprocess.run([*componentize, *worlds, "--quiet", "bindings", folder.name], check=True)
sys.path.append(folder.name)
wit, Err = importlib.import_module("wit_world.imports.types"), importlib.import_module("componentize_py_types").Err
wire = importlib.import_module("millrace._guest.wire")


def guest(plugin):
    kinds.exported[:] = [plugin]
    return getattr(importlib.import_module(f"millrace._guest.{plugin.kind}"), plugin.kind.title())()


@dataclass
class Range:
    low: float = 0.0


@dataclass
class Options:
    name: str
    mode: Literal["a", "b"] = option("a", "Which.")
    ranges: list[Range] | None = None


class SdkTest(unittest.TestCase):
    def test_options_have_a_schema_and_parse_into_their_dataclasses(self):
        schema = schema_of(Options)
        self.assertEqual(schema["required"], ["name"])
        self.assertEqual(schema["properties"]["mode"], {"enum": ["a", "b"], "description": "Which.", "default": "a"})
        self.assertEqual(parse(Options, {"name": "x", "ranges": [{"low": 2}]}), Options("x", "a", [Range(2)]))
        with self.assertRaisesRegex(millrace.Invalid, "nmae"):
            parse(Options, {"nmae": "x"})

    def test_a_union_builds_the_dataclass_that_fits(self):
        @dataclass
        class Linear:
            kind: Literal["linear"]
            rate: float = 1.0

        @dataclass
        class Cosine:
            kind: Literal["cosine"]
            rate: float = 1.0

        union = Linear | Cosine | Range | list[Linear] | list[Range]
        given = [{"kind": "cosine", "rate": 2}, {"kind": "linear"}, {}, {"low": 1}, [{"low": 1}]]
        built = [Cosine("cosine", 2), Linear("linear"), Range(), Range(1), [Range(1)]]
        self.assertEqual([parse(union, value) for value in given], built)
        with self.assertRaisesRegex(millrace.Invalid, "step"):
            parse(union, {"kind": "step"})
        self.assertEqual(parse(typing.List | None, [1]), [1])  # noqa: UP006

    def test_every_type_survives_the_wire(self):
        samples = [
            [True, False],
            [-(2**63), 1],
            [0.5, 2.0],
            [0.1, -0.0],
            [7, 0],
            ["é", ""],
            [["a", "b"], []],
            [{3: 1.0}, {}],
        ]
        for data_type, cells in zip(DataType, samples, strict=True):
            for rows in ([], cells, [*cells, None] * 4):
                column = wire.read_column(wire.write_column(rows, Field("x", data_type)), len(rows))
                self.assertEqual((column.data_type, column.cells), (data_type, rows))

    def test_a_cell_of_the_wrong_type_is_named(self):
        misfits = [(DataType.INTEGER, 0.5), (DataType.INTEGER, 2**63), (DataType.TEXT, 1)]
        misfits += [(DataType.TEXT_LIST, "abc"), (DataType.BOOLEAN, "false"), (DataType.BOOLEAN, 0.2)]
        for data_type, cell in misfits:
            with self.assertRaisesRegex(millrace.Invalid, "output `x` has a cell that is not"):
                wire.write_column([cell], Field("x", data_type))

    def test_a_trainer_learns_saves_and_predicts(self):
        class Last(millrace.Trainer[millrace.NoOptions, list[float]]):
            def start(self):
                return []

            def learn(self, model, batch):
                model.extend(batch.labels())

            def predict(self, model, batch):
                return [model[-1:]] * batch.rows

        trainer = guest(Last)
        trainer.open("{}", [], wit.Target_Values())
        trainer.learn(wit.Batch(2, [], [], wit.Column(None, wit.Values_Float64([1.0, 4.0])), None, []))
        self.assertEqual(trainer.finish(), wit.Outcome_Done(pickle.dumps([1.0, 4.0])))
        trainer.load(pickle.dumps([9.0]))
        self.assertEqual(trainer.predict(wit.Batch(2, [], [], None, None, [])), [9.0, 9.0])

    def test_a_metric_gets_a_prediction_for_each_row(self):
        class Echo(millrace.Metric[millrace.NoOptions]):
            def observe(self, scored):
                self.scored = scored

            def finish(self):
                return millrace.Report({"weight": sum(self.scored.weights)}, {"seen": self.scored.predictions})

        metric = guest(Echo)
        metric.open("{}", wit.Target_Classes(["no", "yes"]))
        metric.observe(sys.modules["wit_world.exports.metric"].Scored([0, 1], [0.9, 0.1, 0.3, 0.7], None))
        report = metric.finish()
        self.assertEqual(report.metrics, [("weight", 2.0)])
        self.assertEqual(json.loads(report.details), {"seen": [[0.9, 0.1], [0.3, 0.7]]})

    def test_a_task_gets_its_inputs_and_an_exception_says_where_it_came_from(self):
        class Divide(millrace.Task[Range]):
            def run(self, inputs):
                return inputs.single.output / self.options.low

        self.assertEqual(guest(Divide).run('{"low": 2}', '{"in": {"output": 3}}'), "1.5")
        with self.assertRaises(Err) as raised:
            guest(Divide).run("{}", '{"in": {"output": 3}}')
        self.assertRegex(raised.exception.value.value, r"ZeroDivisionError: .*Divide.run \(test_sdk.py:\d+\)")
