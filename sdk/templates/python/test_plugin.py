import unittest

from millrace import testing
from plugin import Center


class CenterTest(unittest.TestCase):
    def test_the_mean_is_subtracted_and_nulls_stay(self) -> None:
        rows = {"x": [1.0, None, 3.0]}
        self.assertEqual(testing.fit(Center, {}, rows).apply(rows), {"x": [-1.0, None, 1.0]})
