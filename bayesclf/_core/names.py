"""The names of the models and methods, apart from anything that is slow to import."""

MODELS = ("qda", "lda", "naive-bayes", "logistic", "one-vs-rest")
# Comparisons and reports take those by default, and any of these on request.
COMPARABLE_MODELS = (*MODELS, "additive")
# `bayesclf fit` offers these too.
MORE_MODELS = ("additive", "ordinal", "robust", "multilevel")
METHODS = ("mle", "map", "laplace", "exact", "mcmc")
# Those of `--prior`: three that the classifiers take by name, then kinds for the regressions.
PRIORS = (
    *("weak", "flat", "auto"),
    *("normal", "student-t", "laplace", "lasso", "horseshoe", "jeffreys", "firth"),
)
