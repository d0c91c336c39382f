"""The named formats, on small examples, on real files, and damaged at random."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import mvimpute as mv

NAN = np.nan
EXAMPLES = {
    "gct": "#1.2\n2|2\nName|Description|A|B\ng1|x|1.5|\ng2|y|3|4\n",
    "gct3": "#1.3\n2|2|1|1\nid|symbol|A|B\ngroup|na|u|v\ng1|x|1.5|NA\ng2|y|3|4\n",
    "res": "Description|Accession|A||B|\n|scan 1||scan 2\n2\nx|g1|1.5|P||A\ny|g2|3|M|4|P\n",
    "pcl": "UID|NAME|GWEIGHT|A|B\nEWEIGHT|||1|1\ng1|x|1|1.5|\ng2|y|1|3|4\n",
    "cdt": "GID|UID|NAME|GWEIGHT|A|B\nAID||||ARRY0X|ARRY1X\nEWEIGHT||||1|1\n"
    "GENE1X|g1|x|1|1.5|\nGENE0X|g2|y|1|3|4\n",
    "series": '!Series_title|"t"\n\n!Sample_characteristics_ch1|"group: u"|"age: 4"\n'
    '!Sample_characteristics_ch1|""|"group: v"\n!series_matrix_table_begin\n"ID_REF"|"A"|"B"\n'
    '"g1"|1.5|null\n"g2"|3|4\n!series_matrix_table_end\n',
    "family": "^SERIES = GSE1\n^PLATFORM = GPL1\n!platform_table_begin\nID|Symbol\ng2|y\ng1|x\n"
    "!platform_table_end\n^SAMPLE = A\n!Sample_platform_id = GPL1\n!Sample_characteristics_ch1 = group: u\n"
    "!sample_table_begin\nID_REF|VALUE|ABS_CALL\ng1|1.5|P\ng2|3|M\n!sample_table_end\n"
    "^SAMPLE = B\n!Sample_platform_id = GPL1\n!Sample_characteristics_ch1 = group: v\n"
    "!sample_table_begin\nID_REF|ABS_CALL|VALUE\ng2|P|4\n!sample_table_end\n",
    "maxquant": "Protein IDs|Peptides A|Intensity|Intensity A|Intensity B|LFQ intensity A|LFQ intensity B|"
    "Reverse|Potential contaminant\ng1|1|9|8|7|1.5|0||\nREV__1|1|1|1|1|1|1|+|\n"
    "g2|1|9|6|5|3|4||\nCON__1|1|1|1|1|1|1||+\n",
    "maxquant from R": "Protein.IDs|LFQ.intensity.A|LFQ.intensity.B\ng1|1.5|0\ng2|3|4\nCON__1|1|1\n",
    "diann": "Protein.Group|Genes|N.Sequences|A|B\ng1|x|2|1.5|\ng2|y|7|3|4\n",
    "plain": 'gene,note,A,B\ng1,"x, y",1.5,NA\ng2,z,3,4\n',
}
EXAMPLES = {name: text.replace("|", "\t") for name, text in EXAMPLES.items()}


def read_example(folder, text, **options):
    (folder / "data.txt").write_text(text, encoding="utf-8")
    return mv.read(folder / "data.txt", **options)


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples(tmp_path, name):
    adata = read_example(tmp_path, EXAMPLES[name])
    assert (list(adata.obs_names), list(adata.var_names)) == (["A", "B"], ["g1", "g2"])
    assert_array_equal(adata.X, [[1.5, 3], [NAN, 4]])
    if name in ("gct3", "series", "family"):
        assert list(adata.obs["group"]) == ["u", "v"]
    if name in ("res", "family"):
        assert_array_equal(adata.layers["call"], [[2, 1], [0, 2]])
    if name == "family":
        assert list(adata.var["Symbol"]) == ["x", "y"]
    is_raw = name in ("res", "family", "maxquant", "maxquant from R", "diann")
    assert adata.uns.get("input_scale") == ("raw" if is_raw else None)


def test_choosing_among_tables(tmp_path):
    assert_array_equal(read_example(tmp_path, EXAMPLES["maxquant"], table="Intensity").X, [[8, 6], [7, 5]])
    two = EXAMPLES["family"].replace("B\n!Sample_platform_id = GPL1", "B\n!Sample_platform_id = GPL2")
    with pytest.raises(mv.InputError, match="'GPL1', 'GPL2'"):
        read_example(tmp_path, two)
    assert list(read_example(tmp_path, two, table="GPL2").obs_names) == ["B"]


@pytest.mark.parametrize("name", ["gct", "res", "series", "family"])
def test_a_file_cut_short_is_refused(tmp_path, name):
    with pytest.raises(mv.InputError, match="cut short"):
        read_example(tmp_path, "".join(EXAMPLES[name].splitlines(keepends=True)[:-1]))


DEBRIS = [
    "",
    "\t",
    "\n",
    ",",
    ";",
    '"',
    " ",
    "#",
    "0",
    "9" * 20,
    "1e999",
    "NA",
    "é",
    "\x1f",
    "-",
    ".",
    "/",
    "=",
]
EDITS = st.lists(st.tuples(st.integers(0, 500), st.sampled_from([0, 1, 4, 30, 500]), st.sampled_from(DEBRIS)))


@settings(max_examples=400)
@given(st.sampled_from(sorted(EXAMPLES)), EDITS.map(lambda edits: edits[:4]), st.booleans())
def test_any_damage_gives_a_matrix_or_a_message(tmp_path_factory, name, edits, samples_in_rows):
    text = EXAMPLES[name]
    for position, length, debris in edits:
        position %= len(text) + 1
        text = text[:position] + debris + text[position + length :]
    try:
        with warnings.catch_warnings(action="ignore", category=mv.MvimputeWarning):
            adata = read_example(tmp_path_factory.getbasetemp(), text, samples_in_rows=samples_in_rows)
    except mv.InputError as error:
        assert "data.txt" in str(error)
    else:
        assert adata.X.size > 0
        assert adata.X.dtype == np.float64


@pytest.mark.parametrize(
    ("name", "genes", "samples", "percent_missing"),
    [
        ("Dunham2002.pcl", 6694, 16, 7.45),
        ("GDS507.soft.gz", 22645, 17, 0),
        ("GSE51280_series_matrix.txt.gz", 123, 24, 0.98),
        ("GSM11805.txt.gz", 22283, 1, 0),
        ("report.pg_matrix.tsv", 7398, 12, 14.11),
    ],
)
def test_real_files(data_dir, name, genes, samples, percent_missing):
    adata = mv.read(data_dir / "user_files" / name)
    assert adata.shape == (samples, genes)
    assert round(np.isnan(adata.X).mean() * 100, 2) == percent_missing


def test_real_annotation(data_dir):
    folder = data_dir / "user_files"
    assert mv.read(folder / "GDS507.soft.gz").obs["disease state"].value_counts().to_dict() == {
        "RCC": 9,
        "normal": 8,
    }
    assert list(mv.read(folder / "GSE51280_series_matrix.txt.gz").obs["age"][:3]) == [58, 58, 46]
    with pytest.raises(mv.InputError, match=r"no rows.*GSE99709_Stat3RNA-Seq-counts"):
        mv.read(folder / "GSE99709_series_matrix.txt.gz")
    gct = mv.read(folder / "all_aml_train.gct", folder / "all_aml_train.cls")
    assert list(gct.obs["class"]) == [name[:3] for name in gct.obs_names]
    assert_array_equal(mv.read(folder / "all_aml_train.res").X, gct.X)


def test_real_maxquant_equals_pandas(data_dir):
    path = data_dir / "user_files/proteinGroups.txt.gz"
    table = pd.read_csv(path, sep="\t", index_col=0)
    decoys, contaminants = table["Reverse"] == "+", table["Potential contaminant"] == "+"
    adata = mv.read(path)
    assert_array_equal(adata.X.T, table[~decoys & ~contaminants].filter(like="LFQ intensity").replace(0, NAN))
    dropped = {"decoys": decoys.sum(), "contaminants": (contaminants & ~decoys).sum()}
    assert adata.uns["mvimpute_source"]["dropped"] == dropped
