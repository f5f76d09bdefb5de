"""The names of the models and methods, apart from anything that is slow to import."""

MODELS = ("qda", "lda", "naive-bayes", "logistic", "one-vs-rest")
# Those that `bayesclf fit` offers too, but comparisons and reports take only as objects
MORE_MODELS = ("robust", "multilevel")
METHODS = ("mle", "map", "laplace", "exact", "mcmc")
