"""The names of the models and methods, apart from anything that is slow to import."""

MODELS = ("qda", "lda", "naive-bayes", "logistic", "one-vs-rest")
METHODS = ("mle", "map", "laplace", "exact", "mcmc")
