"""The columns of the German credit data, and its codes in words, after the UCI codebook."""

COLUMNS = (
    *("checking_account", "months", "credit_history", "purpose", "amount", "savings", "employed"),
    *("instalment_rate", "personal_status", "other_debtors", "residence_since", "property", "age"),
    *("other_plans", "housing", "existing_credits", "job", "dependants", "telephone", "foreign_worker"),
    "credit",
)


def _codes(prefix: str, first: int, *words: str) -> dict[str, str]:
    return {f"{prefix}{number}": word for number, word in enumerate(words, first)}


WORDS = {
    "checking_account": _codes("A1", 1, "overdrawn", "under 200 DM", "200 DM or more", "no account"),
    "credit_history": _codes(
        "A3", 0, "none or all repaid", "all repaid here", "repaid so far", "past delays", "critical account"
    ),
    "purpose": _codes("A4", 0, "new car", "used car", "furniture", "radio or television", "appliances")
    | _codes("A4", 5, "repairs", "education", "holiday", "retraining", "business", "other"),
    "savings": _codes("A6", 1, "under 100 DM", "100 to 499 DM", "500 to 999 DM", "1000 DM or more", "unknown or none"),
    "employed": _codes("A7", 1, "unemployed", "under 1 year", "1 to 3 years", "4 to 6 years", "7 years or more"),
    "personal_status": _codes("A9", 1, "divorced man", "married or divorced woman", "single man")
    | _codes("A9", 4, "married or widowed man", "single woman"),
    "other_debtors": _codes("A10", 1, "none", "co-applicant", "guarantor"),
    "property": _codes("A12", 1, "real estate", "savings plan or insurance", "car or other", "unknown or none"),
    "other_plans": _codes("A14", 1, "bank", "stores", "none"),
    "housing": _codes("A15", 1, "rented", "owned", "free"),
    "job": _codes("A17", 1, "unskilled non-resident", "unskilled resident", "skilled", "highly qualified"),
    "telephone": _codes("A19", 1, "no", "yes"),
    "foreign_worker": _codes("A20", 1, "yes", "no"),
    "credit": _codes("", 1, "good", "bad"),
}
