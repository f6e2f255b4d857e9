"""Fit the constants of the expected time to published measurements, and report its errors.

    python -m benchmarks.fit_servers FOLDER

FOLDER holds `configs/NAME.json` and `servers.csv`, whose columns are config, weights, gpu, gpus,
engine, users, input_tokens, output_tokens, ms_per_output_token and ms_to_first_token.
"""

import argparse
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from inference.analyses.cost import size_of_source
from inference.sizing.calibration import FITTED
from inference.sizing.deployment import Deployment
from inference.sizing.devices import DEVICES
from inference.sizing.service import Service

FITS = {  # column: (the time that predicts it, the constants that are fitted to it)
    "ms_per_output_token": (
        Service.token_time,
        "arithmetic low_bit_arithmetic expert_arithmetic link kernel user",
    ),
    "ms_to_first_token": (Service.first_token_time, "request prompts_ahead steps_waited"),
}
OUTLIER = 0.15  # a measurement counts less and less once it is off by more than this
ROUNDS, SETTLED = 20, 0.003
WORKLOAD = ["config", "weights", "gpu", "engine", "users", "input_tokens", "output_tokens"]


def read(folder):
    rows = pd.read_csv(folder / "servers.csv")
    sizes = {x: size_of_source(folder / "configs" / f"{x}.json") for x in rows["config"].unique()}

    def service(row):
        size, context = sizes[row.config], row.input_tokens + row.output_tokens
        stored = size.stored_as(row.weights), size.cache_bits
        plan = Deployment(size, DEVICES[row.gpu], context, row.users, *stored, row.gpus)
        return Service(replace(plan, output_tokens=row.output_tokens))

    return rows.assign(service=[service(row) for row in rows.itertuples()])


def predict(rows, column, constants):
    return np.array([1000 * FITS[column][0](x, constants).seconds for x in rows["service"]])


def fit(rows, constants=FITTED):
    """Gauss-Newton on the logarithms. A model with many rows counts more, but not in proportion."""
    shares = rows.groupby("config")["config"].transform("size").to_numpy() ** -0.5
    for column, (_, words) in FITS.items():
        names = words.split()
        for _ in range(ROUNDS):
            now = np.log(predict(rows, column, constants))
            nudged = (replace(constants, **{x: getattr(constants, x) * 1.01}) for x in names)
            slopes = np.stack([np.log(predict(rows, column, x)) - now for x in nudged], 1) / 0.01
            errors = np.log(rows[column].to_numpy()) - now
            weights = np.sqrt(shares / (1 + (errors / OUTLIER) ** 2))
            step = np.linalg.lstsq(slopes * weights[:, None], errors * weights, rcond=None)[0]
            factors = dict(zip(names, np.exp(step.clip(-0.3, 0.3)).tolist(), strict=True))
            constants = replace(constants, **{x: getattr(constants, x) * factors[x] for x in names})
            if abs(step).max() < SETTLED:
                break
    return constants


def left_out(rows):
    """Each row's predictions, from constants that were fitted without its model."""
    found = []
    for name, own in rows.groupby("config"):
        constants = fit(rows[rows["config"] != name])
        found.append(own.assign(**{f"our_{x}": predict(own, x, constants) for x in FITS}))
    return pd.concat(found)


def errors_of(rows):
    token, first = (abs(rows[f"our_{column}"] / rows[column] - 1) for column in FITS)
    pairs = rows.merge(
        rows.assign(gpus=rows["gpus"] / 2).astype({"gpus": int}), on=[*WORKLOAD, "gpus"]
    )
    ours, theirs = (
        pairs[f"{x}ms_per_output_token_x"] / pairs[f"{x}ms_per_output_token_y"]
        for x in ("our_", "")
    )
    doubling = abs(ours / theirs - 1)
    return {
        "rows": len(rows),
        "median error": token.median(),
        "9 in 10 within": token.quantile(0.9),
        "share within 35%": (token <= 0.35).mean(),
        "doubling: pairs": len(pairs),
        "median": doubling.median(),
        "within 20%": (doubling <= 0.2).mean(),
        "first token: median": first.median(),
        "9 in 10": first.quantile(0.9),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    rows = read(parser.parse_args().folder)
    for name, value in asdict(fit(rows)).items():
        print(f"{name:<20}{value:>10.3g}   in use: {getattr(FITTED, name):.3g}")
    tested = left_out(rows)
    table = {name: errors_of(own) for name, own in tested.groupby("config")}
    print("\nEach model, left out of the fit:")
    print(
        pd.DataFrame(table | {"all": errors_of(tested)}).T.to_string(float_format="{:.3g}".format)
    )
    for column in FITS:
        low, high = (tested[column] / tested[f"our_{column}"]).quantile([0.1, 0.9])
        print(f"{column}: measured ÷ expected is {low:.2f} to {high:.2f} for eight in ten")
    bounds = [1000 * x.token_time().bound_seconds for x in rows["service"]]
    ratio = (rows["ms_per_output_token"] / bounds).median()
    print(f"measured ÷ the bound has a median of {ratio:.2f}")


if __name__ == "__main__":
    main()
