"""Which features differ between the classes: `neurogsp.analysis.features.analyse_features`."""
