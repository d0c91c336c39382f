"""What the algorithms share. Matrices here are genes x samples, float64, NaN where missing."""
