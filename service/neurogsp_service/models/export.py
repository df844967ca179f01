"""A version as a scikit-learn estimator. The service writes this pickle but never loads one."""

import io

from neurogsp.model import Model


def joblib_bytes(model: Model) -> bytes:
    # Imported here, in the pool's process: the server starts without scikit-learn.
    import joblib

    from neurogsp.estimator import export_estimator

    file = io.BytesIO()
    joblib.dump(export_estimator(model), file)
    return file.getvalue()
