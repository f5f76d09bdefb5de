"""Leave-one-out on Pima, against 200 whole new fits, each of which rescales its own prior."""

from pathlib import Path

import bayesclf as bc

X = bc.read_table(Path(__file__).parent.parent / "data" / "pima_train.csv")
y = X.pop("type")
QUICK = {bc.QDA: "exact", bc.LDA: "exact", bc.NaiveBayes: "exact", bc.LogisticRegression: "laplace"}


def brute_force(kind):
    total = 0.0
    for row in X.index:
        fitted = kind(method=QUICK[kind], random_state=row).fit(X.drop(row), y.drop(row))
        total += fitted.predict_log_proba(X.loc[[row]])[0, fitted.classes_ == y[row]].item()
    return total


if __name__ == "__main__":
    tables = []
    for methods in (QUICK, dict.fromkeys(QUICK, "mcmc")):
        models = {kind.__name__: kind(method=m, random_state=0) for kind, m in methods.items()}
        tables.append(bc.compare(models, X, y))
    print("| Model | Refits | Quick method | mcmc | Gap to the best |\n" + "|---" * 5 + "|")
    for kind in QUICK:
        quick, sampled = (table.loc[kind.__name__] for table in tables)
        print(
            f"| {kind.__name__} | {brute_force(kind):.2f} | {quick['elpd']:.2f} "
            f"| {sampled['elpd']:.2f} | {quick['elpd_diff']:.1f} ± {quick['diff_se']:.1f} |"
        )
