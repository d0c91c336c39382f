# %% [markdown]
# # Choosing an imputer by its effect on your analysis
#
# A low error is a means. What matters is whether the gene list, the classifier or the clusters
# come out as they would have without gaps. With `groupby`, `tl.compare` measures that as well:
# it hides known values, fills them, repeats each analysis, and compares.

# %%
import tempfile

import pandas as pd

import mvimpute as mv

adata = mv.datasets.leukemia()
print(adata.obs["class"].value_counts())

# %% [markdown]
# Hiding a fifth of the values makes the differences easy to see. Leave `rate` out to hide as many
# as your data lack. The labels only judge the results: no imputer sees them.

# %%
methods = ["gene_mean", "knn", "svd", "lsa"]
mv.tl.compare(adata, methods, groupby="class", rate=0.2, replicates=3)
ranking = mv.get.ranking(adata)
baselines = pd.Series(adata.uns["compare"]["baselines"])

# %% [markdown]
# ## Differential expression
#
# BLCI is sensitivity + specificity - 1 against the list that the data give with nothing hidden, so
# 1 means the same list. Read its parts too. The gene mean pulls both classes together and loses true
# genes. Accurate methods keep them, but their fills are smoother than real values, which adds genes.

# %%
print(ranking[["lrmse", "blci_limma", "sensitivity_limma", "false_discovery_limma"]].round(3))

# %% [markdown]
# ## Classification
#
# Youden's index is judged against the true labels, under leave-one-out. One sample more or less
# right moves it by about 0.025 here, so differences of that size say nothing about the imputers.

# %%
classifiers = ["youden_lda", "youden_knn", "youden_pam", "youden_svm"]
print(pd.concat([ranking[classifiers], baselines[classifiers].to_frame("nothing hidden").T]).round(3))

# %% [markdown]
# ## Gene clusters
#
# The adjusted Rand index compares clusters with and without the hidden values, from the same starts.
# The last row is what merely changing the seed does. Where a method scores above it, imputing
# disturbs the clusters less than chance already did.

# %%
clusterings = ["ari_kmeans_10", "ari_som_10", "ari_mclust_10"]
print(pd.concat([ranking[clusterings], baselines[clusterings].to_frame("another seed").T]).round(3))

# %% [markdown]
# ## Choose, impute and test
#
# For a gene list, take the best BLCI; it usually agrees with the lowest LRMSE. `stability` then tells
# which genes' verdicts hang on the filled values.

# %%
best = ranking["blci_limma"].idxmax()
mv.pp.impute(adata, best)
mv.tl.de(adata, "class")
print(best)
print(mv.get.de(adata).sort_values("qvalue").head())

# %% [markdown]
# ## Several rates and data sets
#
# A study repeats this over rates, replicates and data sets, in a folder that it can resume. It needs
# complete genes, so here the filled matrix stands in for a complete data set.

# %%
complete = adata.copy()
complete.X = complete.layers["imputed"]
design = mv.study.Design(methods, rates=[0.05, 0.2], replicates=3, analyses=["de"])
with tempfile.TemporaryDirectory() as folder:
    study = mv.study.run(design, {"leukemia": complete}, out=folder, workers=1)
limma = study.results[study.results["measure"] == "blci_limma"]
print(limma.pivot_table("value", "method", "rate").round(3))  # "none" leaves the gaps open.
