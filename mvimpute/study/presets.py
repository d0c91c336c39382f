"""The designs of the two papers."""

from mvimpute.study.design import Design, Method

_LIKE_R = {"like_r": True}

PRESETS = {
    "oh2011": Design(
        methods=[Method(name) for name in ("knn", "knn_cor", "svd", "ols", "pls", "lsa", "lls", "bpca")],
        rates=(0.01, 0.05, 0.1, 0.2),
        replicates=100,
        arms=("logged", "unlogged"),
    ),
    "rao2013": Design(
        methods=[
            Method("gene_mean"),
            *(Method("knn", {"k": k, **_LIKE_R}, f"knn_k{k}") for k in (1, 5)),
            Method("svd", _LIKE_R),
            Method("lsa"),
            *(Method("lls", {"k": k, "neighbors": "samples", **_LIKE_R}, f"lls_k{k}") for k in (1, 3, 4)),
            Method("bpca", _LIKE_R),
            Method("nipals", _LIKE_R),
        ],
        rates=(0.05, 0.1),
        replicates=1000,
        errors=("rmse", "rae", "lrmse", "rae_l2"),
        analyses=(),
        arms=("unlogged",),
        preparation="rao2013",
    ),
}
"""The designs of Oh et al. 2011 and Rao et al. 2013, by name."""
