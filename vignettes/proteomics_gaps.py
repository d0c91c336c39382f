# %% [markdown]
# # Gaps in proteomics data
#
# A mass spectrometer misses faint proteins, so its gaps are mostly low values. This reads MaxQuant's
# `proteinGroups.txt` from a spike-in experiment (Ramus et al. 2016, PXD001819): 48 human proteins at nine
# concentrations in a constant yeast background. Set `MVIMPUTE_DATA` to the folder that holds `user_files`.

# %%
import os
from pathlib import Path

import mvimpute as mv

adata = mv.read(Path(os.environ["MVIMPUTE_DATA"], "user_files/proteinGroups.txt.gz"))
adata.obs["amount"] = adata.obs_names.str.extract(r"(\d+amol)", expand=False)

# %% [markdown]
# ## Is there a detection limit?
#
# The reader has turned zeros into gaps and dropped decoys and contaminants. That faint proteins have more
# gaps proves little: they could simply fail more often. The test asks whether, within a protein, the gaps
# are in the samples where it is predicted to be low.

# %%
mv.tl.diagnose(adata, "amount")
print(adata.uns["missingness"]["detection_limit"])
mv.pl.gaps_by_intensity(adata)

# %% [markdown]
# ## Compare
#
# With a limit detected, `compare` hides low values more often, as the instrument does. Hiding at random
# would flatter the methods that assume random gaps. It can only hide what was measured, so it cannot
# judge values far below the limit, which is where `minprob` and `qrilc` aim.

# %%
mv.tl.compare(adata, ["auto", "ensemble", "bpca", "knn", "minprob", "qrilc"], replicates=3)
print(adata.uns["compare"]["params"])
print(mv.get.ranking(adata)[["lrmse", "tied_with_best"]])

# %% [markdown]
# ## Impute and test
#
# `auto` records whether it corrected, and with what slope. `detection_limit=False` turns that off.

# %%
mv.pp.impute(adata)
print({name: adata.uns["imputed"]["params"][name] for name in ("corrected", "slope")})
mv.pl.distributions(adata)
mv.tl.de(adata, "amount", group="50000amol", reference="500amol")
proteins = mv.get.de(adata)
print(proteins[proteins["significant"]].sort_values("qvalue").head())

# %% [markdown]
# ## Proteins absent from a whole group
#
# These may be the strongest changes of all, yet any fold change for them is made of filled values alone,
# and the test is cautious with it. Read them as a list of their own.

# %%
absent_from = adata.var["absent_from"].astype(str).str.split("; ")
switched_on = absent_from.map(lambda groups: "500amol" in groups and "50000amol" not in groups)
print(proteins.loc[switched_on, ["logfc", "qvalue", "n_imputed"]].sort_values("logfc").tail())
