"""Why a model answered as it did: Kernel SHAP and LIME, for one subject or a cohort."""
