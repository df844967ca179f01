"""Brain images: the grid that maps share, NIfTI files and group ICA."""
