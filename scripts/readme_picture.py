"""Draws docs/ranking.png from the bundled example."""

import matplotlib.pyplot as plt

import mvimpute as mv

adata = mv.datasets.leukemia()
mv.tl.compare(adata, ["ensemble", "lsa", "bpca", "lls", "pls", "ols", "knn_cor", "svd", "knn", "gene_mean"])
figure, axes = plt.subplots(figsize=(6.5, 2.8), layout="constrained")
mv.pl.ranking(adata, ax=axes)
figure.savefig("docs/ranking.png", dpi=110)
