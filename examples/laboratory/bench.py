"""Stand in for a chemist: fill in the empty rows of a sheet, with made-up, noisy results.

python bench.py runs.csv
"""

import csv
import math
import random
import sys


def react(temperature, catalyst, solvent):
    """Return the yield and the impurity, in percent. Heat and catalyst raise both."""
    rate = catalyst**0.5 * math.exp((temperature - 90) / 30) * (1.5 if solvent == "ethanol" else 1)
    impurity = 0.6 * math.exp((temperature - 60) / 25) + 0.25 * catalyst
    return 95 * (1 - math.exp(-rate)) - 2 * catalyst, impurity


if __name__ == "__main__":
    with open(sys.argv[1], newline="") as file:
        rows = list(csv.DictReader(file))
    for number, row in enumerate(rows):
        if not row["yield"]:
            noise = random.Random(number)
            made, impurity = react(
                float(row["temperature"]), float(row["catalyst"]), row["solvent"]
            )
            row["yield"] = f"{noise.gauss(made, 1.5):.1f}"
            row["impurity"] = f"{noise.gauss(impurity, 0.1):.2f}"
    with open(sys.argv[1], "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
