# %% [markdown]
# # Checking the results against R
#
# mvimpute's methods are written in Python. This vignette shows that they give what the original R
# packages give, first with one call and then by hand. It needs R; `mvimpute doctor` says what is missing.
#
# With `Y` as genes x samples on a log scale:
#
# | In R | Here |
# |---|---|
# | `mas5(ReadAffy(...))` | `mv.read_cel(files, cdf).X` |
# | `mas5calls(ReadAffy(...))` | its `layers["call"]` and `layers["detection_p"]` |
# | `100 * colMeans(exprs(calls) == "P")` | `mv.pp.percent_present(adata)` |
# | `impute.knn(Y, k, maxp=nrow(Y))` | `mv.pp.impute(adata, "knn", k=k, like_r=True)` |
# | `llsImpute(t(Y), k)` | `mv.pp.impute(adata, "lls", k=k, like_r=True)` |
# | `llsImpute(Y, k)` | the same, with `neighbors="samples"` |
# | `pca(Y, "svdImpute", nPcs=q)` | `mv.pp.impute(adata, "svd", n_components=q, like_r=True)` |
# | `pca(Y, "bpca")`, `pca(Y, "nipals")` | the same, with `"bpca"` or `"nipals"` |
# | `topTable(eBayes(lmFit(Y, cbind(1, group))))` | `mv.tl.de(adata, "group")`, then `mv.get.de(adata)` |
# | `model.matrix(~ patient + age + group)` | `mv.tl.de(adata, "group", pair="patient", covariates="age")` |
# | `samr(..., random.seed=1)` and its delta table | `mv.tl.de(adata, "group", method="sam", rng=1)` |
# | `t.test` for each gene, then `p.adjust(p, "BH")` | `mv.tl.de(adata, "group", method="ttest")` |
#
# `engine="r"` on `read_cel`, `pp.impute` or `tl.de` runs the left column for you.

# %%
import numpy as np

import mvimpute as mv
import r_bridge

adata = mv.datasets.leukemia()
print(r_bridge.versions(["limma", "samr", "impute", "pcaMethods"]))

# %% [markdown]
# ## Every step at once
#
# On the command line this is `mvimpute crosscheck FILE --groupby class`. Data from `read_cel` add the
# MAS5 calls and signal.

# %%
checks = mv.tl.crosscheck(adata, groupby="class")
print(checks.drop(columns="note").to_string())
for step, note in checks["note"].items():
    print(f"{step}: {note}")

# %% [markdown]
# "equal" means within the tolerance. "R bug" means that the results differ, and agree once the fault that
# the note names is avoided in R. "differs" is a difference that nothing explains: please report it.
#
# ## One step by hand
#
# SAM is random, but both engines draw the same permutations from a seed, so the lists are the same.

# %%
mv.pp.impute(adata, "knn", like_r=True)
adata.X = adata.layers["imputed"]  # As in R, the filled values now count as measured.
lists = {}
for engine in ("python", "r"):
    mv.tl.de(adata, "class", method="sam", layer=None, engine=engine, rng=1)
    lists[engine] = set(mv.get.de(adata).query("significant").index)
print(f"{len(lists['python'])} genes here and {len(lists['r'])} in R")
assert lists["python"] == lists["r"]

# %% [markdown]
# ## Where we differ on purpose
#
# If exactly one gene is more than half missing, `impute.knn` fills it with 0. We use the sample means
# that its warning promises.

# %%
adata.X[5:, 0] = np.nan
print(mv.tl.crosscheck(adata, steps=["knn"]).loc["knn"].to_dict())
