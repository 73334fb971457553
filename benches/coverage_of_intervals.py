"""How often the 95% intervals of a structural model cover the next rows of simulated series.

It prints the table in docs/structural.md.
"""

import warnings

import numpy as np

import estep

SERIES, STEPS = 400, 6
#: The rows, the deviations of the level's and the slope's noise, the season and the inputs.
#: The irregular has the deviation 1.
CASES = {
    "a level": (20, 1.0, 0.0, None, 0),
    "a level and 5 inputs": (24, 0.3, 0.0, None, 5),
    "a linear trend": (20, 0.5, 0.1, None, 0),
    "a linear trend and 12 months": (36, 0.5, 0.03, 12, 0),
    "a slow level": (100, 0.3, 0.0, None, 0),
}


def main() -> None:
    warnings.simplefilter("ignore")
    random = np.random.default_rng(0)
    print(
        "| model | rows | covers | with the parameters taken as known |\n| --- | --: | --: | --: |"
    )
    for name, (rows, level, slope, season, count) in CASES.items():
        trend, inputs = "linear" if slope else "level", list(range(1, count + 1))
        covered = []
        for _ in range(SERIES):
            noise, u = (
                random.normal(size=(3, rows + STEPS)),
                random.normal(size=(rows + STEPS, count)),
            )
            y = noise[0] + (level * noise[1] + slope * noise[2].cumsum()).cumsum() + u.sum(axis=1)
            past, future = np.column_stack([y, u])[:rows], u[rows:] if count else None
            model = estep.Structural(trend, season, inputs=inputs, n_jobs=1).fit(past)
            ahead = model.forecast(past, STEPS, future=future, level=0.95)
            widths = np.hstack([ahead.upper - ahead.means, 1.96 * np.sqrt(ahead.variances)])
            covered.append(np.abs(y[rows:, None] - ahead.means) < widths)
        ours, known = np.mean(covered, axis=(0, 1))
        print(f"| {name} | {rows} | {ours:.1%} | {known:.1%} |")


if __name__ == "__main__":
    main()
