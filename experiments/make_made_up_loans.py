"""Make the bundled table `made-up-loans`. Every person, site and figure in it is invented.

Run `python -m fedfair.experiments.make_made_up_loans fedfair/data/bundled/made_up_loans.csv`.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

# Each site's rows, share of women and typical income.
SITES = {
    "Ashford Vale": (1100, 0.45, 46_000),
    "Brackenmoor": (800, 0.35, 39_000),
    "Cinder Bay": (550, 0.50, 52_000),
    "Dunlin Cross": (350, 0.30, 35_000),
    "Elmwick": (200, 0.40, 43_000),
}
PENALTY_FOR_WOMEN = 1.0  # in log-odds, with everything else equal


def make_loans(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    sizes, shares, incomes = np.array(list(SITES.values())).T
    site = rng.permutation(np.repeat(np.arange(len(SITES)), sizes.astype(int)))
    rows = len(site)
    woman = rng.random(rows) < shares[site]
    age = np.clip(rng.gamma(4, 5.5, rows) + 19, 19, 78).astype(int)
    work = rng.choice(["salaried", "self-employed", "part-time", "unemployed"], rows, p=[0.6, 0.17, 0.17, 0.06])
    pay = np.select([work == "part-time", work == "unemployed"], [0.6, 0.35], 1.0)
    income = (incomes[site] * pay * rng.lognormal(0.006 * (age - 40) - 0.06 * woman, 0.3)).round(-2)
    amount = rng.lognormal(9.2, 0.6, rows).round(-2)
    debt_ratio = rng.beta(2, 5, rows).round(2)
    late_payments = rng.poisson(0.3 + 1.5 * debt_ratio)
    housing = rng.choice(["rents", "owns", "with family"], rows, p=[0.5, 0.38, 0.12])
    merit = (
        2.0 * np.log(income / 40_000)
        - 0.9 * np.log(amount / 10_000)
        - 4.0 * (debt_ratio - 0.29)
        - 0.8 * late_payments
        + 0.6 * (housing == "owns")
        - 0.4 * (work == "self-employed")
    )
    approved = rng.random(rows) < expit(1.2 + merit - PENALTY_FOR_WOMEN * woman)
    loans = pd.DataFrame(
        {
            "applicant_id": [f"MADE-UP-{number:04}" for number in range(1, rows + 1)],
            "site": np.array(list(SITES))[site],
            "sex": np.where(woman, "female", "male"),
            "age": age,
            "employment": work,
            "housing": housing,
            "income": pd.array(income.astype(int), dtype="Int64"),
            "debt_ratio": debt_ratio,
            "late_payments": late_payments,
            "purpose": rng.choice(["car", "home", "education", "business", "other"], rows),
            "amount": amount.astype(int),
            "approved": np.where(approved, "yes", "no"),
        }
    )
    for column, share in (("income", 0.04), ("housing", 0.03)):
        loans[column] = loans[column].mask(rng.random(rows) < share)
    return loans


if __name__ == "__main__":
    make_loans().to_csv(sys.argv[1] if len(sys.argv) > 1 else sys.stdout, index=False, lineterminator="\n")
