"""SHAP and LIME explanations of a model version's answers."""
