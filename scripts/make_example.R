# Rebuilds the bundled example from Bioconductor's ALL package (Debian: r-bioc-all).
# Run from the top of the checkout: Rscript scripts/make_example.R
suppressPackageStartupMessages(library(Biobase))
data(ALL, package = "ALL")
b_cell <- ALL[, grepl("^B", ALL$BT) & ALL$mol.biol %in% c("BCR/ABL", "NEG")]
values <- exprs(b_cell)
values <- round(values[sort(order(-apply(values, 1, var))[1:2000]), ], 3)
set.seed(1)
values[sample(length(values), 0.05 * length(values))] <- NA

write_tsv <- function(table, to) write.table(table, to, sep = "\t", quote = FALSE, row.names = FALSE)
write_tsv(data.frame(probe_set = rownames(values), values, check.names = FALSE), gzfile("mvimpute/datasets/leukemia.tsv.gz"))
write_tsv(data.frame(sample = colnames(values), class = b_cell$mol.biol, stage = b_cell$BT), "mvimpute/datasets/leukemia.samples.tsv")
