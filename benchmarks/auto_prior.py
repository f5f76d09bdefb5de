"""Cross-validated log loss under the weak prior and under "auto", on the tables of `log_loss.py`.

python benchmarks/auto_prior.py [FILE:TARGET ...]
"""

import sys
import warnings

from log_loss import cross_validated, tables

import bayesclf as bc

if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.BayesclfWarning)  # of rare pixel values in digits
    print("| Data | QDA | LDA | Naive Bayes |\n" + "|---" * 4 + "|")
    for name, X, y in tables(sys.argv[1:]):
        cells = [
            " / ".join(f"{cross_validated(kind(prior=p), X, y):.3f}" for p in ("weak", "auto"))
            for kind in (bc.QDA, bc.LDA, bc.NaiveBayes)
        ]
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)
