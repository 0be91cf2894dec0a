"""The conditions that the exporter finds for a heuristic, beside the heuristic run on plain numbers."""

import itertools
import math
import random
import unittest

import triton
from gantry.export._triton.regions import region_of

OPERATIONS = ["+", "-", "*", "//", "%", "&", "|", ">>", "/", "<", "<=", ">", ">=", "==", "!=", "and", "or"]


def conditions_of(function, **arguments):
    return region_of(function, arguments, arguments.keys(), function(arguments)).conditions


def random_expression(generator, depth):
    if depth == 0:
        return generator.choice(["m", "n", "n", str(generator.choice([-3, 0, 1, 2, 3, 6, 7, 16]))])
    left, right = (random_expression(generator, generator.randrange(depth)) for _ in range(2))
    if generator.random() < 0.2:
        forms = [
            "min({}, {})",
            "max({}, {})",
            "-({})",
            "math.ceil({})",
            "({}).bit_length()",
            "2 ** min({}, 9)",
        ]
        return generator.choice(forms).format(left, right)
    return f"({left} {generator.choice(OPERATIONS)} {right})"


class Regions(unittest.TestCase):
    def test_common_heuristics_hold_as_widely_as_they_can(self):
        for function, expected in (
            (lambda a: a["n"] % 1024 == 0, ["n % 1024 != 0"]),
            (lambda a: a["n"] * 4 % 16 == 0 and not a["m"] & 7, ["n % 4 == 0", "m % 8 == 0"]),
            (lambda a: triton.next_power_of_2(a["n"]), ["n >= 65", "n <= 128"]),
            (lambda a: 1 << (a["n"] - 1).bit_length(), ["n >= 65", "n <= 128"]),
            (lambda a: min(triton.next_power_of_2(a["n"]), 32), ["n >= 33"]),
            (lambda a: triton.cdiv(a["n"], 48), ["n >= 97", "n <= 144"]),
            (lambda a: math.ceil(a["n"] / 48), ["n >= 97", "n <= 144"]),
            (lambda a: isinstance(a["n"], int) and a["n"] > 9, ["n >= 10"]),
            (lambda a: a["n"] is not None, []),
            (lambda a: 32 in [size for size in (16, 32, 64, 128) if size <= a["n"]], ["n >= 32"]),
            (lambda a: a["p"] != 1, ["p != 1.0"]),
        ):
            with self.subTest(str(expected)):
                self.assertEqual(list(map(str, conditions_of(function, m=8, n=100, p=0.5))), expected)

    def test_what_cannot_be_followed_is_fixed_to_the_calls_value(self):
        def forgiving(a):
            try:
                return int(a["n"]) > 5
            except Exception:
                return True

        for function, expected in (
            (forgiving, ["n == 100"]),
            (lambda a: a["n"] in {100, 200}, ["n == 100"]),
            (lambda a: "x" in f"{a['n']}", ["n == 100"]),
            (lambda a: a["p"] * 2 > 0, ["p == 0.5"]),
            (lambda a: a.copy()["n"] > 5, ["n == 100", "p == 0.5"]),
        ):
            with self.subTest(str(expected)):
                self.assertEqual(list(map(str, conditions_of(function, n=100, p=0.5))), expected)

    def test_a_random_function_has_one_result_wherever_its_conditions_hold(self):
        generator = random.Random(1)
        values = [*range(-9, 35), 63, 64, 65, 1000]
        compared = 0
        for _ in range(1000):
            text = random_expression(generator, 3)
            plain = eval(f"lambda m, n: {text}")
            start = {"m": generator.choice(values), "n": generator.choice(values)}
            try:
                result = plain(**start)
            except (ArithmeticError, AttributeError, TypeError, ValueError):
                continue
            conditions = conditions_of(lambda a, plain=plain: plain(**a), **start)
            allowed = {
                name: [v for v in values if all(c.holds_for(v) for c in conditions if c.name == name)]
                for name in start
            }
            self.assertTrue(all(start[name] in allowed[name] for name in start), text)
            for m, n in itertools.product(*allowed.values()):
                self.assertEqual(plain(m, n), result, f"{text} at {m}, {n}, from {start}")
                compared += 1
        self.assertGreater(compared, 100_000)
