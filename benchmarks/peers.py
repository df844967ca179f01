"""The scikit-learn classifiers that a careful user would put together."""

from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

LOGISTIC = "LogisticRegressionCV"


def peers() -> dict[str, Any]:
    classifiers = {
        LOGISTIC: LogisticRegressionCV(
            Cs=10,
            l1_ratios=(0,),
            scoring="neg_log_loss",
            max_iter=1000,
            use_legacy_attributes=False,
        ),
        "linear SVM": CalibratedClassifierCV(SVC(kernel="linear")),
        "RBF SVM": CalibratedClassifierCV(SVC()),
        "random forest": RandomForestClassifier(300, random_state=0),
    }
    return {
        name: make_pipeline(SimpleImputer(missing_values=np.nan), StandardScaler(), classifier)
        for name, classifier in classifiers.items()
    }
