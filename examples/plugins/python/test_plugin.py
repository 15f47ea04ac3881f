import math
import unittest

from millrace import Invalid, testing
from plugin import Evidence


class EvidenceTest(unittest.TestCase):
    def test_new_rows_get_the_log_ratio(self) -> None:
        fitted = testing.fit(Evidence, {}, {"city": ["a", "a", "b", "b"]}, label=[1, 1, 0, 0])
        self.assertEqual(fitted.apply({"city": ["a", "new"]}), {"city": [math.log((2.5 / 3) / (0.5 / 3)), 0.0]})

    def test_a_rows_own_label_does_not_reach_its_code(self) -> None:
        rows = {"city": ["a"] * 20}
        codes = [testing.fit(Evidence, {}, rows, [own] + [0] * 19).apply(rows, training=True) for own in (0, 1)]
        self.assertEqual(codes[0]["city"][0], codes[1]["city"][0])

    def test_other_labels_are_refused(self) -> None:
        with self.assertRaises(Invalid):
            testing.fit(Evidence, {}, {"city": ["a", "b"]}, label=[1, 2])
