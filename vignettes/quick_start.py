# %% [markdown]
# # Quick start: from gaps to scanpy
#
# The bundled example holds 79 leukaemias x 2,000 probe sets, with 5% of the values removed. For your own
# file, use `mv.read("expression.tsv", samples="samples.tsv")`. It needs scanpy: `pip install scanpy`.

# %%
import scanpy as sc

import mvimpute as mv

adata = mv.datasets.leukemia()

# %% [markdown]
# ## What is missing?
#
# Look first at whether low values go missing more often. If they do, most methods fill them too high.

# %%
mv.tl.diagnose(adata, "class")
found = adata.uns["missingness"]
print(f"{found['fraction_missing']:.1%} missing; detection limit: {found['detection_limit']['detected']}")
mv.pl.gaps(adata)

# %% [markdown]
# ## Which method suits these data?
#
# `compare` hides known values and scores each method on them. Leave out `methods` to try them all.

# %%
mv.tl.compare(adata, methods=["ensemble", "lsa", "bpca", "knn"], replicates=3)
print(mv.get.ranking(adata))
mv.pl.ranking(adata)

# %% [markdown]
# ## Impute
#
# `X` keeps its gaps. The result goes into layers, with an error bar for each filled value.

# %%
mv.pp.impute(adata)
filled = adata.layers["imputed_mask"]
print(f"Typical error bar: {adata.layers['imputed_sd'][filled].mean():.2f} log2 units")

# %% [markdown]
# ## Find differential genes
#
# The test allows for the filled values not being measurements. `stability` is a gene's chance of being
# called had nothing been missing.

# %%
mv.tl.de(adata, "class", reference="NEG")
genes = mv.get.de(adata)
print(genes[genes["significant"] & (genes["stability"] > 0.9)].sort_values("qvalue").head())
mv.pl.volcano(adata)

# %% [markdown]
# ## Carry on in scanpy
#
# Point scanpy at the layer. To see how much a result owes to the fill, repeat it on other plausible
# matrices.

# %%
sc.pp.pca(adata, n_comps=10, layer="imputed")
print(adata.uns["pca"]["variance_ratio"][:3].round(3))
for matrix in mv.get.imputations(adata, 3):
    adata.layers["drawn"] = matrix
    sc.pp.pca(adata, n_comps=10, layer="drawn")
    print(adata.uns["pca"]["variance_ratio"][:3].round(3))

# %% [markdown]
# ## New samples
#
# For prediction, fit on the training samples alone. `mv.Imputer` also works as a step of a `Pipeline`.

# %%
imputer = mv.Imputer("bpca").fit(adata[:70])
print(imputer.transform(adata[70:]).shape)
