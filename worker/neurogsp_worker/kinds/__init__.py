"""The kinds of job. A new kind is one file here and one line below."""

from typing import Any

from neurogsp_worker.kinds.base import Kind
from neurogsp_worker.kinds.comparison import Comparison
from neurogsp_worker.kinds.evaluation import Evaluation
from neurogsp_worker.kinds.explanation import ExplanationKind
from neurogsp_worker.kinds.feature_analysis import FeatureAnalysisKind
from neurogsp_worker.kinds.training import Training
from neurogsp_worker.kinds.validation import Validation

_ALL: list[Kind[Any, Any]] = [
    Training(),
    Validation(),
    Comparison(),
    Evaluation(),
    FeatureAnalysisKind(),
    ExplanationKind(),
]
KINDS = {kind.name: kind for kind in _ALL}
