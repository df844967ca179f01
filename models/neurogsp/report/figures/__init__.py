"""Pictures, drawn by Matplotlib from plain numbers and returned as SVG."""
