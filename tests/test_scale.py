import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import annotated, expression, with_gaps

import mvimpute as mv
from mvimpute.numerics.scale import log_scale, looks_raw


def test_the_rule_on_every_real_matrix(data_dir):
    manifest = pd.read_csv(data_dir / "MANIFEST.tsv", sep="\t").dropna(subset="scale")
    matrices = manifest[~manifest["file"].str.contains("CEL|chp|calls|GSE99709")]
    assert len(matrices) > 30
    wrong = [
        name for name, scale in zip(matrices["file"], matrices["scale"], strict=True)
        if looks_raw(np.ascontiguousarray(mv.read(data_dir / name).X.T)) != (scale == "raw")
    ]  # fmt: skip
    assert wrong == []


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_size_is_no_sign(unit):
    assert looks_raw(2 ** expression() * unit)
    assert not looks_raw(expression() * unit)


@pytest.mark.parametrize("methylated", [0.05, 0.15, 0.5])
def test_methylation_fractions_are_not_raw(methylated):
    rng = np.random.default_rng(0)
    logits = np.where(rng.random((3000, 1)) < methylated, 2, -3.5) + rng.normal(0, 0.8, (3000, 1))
    assert not looks_raw(1 / (1 + np.exp(-logits - rng.normal(0, 0.4, (3000, 20)))))


def test_counts_are_raw_until_logged():
    counts = np.random.default_rng(0).poisson(2 ** (expression(3000) - 10)).astype(float)
    assert looks_raw(counts)
    assert not looks_raw(np.log1p(counts))


@given(seed=st.integers(0, 999), shift=st.sampled_from([0, 300]))
def test_the_transform_inverts_and_has_the_stated_slope(seed, shift):
    values = 2 ** expression(20, 5, seed) - shift
    scale = log_scale(values)
    working = scale.forward(values)
    np.testing.assert_allclose(scale.inverse(working), values, rtol=1e-10)
    np.testing.assert_allclose(
        (scale.inverse(working + 1e-6) - values) / 1e-6, scale.slope(working), rtol=1e-4
    )


def test_raw_data_are_imputed_as_logs_and_returned_raw():
    logs = with_gaps(expression())
    adata = annotated(2**logs)
    mv.pp.impute(adata, "gene_mean")
    expected = 2 ** np.where(np.isnan(logs), np.nanmean(logs, axis=1, keepdims=True), logs)
    np.testing.assert_allclose(adata.layers["imputed"].T, expected)
    assert (adata.uns["imputed"]["scale"], adata.uns["imputed"]["transform"]) == ("log", "log2")
    assert mv.pp.impute(adata, "knn", like_r=True, copy=True).uns["imputed"]["scale"] == "as_is"


def test_a_readers_hint_does_not_outlive_the_users_own_log():
    adata = annotated(with_gaps(expression()))
    adata.uns["input_scale"] = "raw"
    assert mv.pp.impute(adata, "gene_mean", copy=True).uns["imputed"]["scale"] == "as_is"
