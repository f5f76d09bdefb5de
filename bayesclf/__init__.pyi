from . import decision as decision
from . import plots as plots
from . import priors as priors
from . import testing as testing
from . import theory as theory
from ._app.report.report import Report as Report
from ._app.report.report import report as report
from ._core.errors import BayesclfError as BayesclfError
from ._core.errors import BayesclfWarning as BayesclfWarning
from ._estimators.custom import CustomClassifier as CustomClassifier
from ._estimators.lda import LDA as LDA
from ._estimators.loading import load as load
from ._estimators.logistic import LogisticRegression as LogisticRegression
from ._estimators.multilevel import MultilevelLogisticRegression as MultilevelLogisticRegression
from ._estimators.naive_bayes import NaiveBayes as NaiveBayes
from ._estimators.one_vs_rest import OneVsRest as OneVsRest
from ._estimators.qda import QDA as QDA
from ._estimators.robust import RobustDiscriminant as RobustDiscriminant
from ._estimators.stack import Stack as Stack
from ._evaluation.compare import compare as compare
from ._evaluation.validation import out_of_sample as out_of_sample
from ._io.tables.reader import read_table as read_table
from ._models.custom.definition import CustomModel as CustomModel
from .decision import LossMatrix as LossMatrix
from .decision import decide as decide
from .theory import cross_entropy as cross_entropy

__version__: str
