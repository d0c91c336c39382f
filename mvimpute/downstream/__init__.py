"""Analyses that follow imputation, on plain arrays: differential expression, classifiers, clustering."""
